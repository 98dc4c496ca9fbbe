"""An arterial input function from a CSV or XLSX table."""

import re
from pathlib import Path

import numpy as np

from prostatecad.cohort.sheet import read_sheet
from prostatecad.cohort.sheet_numbers import numbers
from prostatecad.dce.aif import Aif
from prostatecad.errors import InputError

_TIME = r"time.*|t(\W.*|_.*)?|sec(ond)?s?|min(ute)?s?"
_KINDS = {"plasma": r".*plasma.*|c_?p(\W.*|_.*)?", "blood": r".*blood.*|c_?b(\W.*|_.*)?"}
_SHORTEST_S = 30  # no AIF is this short, so smaller numbers with no unit are minutes


def read_aif(path: Path, haematocrit: float) -> Aif:
    """The header must say whether the curve is plasma or whole blood: they differ by a factor of 1.7."""
    sheet = read_sheet(path, expect=["time_s", "plasma_mm", "blood_mm"])

    def named(pattern: str) -> list[str]:
        return [column for column in sheet.columns if re.fullmatch(pattern, column, re.IGNORECASE)]

    clocks = named(_TIME)
    curves = [(kind, column) for kind, pattern in _KINDS.items() for column in named(pattern)]
    if len(clocks) != 1 or len(curves) != 1:
        raise InputError(
            f"{path.name} has the columns {', '.join(sheet.columns[:8])}. "
            "It needs one named time_s, and one named either plasma_mm or blood_mm."
        )
    kind, column = curves[0]
    times, values = np.array(numbers(sheet, clocks[0])), np.array(numbers(sheet, column))
    if (blank := np.isnan(times + values)).any():
        raise InputError(f"Row {sheet.row_numbers[blank.argmax()]} of {path.name} lacks its time or concentration.")
    words = set(re.findall(r"[a-z]+", clocks[0].lower()))
    if "ms" in words:
        times /= 1000
    elif any(word.startswith("min") for word in words) or (np.ptp(times) < _SHORTEST_S and not words & {"s", "sec"}):
        times *= 60
    order = np.argsort(times)
    return Aif(times[order], values[order] / (1 - haematocrit if kind == "blood" else 1))
