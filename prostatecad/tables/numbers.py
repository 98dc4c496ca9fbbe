"""Columns of numbers as people type them: decimal commas, thousands marks, units and bounds such as <0.1."""

import math
import re
import unicodedata

from prostatecad.errors import InputError
from prostatecad.tables.blanks import is_blank
from prostatecad.tables.sheet import Sheet

_CELL = re.compile(
    r"(?P<bound>[<>]=?|[≤≥~≈])? ?(?P<sign>[-+]?) ?(?P<digits>[.,]?\d(?:[\d.,]|[ '](?=\d{3}))*)(?P<power>e[-+]?\d+)?"
    r" ?(?P<unit>%|[nuμmp]g/[md]?l(?:/\w+|2)?|ml|cc|[cm]m[23]?|kg|g|y|yrs?|years?|months?|days?)?"
)
_SAME_UNITS = {"ug/l": "ng/ml", "μg/l": "ng/ml", "cc": "ml", "cm3": "ml", "y": "years", "yr": "years", "yrs": "years"}
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 or 1.234
_FORMS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?") for mark, group in (".,", ",.")
}


def looks_numeric(text: str) -> bool:
    return _match(text) is not None


def numbers(sheet: Sheet, name: str) -> list[float]:
    """A column's numbers, with NaN for a blank. A bound such as <0.1 counts as its limit.

    Refuses other text, mixed units and an ambiguous 1,234.
    """
    cells = [match for text in set(sheet.texts(name)) if (match := _match(text))]
    marks = _decimal_marks([cell["digits"] for cell in cells])
    units = sorted({_SAME_UNITS.get(cell["unit"], cell["unit"]) for cell in cells if cell["unit"]})
    if len(units) > 1:
        raise InputError(f"Column {sheet.column(name)} mixes the units {' and '.join(units)}. Convert it to one.")
    if units == ["%"] and any(not cell["unit"] and re.match(r"0?[.,]\d*[1-9]", cell["digits"]) for cell in cells):
        raise InputError(f"Column {sheet.column(name)} mixes percentages and fractions. Convert it to one.")
    if any(cell["bound"] for cell in cells):
        sheet.assume(f"In {sheet.column(name)}, a bound such as <0.1 counts as its limit.")
    if not marks and any(_EITHER.fullmatch(cell["digits"]) for cell in cells):
        others = {text for row in sheet.rows[:200] for text in row}
        marks = _decimal_marks([match["digits"] for text in others if (match := _match(text))])
        if all(cell["digits"].isdigit() or _EITHER.fullmatch(cell["digits"]) for cell in cells) and "," in marks:
            marks = marks if marks == {","} else set()
    return sheet.parsed(name, lambda text: _number(text, marks))


def parse_number(text: str) -> float:
    """One typed value, such as a PSA of "5,8" or "<0.1"; NaN for a blank."""
    return _number(text, set())


def _match(text: str) -> re.Match[str] | None:
    plain = unicodedata.normalize("NFKC", text).casefold().strip()
    return _CELL.fullmatch(plain.replace("\u2212", "-").replace("\u2013", "-").replace("\u2019", "'"))


def _decimal_marks(digits: list[str]) -> set[str]:
    """The decimal marks that these numbers prove to be in use."""
    readings = ([mark for mark, form in _FORMS.items() if form.fullmatch(text)] for text in digits)
    return {marks[0] for marks in readings if len(marks) == 1}


def _number(text: str, marks: set[str]) -> float:
    if is_blank(text):
        return math.nan
    cell = _match(text)
    readings = [mark for mark, form in _FORMS.items() if cell and form.fullmatch(cell["digits"])]
    if cell is None or not readings:
        raise InputError(f"{text[:40]!r} is not a number. Correct it, or leave the cell empty.")
    digits, mark = cell["digits"], readings[0]
    if _EITHER.fullmatch(digits):
        mark = digits[-4]
        if mark not in (marks or "."):
            raise InputError(
                f"{text!r} could be {digits.replace(',', '.')} or {digits.replace(mark, '')}. "
                "Use one decimal mark throughout, and no thousands separator."
            )
    value = float(cell["sign"] + re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + (cell["power"] or ""))
    if not abs(value) < 1e100:
        raise InputError(f"{text[:40]!r} is too large to be a measurement. Correct it, or leave the cell empty.")
    return value
