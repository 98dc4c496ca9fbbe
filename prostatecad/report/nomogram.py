"""The nomogram of a logistic equation."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from prostatecad.learning.equation import Equation, Predictor
from prostatecad.report.style import GREY, RED

_RISKS = np.array([0.5, 0.1, 0.9, 0.3, 0.7, 0.01, 0.99, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6, 0.001, 0.999])  # by priority
_CHARACTER = 1.25  # the width of one character of a tick label, in points of the 100-point axis
_LEFT, _RIGHT = -36, 106


def nomogram_figure(equation: Equation, endpoint: str, patient: Sequence[float] | None = None) -> Figure:
    """`patient` is one row of predictor values, as `Equation.row` gives it, to be marked."""
    count = len(equation.predictors)
    figure = Figure((7.6, 0.56 * (count + 3.6)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(_LEFT, _RIGHT), ylim=(count + 2.9, -0.7))
    axes.set_axis_off()
    _scale(axes, 0, "Points", np.arange(0, 101, 10.0), [str(value) for value in range(0, 101, 10)], minor=2.5)
    most = 0.0
    for row, predictor in enumerate(equation.predictors, 1):
        ticks = equation.ticks[predictor.name]
        points = equation.points(predictor, ticks)
        most += points.max()
        title = predictor.name + (f" ({predictor.unit})" if predictor.unit else "")
        _scale(axes, row, title, points, [_label(predictor, tick) for tick in ticks], every=bool(predictor.levels))
    totals = np.array(MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, max(most, 100) - 1e-6))
    shrink = 100 / totals[-1]
    _scale(axes, count + 1.3, "Total points", totals * shrink, [f"{total:g}" for total in totals])
    risks = _risk_ticks(equation, totals[-1])
    places = equation.total_points(risks) * shrink
    _scale(axes, count + 2.3, f"Probability of {endpoint}", places, [f"{risk:g}" for risk in risks], ranked=True)
    if patient is not None:
        _mark(axes, equation, patient, shrink)
    return figure


def _risk_ticks(equation: Equation, top: float) -> np.ndarray:
    """The usual probabilities that lie on the axis, or finer ones if the model spans too few of them."""
    for risks in (_RISKS, np.arange(1, 100) / 100, np.arange(1, 10_000) / 10_000):
        totals = equation.total_points(risks)
        if np.count_nonzero(inside := (totals >= 0) & (totals <= top)) >= 3:
            return risks[inside]
    return risks[[np.abs(totals - top / 2).argmin()]]


def _label(predictor: Predictor, value: float) -> str:
    return textwrap.shorten(predictor.levels[int(value)], 60)[:24] if predictor.levels else f"{value:.6g}"


def _scale(
    axes: Any,
    y: float,
    title: str,
    places: np.ndarray,
    labels: list[str],
    *,
    minor: float | None = None,
    every: bool = False,
    ranked: bool = False,
) -> None:
    """One axis. Labels that would collide are thinned out, or with `every` moved below it and then joined."""
    wrapped = textwrap.fill(title, 26, max_lines=3, placeholder="...")
    axes.text(_LEFT + 1, y, wrapped, va="center", fontweight="bold", fontsize=8.5)
    places = places.clip(0, 100)
    axes.hlines(y, places.min(), places.max(), color="black", linewidth=0.9)
    if minor:
        axes.vlines(np.arange(0, 100, minor), y, y - 0.05, color="black", linewidth=0.5)
    order = np.argsort(places, kind="stable").tolist() if every else list(range(len(places)))
    if not every and not ranked:
        order = _evenly_first(places, labels)
    taken: dict[int, list[tuple[float, float, Any]]] = {-1: [], 1: []}
    for index in order:
        place, half = places[index], _CHARACTER * (len(labels[index]) + 1) / 2
        free = [side for side in (-1, 1) if all(abs(place - at) >= half + wide for at, wide, _ in taken[side])]
        if not every and -1 not in free and not (ranked is False and index == len(places) - 1 and len(taken[-1]) == 1):
            continue
        side = free[0] if free else 1
        axes.vlines(place, y, y + 0.1 * side, color="black", linewidth=0.9)
        if free:
            align = "bottom" if side < 0 else "top"
            text = axes.text(place, y + 0.13 * side, labels[index], ha="center", va=align, fontsize=8)
            taken[side].append((place, half, text))
        else:
            text = taken[side][-1][2]
            text.set_text(f"{text.get_text()}, {labels[index]}")


def _evenly_first(places: np.ndarray, labels: list[str]) -> list[int]:
    """Every n-th tick, with n just large enough for the labels; on a very short axis, its two ends."""
    room = _CHARACTER * (max(map(len, labels)) + 1)
    for stride in range(1, len(places)):
        if np.abs(np.diff(places[::stride])).min() >= room:
            return [*range(0, len(places), stride), *([len(places) - 1] if (len(places) - 1) % stride else [])]
    return [0, len(places) - 1]


def _mark(axes: Any, equation: Equation, patient: Sequence[float], shrink: float) -> None:
    count, total = len(equation.predictors), 0.0

    def dot(x: float, y: float, text: str) -> None:
        shown = float(np.clip(x, -1.5, 101.5))
        axes.plot(shown, y, "o" if x == shown else "<" if x < shown else ">", color=RED, markersize=5, zorder=4)
        right = shown > 75
        box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        axes.text(
            shown + (-1 if right else 1),
            y + 0.36,
            text,
            color=RED,
            fontsize=7.5,
            va="center",
            bbox=box,
            ha="right" if right else "left",
        )

    for row, (predictor, value) in enumerate(zip(equation.predictors, patient, strict=True), 1):
        points = float(equation.points(predictor, [value])[0])
        total += points
        dot(points, row, f"{_label(predictor, value)}: {points:.0f} points")
        axes.vlines(np.clip(points, -1.5, 101.5), 0, row, color=GREY, linewidth=0.6, linestyle=":", zorder=0)
    dot(total * shrink, count + 1.3, f"{total:.0f} points")
    dot(total * shrink, count + 2.3, f"probability {equation.probability([patient])[0]:.2f}")
    axes.vlines(np.clip(total * shrink, -1.5, 101.5), count + 1.3, count + 2.3, color=RED, linewidth=0.8, zorder=0)
