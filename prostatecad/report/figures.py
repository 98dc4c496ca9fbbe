"""The statistics figures: ROC, calibration and decision curves. Draw and save them through `style.save_figure`."""

import itertools
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from prostatecad.learning.curves import THRESHOLDS, Calibration, roc
from prostatecad.learning.detection import Froc
from prostatecad.learning.held_out import HeldOut
from prostatecad.learning.metrics import Estimate, auc
from prostatecad.report.style import BLUE, COLOURS, GREY, YELLOW, new_figure

_FIRST: dict[str, Any] = {"linewidth": 2, "zorder": 3}
_OTHER: dict[str, Any] = {"linewidth": 1}
_LINES = [(colour, dash) for dash in ("-", "--", ":") for colour in COLOURS if colour not in (YELLOW, GREY)]


def roc_figure(models: Mapping[str, HeldOut], first_auc: Estimate | None = None) -> Figure:
    """The first model is drawn with its band. `first_auc` replaces its AUC in the legend."""
    figure, axes = square_figure("1 \u2212 specificity", "Sensitivity")
    lines: list[Any] = []
    labels = []
    for (name, held), (colour, dash) in zip(models.items(), itertools.cycle(_LINES), strict=False):
        curve, first = roc(held), not lines
        if first:
            low, high = np.array([point.interval for point in curve.band]).T
            axes.fill_between(curve.grid, low, high, color=colour, alpha=0.15, linewidth=0)
        lines += axes.plot(
            curve.false_positive_rate, curve.sensitivity, dash, color=colour, **(_FIRST if first else _OTHER)
        )
        labels.append(f"{_short(name)}: " + (f"AUC {first_auc or auc(held)}" if first else f"{auc(held).value:.3f}"))
    axes.legend(lines, labels, loc="lower right", frameon=True, edgecolor="none")
    return figure


def calibration_figure(calibration: Calibration, held: HeldOut) -> Figure:
    value, low, high = np.array([[point.value, point.low, point.high] for point in calibration.observed]).T
    top = min(
        1.0, 1.1 * max(np.nanmax([*high, *value]), np.quantile(held.score, 0.98))
    )  # a rare outcome needs a closer view
    figure, axes = square_figure("Predicted probability", "Observed share of events", top)
    axes.errorbar(
        calibration.predicted, value, [value - low, high - value], fmt="o-", color=BLUE, markersize=4, linewidth=1
    )
    counts, edges = np.histogram(held.score, 50, (0, top))
    axes.stairs(
        top * (0.08 * counts / counts.max() - 0.02), edges, baseline=-0.02 * top, fill=True, color=GREY, alpha=0.4
    )
    axes.text(
        0.02 * top, 0.99 * top, f"Slope {calibration.slope}\nIntercept {calibration.intercept}", va="top", fontsize=8
    )
    return figure


def decision_figure(curves: Mapping[str, np.ndarray]) -> Figure:
    """`curves` is what `decision_curves` returns."""
    figure = new_figure(6.4, 3.8)
    axes = figure.add_subplot(xlabel="Threshold probability", ylabel="Net benefit", xlim=(0, 1))
    *models, everyone, nobody = curves.values()
    lines: list[Any] = []
    for curve, (colour, dash) in zip(models, itertools.cycle(_LINES), strict=False):
        lines += axes.plot(THRESHOLDS, curve, dash, color=colour, **(_OTHER if lines else _FIRST))
    lines += axes.plot(THRESHOLDS, everyone, "--", color=GREY, linewidth=1)
    lines += axes.plot(THRESHOLDS, nobody, color="black", linewidth=1)
    top = max(0.002, *(curve.max() for curve in curves.values()))
    axes.set_ylim(-0.2 * top, 1.08 * top)
    axes.legend(lines, map(_short, curves), loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def froc_figure(curves: Mapping[str, Froc], limit: float = 6) -> Figure:
    figure = new_figure(5.2, 3.8)
    axes = figure.add_subplot(
        xlabel="False positives per exam", ylabel="Lesion sensitivity", xlim=(0, limit), ylim=(0, 1.02)
    )
    for name, curve in curves.items():
        axes.step(
            np.append(curve.false_positives_per_exam, 1e3),
            np.append(curve.sensitivity, curve.sensitivity[-1]),
            where="post",
            label=name,
        )
    grid = np.linspace(0, limit, 61)
    band = np.array([next(iter(curves.values())).sensitivity_at(rate).interval for rate in grid])
    axes.fill_between(grid, *band.T, color=BLUE, alpha=0.15, linewidth=0)
    axes.legend(loc="lower right")
    return figure


def square_figure(xlabel: str, ylabel: str, top: float = 1.0) -> tuple[Figure, Any]:
    """A figure and its axes, both of which run from 0 to `top`, with the diagonal drawn."""
    figure = new_figure(4.2, 4.2)
    limits = -0.02 * top, 1.02 * top
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel, xlim=limits, ylim=limits, aspect="equal")
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    return figure, axes


def _short(name: str) -> str:
    return textwrap.fill(name, 30, max_lines=2, placeholder="...")
