"""An exam's largest lesions on each of its images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from prostatecad.imaging.resample import resample
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.learning.chance import NO_CALL, NOT_ABOVE_CHANCE
from prostatecad.report.slices import mark_slice, slice_place
from prostatecad.report.style import new_figure, save_figure
from prostatecad.risk.settings import RISK_COLOURS

_SHOWN = 2
_PIXELS, _PIXEL_MM = 140, 0.5
_PANEL_INCHES, _PAGE_INCHES = 1.6, 7.2
_LOWEST_TOP_SUV = 5.0
_SIDES = {"left": ", left", "right": ", right", "both": ", midline", None: ""}


def draw_lesions(
    images: Mapping[str, Volume], masks: Mapping[str, Volume], rows: Sequence[Mapping[str, Any]], stem: Path
) -> Path:
    """An axial slice of each image through the middle of each lesion, high risks and large ones first.

    `rows` are a result's `lesions`, which have a `risk` only if they were scored.
    """
    shown = sorted(rows, key=lambda row: (row.get("risk") != "high", -row["volume_ml"]))[:_SHOWN]

    def draw() -> Figure:
        count = len(images) * len(shown)
        side_inches = min(_PANEL_INCHES, _PAGE_INCHES / count)  # one row, so that the patient's report fits a page
        figure = new_figure(side_inches * count, side_inches + 0.35)
        by_lesion = figure.subplots(1, count, squeeze=False).reshape(len(shown), len(images))
        for panels, row in zip(by_lesion, shown, strict=True):
            mask = masks[row["lesion"]]
            middle = _middle(mask)
            corner = middle - np.array([1, 1, 0]) * _PIXELS * _PIXEL_MM / 2
            grid = Grid((1, _PIXELS, _PIXELS), (_PIXEL_MM, _PIXEL_MM, 1), tuple(corner))
            outline = resample(mask, grid, outside=0).array[0] >= 0.5
            colour = RISK_COLOURS[row.get("risk", "not assessable")]
            for axes, (role, image) in zip(panels, images.items(), strict=True):
                what = _draw_image(axes, role, resample(image, grid).array[0], outline)
                if not outline.all():
                    axes.contour(outline, [0.5], colors=[colour], linewidths=1)
                mark_slice(axes, _PIXEL_MM, slice_place(middle, image.grid))
                axes.set_title(f"{row['lesion'][:16]}{_SIDES[row['side']]}\n{what}", fontsize=7)
        if any(row.get("risk") == NO_CALL for row in rows):
            figure.supxlabel(f"{NO_CALL.capitalize()}:\n{NOT_ABOVE_CHANCE}", fontsize=7)
        return figure

    return save_figure(draw, stem, svg=False)


def _middle(mask: Volume) -> np.ndarray:
    """The position of the mask's voxel that lies nearest to its centre."""
    points = mask.grid.to_lps(np.argwhere(mask.array))
    return points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]


def _draw_image(axes: Axes, role: str, pixels: np.ndarray, outline: np.ndarray) -> str:
    """Returns what is shown. A PET's scale ends at the lesion's highest SUV, since the bladder may be far hotter."""
    known = np.isfinite(pixels)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#bbbbbb")
    if role == "pet":
        top = float(pixels[known & outline].max(initial=_LOWEST_TOP_SUV))
        axes.imshow(pixels, cmap="gray_r", vmin=0, vmax=top)
        return f"PET, SUV 0 to {top:.0f}"
    top = float(np.percentile(pixels[known], 99.5)) if known.any() else 1.0
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=top)
    return role.upper()
