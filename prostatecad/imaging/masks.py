"""Segments, and bringing them onto an image's grid."""

import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from prostatecad.errors import InputError
from prostatecad.imaging.coverage import coverage
from prostatecad.imaging.volume import MAX_VOXELS, Grid, Volume

MAX_LABELS = 255
MIN_OVERLAP = 0.5
_NEGLIGIBLE_SHARE = 0.005
_ROUNDING = 0.01  # nibabel scales floats into 8 bits, and resampling leaves traces


@dataclass(frozen=True)
class Segment:
    """A named boolean mask on its own grid. `label` is its value in a label map, or its number in a DICOM file."""

    name: str
    mask: Volume
    label: int | None = None


def check_segments(name: str, count: int, shape: tuple[int, ...]) -> None:
    """Each segment becomes a mask of the whole grid, so the voxel limit holds for their sum."""
    if count * math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{name} has {count:,} segments of {math.prod(shape):,} voxels. The limit is {MAX_VOXELS:,} in all: "
            "crop it, or keep only the segments that you need."
        )


def segments_of_labels(labels: Volume, name: str, wanted: str | None = None) -> list[Segment]:
    """One segment per positive value, or only that of the value `wanted` if the map has it.

    A map with a single value takes `name`; an empty map gives none. Some programs write -1 or -1024 as background.
    """
    if labels.frame_count > 1:
        raise InputError(f"{name} has {labels.frame_count} frames. A mask must be a single 3D label map.")
    stored = np.unique(labels.array[(labels.array != 0) & np.isfinite(labels.array)]).astype(float)
    rounded = np.unique(stored.round())
    is_whole = np.abs(stored - stored.round()).max(initial=0) <= _ROUNDING
    is_faint_image = len(stored) > 0 and not rounded.any()  # such as an ADC map in mm2/s
    if len(rounded) > MAX_LABELS or not is_whole or is_faint_image:
        raise InputError(
            f"{name} has {len(stored):,} different values, like an image. A mask needs whole-number labels."
        )
    values = [int(value) for value in rounded if value > 0] or [int(value) for value in rounded if value < 0]
    array = labels.array.round() if labels.array.dtype.kind == "f" else labels.array
    kept = [value for value in values if str(value) == wanted] or values
    check_segments(name, len(kept), labels.grid.shape)
    return [
        Segment(
            name if len(values) == 1 else f"{name} {value}",
            labels.with_array(array == value, ""),
            value,
        )
        for value in kept
    ]


def volume_ml(mask: Volume) -> float:
    """The volume of a mask as it was drawn, on its own grid. Report this, and not a count of placed voxels."""
    return int(np.count_nonzero(_boolean(mask).array)) * mask.grid.voxel_ml


def overlap(mask: Volume, image: Volume) -> float:
    """The share of a non-empty mask that lies inside the image."""
    inside = np.flatnonzero(mask.array)
    sample = np.unravel_index(inside[:: len(inside) // 200_000 + 1], mask.array.shape)
    return float(image.grid.contains(mask.grid.to_lps(np.transpose(sample))).mean())


def share_cut_off(mask: Volume, image: Volume) -> float:
    """The share of a mask that lies beyond the image, or 0 if it is too little to change a volume or a shape."""
    mask = _boolean(mask)
    outside = 1 - overlap(mask, image) if mask.array.any() else 0.0
    return outside if outside > _NEGLIGIBLE_SHARE else 0.0


def place_mask(mask: Volume, image: Volume, name: str, *, transform: sitk.Transform | None = None) -> np.ndarray:
    """A mask (any non-zero voxel) as a boolean (k, j, i) array on the image's grid. An empty mask stays empty.

    What lies inside the image keeps its volume, to the nearest voxel. A segment smaller than that gets one voxel.
    Refuses a mask of another exam, or one that lies mostly outside the image. `transform` maps the image's voxels
    into the mask, and with it nothing is refused.
    """
    mask = _boolean(mask)
    if not mask.array.any():
        return np.zeros(image.grid.shape, bool)
    if transform is not None:
        return coverage(mask, image.grid, transform).best_voxels()
    inside = overlap(mask, image)
    ours, theirs = mask.acquisition.frame_of_reference, image.acquisition.frame_of_reference
    if ours and theirs and ours != theirs:
        raise InputError(
            f"The {name} mask was drawn on another exam: its frame of reference is not the image's "
            f"({inside:.0%} of it overlaps). Give the mask of this exam."
        )
    if inside < MIN_OVERLAP:
        raise InputError(f"Only {inside:.0%} of the {name} mask lies inside the image. Is it from another exam?")
    if mask.grid.matches(image.grid):
        return mask.array.copy()
    placed = coverage(mask, image.grid).best_voxels()
    if not placed.any():
        voxels = image.grid.to_index(mask.grid.to_lps(np.argwhere(mask.array)))
        middle = voxels[np.linalg.norm(voxels - voxels.mean(axis=0), axis=1).argmin()]
        placed[tuple(np.clip(middle.round().astype(int), 0, np.array(placed.shape) - 1))] = True
    return placed


def place_labels(labels: Volume, grid: Grid) -> np.ndarray:
    """A label map, such as the zones, on another grid. Each label keeps its volume, with no gap between neighbours."""
    if labels.grid.matches(grid):
        return labels.array.copy()
    placed = np.zeros(grid.shape, labels.array.dtype)
    labelled = _boolean(labels)
    if not labelled.array.any():
        return placed
    free = coverage(labelled, grid).best_voxels()
    best_share = np.zeros(grid.shape, np.float32)
    values, sizes = np.unique(labels.array[labelled.array], return_counts=True)
    for value in values[np.argsort(sizes, kind="stable")]:  # small labels choose first, since a voxel is more to them
        covered = coverage(labels.with_array(labels.array == value), grid)
        # A voxel that no label chooses goes to the one that covers most of it.
        leads = free[covered.box] & (covered.share > best_share[covered.box])
        placed[covered.box][leads] = value
        best_share[covered.box][leads] = covered.share[leads]
        chosen = covered.best_voxels(free)
        placed[chosen] = value
        free &= ~chosen
    return placed


def _boolean(mask: Volume) -> Volume:
    return mask if mask.array.dtype == bool else mask.with_array(np.nan_to_num(mask.array) != 0)


def dice(one: np.ndarray, other: np.ndarray) -> float:
    """Overlap of two boolean arrays. NaN if both are empty."""
    total = np.count_nonzero(one) + np.count_nonzero(other)
    return 2 * np.count_nonzero(one & other) / total if total else float("nan")
