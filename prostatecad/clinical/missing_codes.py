"""Numbers such as 999 that people type for a missing value."""

import math
import re
from collections.abc import Sequence

from prostatecad.errors import InputError
from prostatecad.tables.sheet import Sheet

_HIGH_CODES = {99: 10, 999: 2, 9999: 2, 99999: 2}  # and how many times the largest other value it must be
_LOW_CODES = (-9, -99, -999, -9999)
_VALUES_OF_A_MEASUREMENT = 10  # among fewer, -1 may be one of the categories
_BARE_NUMBER = re.compile(r"[-\u2212]?[\d.,]+")  # nobody gives a code a unit or a bound


def refuse_missing_codes(sheet: Sheet, name: str, values: Sequence[float]) -> None:
    """Refuses a column in which such a number lies far outside the rest. `values` are its numbers."""
    codes = _likely_codes(values)
    for number, text, value in zip(sheet.row_numbers, sheet.texts(name), values, strict=True):
        if value in codes and _BARE_NUMBER.fullmatch(text):
            raise InputError(
                f"Row {number}, column {sheet.column(name)}: {value:g} is far from the other values, and may stand "
                f"for a missing one. Leave such cells empty, or write ~{value:g} if that was measured."
            )


def _likely_codes(values: Sequence[float]) -> set[float]:
    others = {value for value in values if not math.isnan(value)} - {*_HIGH_CODES, *_LOW_CODES, -1}
    if len(others) < 2:
        return set()
    lowest, largest = min(others), max(map(abs, others))
    codes: set[float] = {code for code, factor in _HIGH_CODES.items() if code > factor * largest}
    codes.update(code for code in _LOW_CODES if code < 10 * lowest)
    if lowest >= 0 and len(others) >= _VALUES_OF_A_MEASUREMENT:
        codes.add(-1)
    return codes
