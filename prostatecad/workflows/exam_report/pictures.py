"""A strip of pictures through one lesion: the same slice of each image, outlined."""

import contextlib
from pathlib import Path

import numpy as np

from prostatecad.errors import InputError
from prostatecad.imaging.resample import resample
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.report.slices import AxialView
from prostatecad.report.style import SKY, YELLOW, new_figure, styled
from prostatecad.scr.drawing import drawing_of
from prostatecad.workflows.exam_report.maps import ExamMaps

_TITLES = {"t2": "T2", "adc": "ADC", "dwi": "High b", "early": "Early DCE", "ktrans": "Ktrans", "pet": "PET"}
_COLUMNS, _ROWS = 240, 200
_MARGIN_MM = 7.0
_TILE_IN, _GAP, _DPI = 2.0, 0.015, 150


@styled()
def draw_strip(
    path: Path, maps: ExamMaps, t2: Volume | None, lesion: Volume | None, through_lps_mm: np.ndarray
) -> None:
    """The axial slice through a position. `t2` is the image as acquired, which is sharper than the hypercube's."""
    grid = _plane(maps, through_lps_mm)
    view = AxialView(Volume(np.ones(grid.shape, bool), grid), numbered_as=t2.grid if t2 else None)
    gland = _share(maps.gland, grid)
    names = maps.pictured
    figure = new_figure(_TILE_IN * len(names), _TILE_IN * (1 - _GAP) * _ROWS / _COLUMNS, placed_by_hand=True)
    for index, name in enumerate(names):
        axes = figure.add_axes(((index + _GAP / 2) / len(names), 0, (1 - _GAP) / len(names), 1))
        pixels = resample(t2 if t2 and name == "t2" else maps.images[name], grid)
        pixels = pixels.with_array(np.nan_to_num(pixels.array))  # black, as on the scanner
        low, high = maps.window(name)
        view.anatomy(axes, pixels, (low, high), cmap="hot" if name == "pet" else "gray")
        view.outline(axes, gland, SKY, width=0.5)
        if lesion is not None:
            view.outline(axes, _share(_as_measured(lesion, name, maps), grid), YELLOW, width=0.8)
        view.label(axes, f"PET, SUV 0\u2013{high:.0f}" if name == "pet" else _TITLES[name])
    figure.savefig(path, dpi=_DPI, pil_kwargs={"compress_level": 3})


def _plane(maps: ExamMaps, through_lps_mm: np.ndarray) -> Grid:
    """The hypercube's slice nearest to a position, around the gland; or around the position, if that is far away."""
    cube = maps.cube.grid
    _, rows, columns = cube.box_around(maps.cube.gland)
    k = np.round(cube.to_index(through_lps_mm)[0])
    centre = cube.to_lps((k, (rows.start + rows.stop - 1) / 2, (columns.start + columns.stop - 1) / 2))
    if not cube.contains(through_lps_mm):
        centre = through_lps_mm
    width_mm = (columns.stop - columns.start) * cube.spacing_mm[0] + 2 * _MARGIN_MM
    depth_mm = (rows.stop - rows.start) * cube.spacing_mm[1] + 2 * _MARGIN_MM
    pixel_mm = max(width_mm / _COLUMNS, depth_mm / _ROWS)
    origin = centre - cube.direction[:, :2] @ (_COLUMNS - 1, _ROWS - 1) * pixel_mm / 2
    return Grid((1, _ROWS, _COLUMNS), (pixel_mm, pixel_mm, cube.spacing_mm[2]), tuple(origin), cube.direction)


def _as_measured(lesion: Volume, image: str, maps: ExamMaps) -> Volume:
    """The lesion where its figures were taken on this image. A mask that fits the diffusion images moves with them."""
    if image in ("adc", "dwi"):
        with contextlib.suppress(InputError):  # it lies far from the gland
            drawing = drawing_of(lesion, maps.cube)
            if drawing.moved_mm:
                return maps.cube.volume(drawing.voxels)
    return lesion


def _share(mask: Volume, grid: Grid) -> Volume:
    """How much of each pixel a mask covers."""
    part = mask.cropped(mask.grid.box_around(mask.array != 0, margin_mm=5))
    return resample(part.with_array((part.array != 0).astype(np.float32)), grid, outside=0)
