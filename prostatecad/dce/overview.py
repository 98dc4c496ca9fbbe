"""One page that shows whether a DCE fit can be trusted."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from prostatecad.dce.analysis import DceMaps
from prostatecad.dce.model_free import CURVE_TYPES
from prostatecad.dce.summary import SegmentSummary
from prostatecad.imaging.volume import Volume
from prostatecad.job import NOTICE
from prostatecad.report import style
from prostatecad.report.slices import AxialView

_PANELS = {
    "ktrans": ("Ktrans", "inferno"),
    "kep": ("kep", "inferno"),
    "ve": ("ve", "viridis"),
    "vp": ("vp", "viridis"),
    "imax": ("Peak enhancement", "inferno"),
    "time_to_peak": ("Time to peak", "viridis_r"),
    "curve_type": ("Curve type", ""),
    "r2": ("R²", "cividis"),
    "t10": ("Measured T1", "cividis"),
}
_AIF_TITLES = {"parker": "Parker's population curve", "artery": "measured in the artery", "table": "from the table"}


@style.styled()
def draw_overview(maps: DceMaps, segments: list[SegmentSummary], path: Path) -> None:
    curves = maps.enhancement
    late = curves.series.with_array(curves.series.array[-3:].mean(axis=0))
    figure = style.new_figure(12, 9, placed_by_hand=True)
    shown = [name for name in _PANELS if name in maps.values]
    columns = 5 if len(shown) > 8 else 4
    top = figure.add_gridspec(
        2, columns, left=0.02, right=0.94, top=0.96, bottom=0.42, wspace=0.09 * columns, hspace=0.14
    )
    bottom = figure.add_gridspec(
        1, 3 if maps.input.artery is None else 4, left=0.06, right=0.98, top=0.36, bottom=0.16, wspace=0.28
    )

    ktrans = maps["ktrans"]
    hottest = ktrans.with_array(np.nan_to_num(ktrans.array) >= np.percentile(np.nan_to_num(maps.values["ktrans"]), 90))
    view = AxialView(
        late.with_array(curves.mask), hottest.with_array(hottest.array & curves.mask), numbered_as=late.grid
    )
    for n, name in enumerate(shown):
        _map(figure.add_subplot(top[n]), view, late, maps, name)
    _tissue(figure.add_subplot(bottom[0]), maps, segments)
    _components(figure.add_subplot(bottom[1]), maps)
    _input(figure.add_subplot(bottom[2]), maps)
    if (artery := maps.input.artery) is not None:
        axes, voxels = figure.add_subplot(bottom[3]), late.with_array(artery.voxels)
        around = AxialView(voxels, margin_mm=30, numbered_as=late.grid)
        around.anatomy(axes, late.with_array(curves.series.array[artery.enhancement.argmax()]))
        around.outline(axes, voxels, style.RED)
        axes.set_title(f"Artery: {artery.voxels.sum()} voxels")
    figure.text(
        0.02, 0.1, textwrap.fill(" ".join([*maps.assumed, NOTICE]), 205), va="top", fontsize=8, color=style.GREY
    )
    figure.savefig(path, dpi=110, pil_kwargs={"compress_level": 3})


def _map(axes: Axes, view: AxialView, anatomy: Volume, maps: DceMaps, name: str) -> None:
    title, colours = _PANELS[name]
    view.anatomy(axes, anatomy)
    bar = axes.inset_axes((1.03, 0.05, 0.04, 0.9))
    if name == "curve_type":
        image = view.overlay(
            axes, maps[name], cmap=ListedColormap([style.BLUE, style.YELLOW, style.RED]), vmin=0.5, vmax=3.5
        )
        axes.figure.colorbar(image, cax=bar).set_ticks(
            list(CURVE_TYPES), labels=list(CURVE_TYPES.values()), rotation=90, va="center", fontsize=6
        )
    else:
        known = maps.values[name][np.isfinite(maps.values[name])]
        high = 1 if name == "r2" or not known.any() else np.percentile(known, 99)
        axes.figure.colorbar(view.overlay(axes, maps[name], cmap=colours, vmin=0, vmax=high), cax=bar)
    unit = maps.units[name]
    axes.set_title(title if unit in ("", "1") else f"{title} ({unit})")


def _tissue(axes: Axes, maps: DceMaps, segments: list[SegmentSummary]) -> None:
    times, arrival = maps.enhancement.times_s, maps.enhancement.arrival
    lines = []
    for segment, colour in zip(segments, style.COLOURS, strict=False):
        axes.plot(times, segment.concentration, ".", color=colour, markersize=3)
        lines += axes.plot(times, segment.fit, color=colour, linewidth=1.2)
    axes.axvspan(times[arrival.baseline][0], times[arrival.baseline][-1], color="0.92", zorder=0)
    axes.axvline(arrival.time_s, color=style.GREY, linewidth=0.8, linestyle=":")
    axes.legend(lines, [segment.name[:24] for segment in segments[: len(lines)]])
    axes.set(
        title="Mean curves, fits and baseline", xlabel="Time (s)", ylabel=f"Concentration ({maps.concentration_unit})"
    )


def _components(axes: Axes, maps: DceMaps) -> None:
    for n, (curve, share) in enumerate(zip(maps.components.curves[:3], maps.components.explained, strict=False), 1):
        axes.plot(maps.enhancement.times_s, curve, linewidth=1.2, label=f"{n}: {share:.1%}")
    if axes.lines:
        axes.legend()
    axes.set(title="Principal components", xlabel="Time (s)")


def _input(axes: Axes, maps: DceMaps) -> None:
    times, artery = maps.enhancement.times_s, maps.input.artery
    fine = np.linspace(0, times[-1], 1000)
    axes.plot(fine, maps.aif.at(fine), color=style.RED, linewidth=1.2)
    axes.set(title=f"AIF: {_AIF_TITLES[maps.input.source]}", xlabel="Time (s)", ylabel="Plasma (mM)")
    if artery is not None:
        inset = axes.inset_axes((0.5, 0.48, 0.48, 0.38))
        inset.plot(times, artery.enhancement, ".-", color=style.GREY, markersize=2, linewidth=0.7)
        inset.set_title("Artery, not used" if artery.problem else "Artery's enhancement", fontsize=7)
        inset.tick_params(labelsize=6)
