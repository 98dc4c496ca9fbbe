"""One page that shows what was measured, and the paper's stitched mosaic."""

import math
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import imsave

from prostatecad.job import NOTICE
from prostatecad.report import style
from prostatecad.report.slices import mark_slice, slice_place
from prostatecad.scr.analysis import Analysis
from prostatecad.scr.hypercube import Hypercube
from prostatecad.scr.output import AS_PUBLISHED, figure_text, figure_title, notes_of, shown_figures
from prostatecad.scr.settings import CHANNEL_TITLES
from prostatecad.scr.stability import Ranges


def draw_mosaic(analysis: Analysis, path: Path) -> None:
    """The composite of every slice in a strip, with ACE beneath it; one pixel per voxel."""
    cube = analysis.cube
    ace = colormaps["inferno"](np.nan_to_num(analysis.ace).clip(0, 1), bytes=True)[..., :3]
    imsave(path, np.concatenate([cube.mosaic(cube.composite()), cube.mosaic(ace)]))


@style.styled()
def draw_overview(analysis: Analysis, sweep: list[dict[str, Any]], ranges: Ranges | None, path: Path) -> None:
    cube, settings = analysis.cube, analysis.settings
    figure = style.new_figure(12, 9, placed_by_hand=True)
    blobs = analysis.blobs(settings.volume_threshold)
    outlines = {style.SKY: cube.gland, style.GREEN: blobs.mask, "red": analysis.auto_outline}
    legend = "gland blue, ACE blob green, automatic red"
    if analysis.drawing:
        outlines["magenta"], legend = analysis.drawing.voxels, f"{legend}, drawn magenta"

    k = int(analysis.tumour.sum(axis=(1, 2)).argmax())
    place = _place(cube, k)
    panels = {CHANNEL_TITLES[name]: cube[name].array for name in cube.channels} | {"ACE": analysis.ace}
    top = figure.add_gridspec(1, len(panels), left=0.02, right=0.98, top=0.96, bottom=0.76, wspace=0.04)
    for at, (title, array) in enumerate(panels.items()):
        low, high = (0, 1) if title == "ACE" else np.nanpercentile(array[cube.gland], (0.5, 99.8))
        axes = figure.add_subplot(top[at], title=textwrap.fill(title, 16))
        palette = colormaps["inferno" if title == "ACE" else "gray"].with_extremes(bad="#202838")
        axes.imshow(array[k], cmap=palette, vmin=low, vmax=high, interpolation="nearest")
        _outline(axes, {colour: mask[k] for colour, mask in outlines.items()})
        mark_slice(axes, cube.grid.spacing_mm[0], place)

    slices, (height, width) = int(cube.gland.any(axis=(1, 2)).sum()), cube.grid.shape[1:]
    columns = math.ceil(slices / max(round(math.sqrt(slices * width / height / 3.4)), 1))
    red, green, blue = (CHANNEL_TITLES[name] for name in cube.colour_channels)
    title = f"Red {red}, green {green}, blue {blue}.  Outlines: {legend}."
    axes = figure.add_axes((0.02, 0.35, 0.96, 0.37), title=title)
    axes.imshow(cube.mosaic(cube.composite(), columns), interpolation="nearest")
    _outline(axes, {colour: cube.mosaic(mask, columns) for colour, mask in outlines.items()})
    mark_slice(axes, cube.grid.spacing_mm[0], "")
    shown = cube.grid.box_around(cube.gland)[0]
    for tile, index in enumerate(range(shown.start, shown.stop)):
        row, column = divmod(tile, columns)
        axes.text(column * width + 1, row * height + 1, _place(cube, index), color="white", size=6, va="top")

    _sweep(figure.add_axes((0.06, 0.12, 0.3, 0.19)), sweep, analysis)
    _table(figure, analysis, ranges or {})
    notes = [*notes_of(analysis), NOTICE]
    if settings.as_published:
        notes.insert(0, AS_PUBLISHED)
    figure.text(0.02, 0.01, textwrap.fill(" ".join(notes), 190), color=style.GREY, size=8, va="bottom")
    figure.savefig(path, dpi=110, pil_kwargs={"compress_level": 1})


def _place(cube: Hypercube, k: int) -> str:
    _, height, width = cube.grid.shape
    return slice_place(cube.grid.to_lps((k, (height - 1) / 2, (width - 1) / 2)))


def _outline(axes: Axes, masks: dict[str, np.ndarray]) -> None:
    axes.set_axis_off()
    for colour, mask in masks.items():
        if mask.any():
            axes.contour(mask, [0.5], colors=colour, linewidths=0.8)


def _sweep(axes: Axes, sweep: list[dict[str, Any]], analysis: Analysis) -> None:
    thresholds = [row["threshold"] for row in sweep]
    axes.plot(thresholds, [row["ace_total_volume_ml"] for row in sweep], color=style.GREY, label="all blobs")
    axes.plot(thresholds, [row["ace_volume_ml"] for row in sweep], "o-", color=style.GREEN, ms=3, label="on the tumour")
    axes.axhline(analysis.figures["auto_volume_ml"] or 0, color="red", lw=0.9, label="automatic outline")
    if analysis.drawing:
        axes.axhline(analysis.drawing.volume_ml, color="magenta", lw=0.9, label="drawn")
    axes.set(xlabel="ACE threshold", ylabel="Volume (ml)", ylim=(0, None))
    axes.legend()


def _table(figure: Any, analysis: Analysis, ranges: Ranges) -> None:
    rows = [("", "Value", "Seed moved", "Gland moved") if ranges else ("", "Value", "", "")]
    for name, value in shown_figures(analysis).items():
        spans = (ranges.get(name, {}).get(kind) for kind in ("seed", "gland"))
        seed, gland = (
            "" if span is None or span[0] == span[1] else " to ".join(map(figure_text, span)) for span in spans
        )
        rows.append((figure_title(name), "not defined" if value is None else figure_text(value), seed, gland))
    for left, column in zip((0.44, 0.65, 0.74, 0.86), zip(*rows, strict=True), strict=True):
        for line, text in enumerate(column):
            figure.text(left, 0.31 - 0.24 * line / len(rows), text, weight="normal" if line else "bold")
