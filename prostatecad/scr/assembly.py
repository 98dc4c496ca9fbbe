"""From an exam's images, each on its own grid, to the hypercube."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import ndimage

from prostatecad.errors import InputError
from prostatecad.imaging.align import Alignment, align, align_sibling, blurred
from prostatecad.imaging.diffusion import diffusion_images
from prostatecad.imaging.masks import place_mask
from prostatecad.imaging.resample import resample
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.progress import Progress, silent
from prostatecad.scr.hypercube import Hypercube
from prostatecad.scr.settings import CHANNEL_TITLES, DCE_CHANNELS, PUBLISHED_SLICE_MM, CubeSettings

MAX_GLAND_MM = 200.0
MAX_VOXELS = 8_000_000
_SURROUND_MM = 10.0
_REACH_MM = 30.0  # the surround, and room for the search to go astray and be seen to


@dataclass(frozen=True, eq=False)
class ScrExam:
    """`images` are ready-made channels by name, except the high-b image, which is given in `dwi`."""

    gland: Volume
    images: dict[str, Volume] = field(default_factory=dict)
    dwi: tuple[Volume, ...] = ()  # a high-b image, or several b-values
    dce: Volume | None = None
    zones: Volume | None = None  # 1 peripheral, 2 transition


def build_hypercube(exam: ScrExam, settings: CubeSettings | None = None, progress: Progress = silent) -> Hypercube:
    """Align the channels by their headers, correct small movements, and resample each once."""
    settings = settings or CubeSettings()
    if not np.nan_to_num(exam.gland.array).any():
        raise InputError("The gland mask is empty.")
    sources, wanted, assumed = _sources(exam, settings)
    reference = next(iter(sources.values()))
    _refuse_other_exams(sources)
    grid = _grid_around(exam.gland, reference, settings)
    blank = Volume(np.zeros(grid.shape, np.float32), grid)
    gland = place_mask(exam.gland, blank, "gland")

    progress(0.1, "Aligning the images")
    sources, alignment = _aligned(sources, grid, gland) if settings.register else (sources, {})
    if series := sources.pop("dce", None):
        from prostatecad.scr.dce_channels import dce_channels

        progress(0.6, "Fitting the DCE series")
        outline = Hypercube(blank.array[None], (), grid, gland)
        fitted, facts = dce_channels(
            series, outline.volume(outline.region), [n for n in wanted if n not in sources], settings
        )
        sources = fitted | sources
        assumed += facts

    progress(0.9, "Building the hypercube")
    names = tuple(name for name in wanted if name in sources)
    values = np.stack([_sampled(sources[name], grid).array for name in names])
    zones = resample(exam.zones.canonical(), grid, interpolation="nearest", outside=0).array if exam.zones else None
    if zones is not None and not zones[gland].any():
        raise InputError("The zones do not overlap the gland. Are they from another exam?")
    cube = Hypercube(values, names, grid, gland, zones, alignment, tuple(assumed))
    for name, share in cube.coverage.items():
        if not share:
            raise InputError(
                f"The {CHANNEL_TITLES[name]} image has no value in the gland. Is it blank, or of another exam?"
            )
    return cube


def _sources(exam: ScrExam, settings: CubeSettings) -> tuple[dict[str, Volume], list[str], list[str]]:
    """The images that are needed, the reference first; the channels to make of them; and what was assumed."""
    needs_dwi = not settings.channels or "dwi" in settings.channels
    needs_dwi |= "adc" in settings.channels and "adc" not in exam.images
    dwi = [_near(volume, exam.gland) for volume in exam.dwi if needs_dwi]
    images = {name: _near(volume, exam.gland) for name, volume in exam.images.items()}
    diffusion = diffusion_images(dwi, images.get("adc"), b_values=settings.b_values or None, high_b=settings.high_b)
    images |= {name: volume for name, volume in (("adc", diffusion.adc), ("dwi", diffusion.high_b)) if volume}
    available = [name for name in CHANNEL_TITLES if name in images or (exam.dce and name in DCE_CHANNELS)]
    if absent := [name for name in settings.channels if name not in available]:
        raise InputError(f"No input gives the channel {absent[0]}. The inputs give {', '.join(available)}.")
    wanted = [name for name in available if name in settings.channels or not settings.channels]
    if not wanted:
        raise InputError("The exam has no image.")

    sources = {
        name: _without_blanks(images[name], anywhere=name == "ktrans")
        for name in ("t2", "adc", "dwi", *DCE_CHANNELS)
        if name in images and name in (*wanted, "t2")
    }
    if exam.dce and not set(wanted) <= set(images):
        sources["dce"] = _near(exam.dce, exam.gland)
    settings.refuse_unused(dce="dce" in sources, dwi=bool(dwi))
    return sources, wanted, list(diffusion.assumed)


def _near(volume: Volume, gland: Volume) -> Volume:
    """In canonical order, and cropped around the gland if it comes near it."""
    volume, box = volume.canonical(), gland.grid.cropped(gland.grid.box_around(np.nan_to_num(gland.array) != 0))
    corners = volume.grid.to_index(box.to_lps(np.argwhere(np.ones((2, 2, 2))) * np.subtract(box.shape, 1)))
    reach = _REACH_MM / np.array(volume.spacing_mm[::-1])
    low, high = np.clip(np.round([corners.min(axis=0) - reach, corners.max(axis=0) + reach + 1]), 0, volume.grid.shape)
    k, j, i = (slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))
    return volume.cropped((k, j, i)) if (high > low).all() else volume


def _without_blanks(volume: Volume, *, anywhere: bool) -> Volume:
    """Zeros as NaN: any zero in a fitted map, where it marks failure, and in an image those that form patches."""
    zero = volume.array == 0
    if not anywhere and zero.any():
        patch = np.where(np.arange(3) == 2 - _slice_axis(volume.grid), 1, 3)
        zero = ndimage.maximum_filter(ndimage.minimum_filter(zero, patch), patch)
    return volume.with_array(np.where(zero | ~np.isfinite(volume.array), np.nan, volume.array.astype(np.float32)))


def _refuse_other_exams(sources: dict[str, Volume]) -> None:
    frames = {volume.acquisition.frame_of_reference: name for name, volume in sources.items()}
    if len(names := [CHANNEL_TITLES.get(name, "DCE") for frame, name in frames.items() if frame]) > 1:
        raise InputError(f"The {names[0]} and {names[1]} images have different frames of reference. Give one exam's.")


def _slice_axis(grid: Grid) -> int:
    """In (i, j, k) order: k, unless another axis is clearly thicker."""
    return int(np.argmax(np.multiply(grid.spacing_mm, (1, 1, 1.2))))


def _grid_around(gland: Volume, reference: Volume, settings: CubeSettings) -> Grid:
    """In the reference's planes, through one of its voxel centres, so that its slices are not blended."""
    box = reference.grid.cropped(reference.grid.box_around(place_mask(gland, reference, "gland")))
    across = _slice_axis(box)
    order = [*(axis for axis in range(3) if axis != across), across]
    thickness = PUBLISHED_SLICE_MM if settings.as_published else max(box.spacing_mm[across], settings.pixel_mm)
    spacing = np.array([settings.pixel_mm, settings.pixel_mm, settings.slice_mm or thickness])
    extent = np.multiply(np.subtract(box.shape[::-1], 1), box.spacing_mm)[order]
    if extent.max() > MAX_GLAND_MM:
        raise InputError(f"The gland mask spans {extent.max():.0f} mm, which is no prostate. Give the prostate alone.")
    border = np.ceil(_SURROUND_MM / spacing - 1e-3)
    size = np.ceil(extent / spacing - 1e-3) + 1 + 2 * border
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"The hypercube would exceed {MAX_VOXELS:,} voxels. Raise --pixel-mm or --slice-mm.")
    direction = box.direction[:, order]
    return Grid(tuple(size[::-1]), tuple(spacing), tuple(box.origin_mm - direction @ (border * spacing)), direction)


