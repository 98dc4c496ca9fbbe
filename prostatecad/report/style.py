"""The look that all figures share. Colours are Okabe and Ito's, which colour-blind readers can tell apart."""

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

_RULES: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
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


def new_figure(width_in: float, height_in: float) -> Figure:
    return Figure((width_in, height_in), layout="constrained")
