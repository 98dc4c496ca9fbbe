"""The look that all figures share. Colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GREY = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
    "#777777",
)

_PRINT_DPI = 300
_RULES: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # or each title's place is searched for, which lays out every tick
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    "legend.fontsize": 8,
    "savefig.dpi": 150,
    "text.parse_math": False,  # a "$" in a user's label stays a "$"
    "svg.hashsalt": "prostatecad",
}


def styled() -> Any:
    """Context manager, or decorator, inside which figures are drawn and saved."""
    return matplotlib.rc_context(_RULES)


def new_figure(width_in: float, height_in: float, *, placed_by_hand: bool = False) -> Figure:
    """Automatic layout doubles the time that a page of many panels takes, so those are placed by hand."""
    return Figure((width_in, height_in), layout=None if placed_by_hand else "constrained")


def save_figure(draw: Callable[[], Figure], stem: Path, *, svg: bool = True) -> Path:
    """Write STEM.png and STEM.svg in the shared style, and return the last. Line art is saved at 300 dpi."""
    png, vector = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("png", "svg"))
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a label in a script that the font lacks
        figure = draw()
        if layout := figure.get_layout_engine():  # left in place, it would make each `savefig` draw twice
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(png, dpi=_PRINT_DPI if svg else None)
        if svg:
            figure.savefig(vector, metadata={"Date": None})
    return vector if svg else png