def _aligned(sources: dict[str, Volume], grid: Grid, gland: np.ndarray) -> tuple[dict[str, Volume], dict[str, Any]]:
    """Each series moves as a whole, guided by its most anatomical image."""
    first, *others = sorted(sources, key=lambda name: {"t2": 0, "adc": 1, "dwi": 2, "dce": 3}.get(name, 4))
    fixed = _sampled(_guide(sources[first]), grid)
    found = {first: Alignment("it is the reference")}
    for name in others:
        volume = sources[name]
        family = ("adc", "dwi") if name == "dwi" else ("dce", *DCE_CHANNELS) if name in DCE_CHANNELS else ()
        # Images of one acquisition share their axes, even if one of them was cropped.
        kin = [other for other in family if other in found and _same_lattice(sources[other].grid, volume.grid)]
        if name == "dwi" and "adc" in found:  # high-b shows little of what T2 shows
            adc = _sampled(found["adc"].applied(sources["adc"]), grid)
            found[name] = align_sibling(adc, volume, gland, found["adc"] if kin else Alignment("the headers stand"))
        elif kin:
            found[name] = found[kin[0]]
        else:
            found[name] = align(fixed, _guide(volume), gland)
    moved = {name: found[name].applied(volume) for name, volume in sources.items()}
    return moved, {name: found[name].record() for name in others}


def _same_lattice(one: Grid, other: Grid) -> bool:
    offset = one.to_index(other.origin_mm)
    return np.allclose(one.affine[:3, :3], other.affine[:3, :3], atol=0.01) and np.allclose(
        offset, offset.round(), atol=0.05
    )


def _guide(volume: Volume) -> Volume:
    return volume if volume.array.ndim == 3 else volume.with_array(volume.array[volume.frame_count // 2 :].mean(axis=0))


def _sampled(volume: Volume, grid: Grid) -> Volume:
    """Where the image is finer than the grid, it is first averaged over the grid's voxel size."""
    spacing = np.array(volume.spacing_mm)
    footprint = np.linalg.norm(volume.grid.direction.T @ grid.affine[:3, :3], axis=1)
    sigma = np.sqrt(np.maximum((footprint / spacing) ** 2 - 1, 0) / 12)[::-1]
    return resample(blurred(volume, sigma) if sigma.max() > 0.2 else volume, grid)
