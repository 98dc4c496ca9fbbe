"""Keeping values on different scales out of one column, as when only some exams' headers allow an absolute Ktrans."""

from collections.abc import Sequence

from prostatecad.method import Row
from prostatecad.results import Result

_UNKNOWN_SCALES = ("relative", "as given")


def keys_in_mixed_units(results: Sequence[Result]) -> set[str]:
    """The figures whose unit is not the same in all these results."""
    units: dict[str, set[str]] = {}
    for result in results:
        for key, unit in result.units.items():
            units.setdefault(key, set()).add(unit)
    return {key for key, found in units.items() if len(found) > 1}


def apart_by_unit(row: Row, result: Result, mixed: set[str]) -> Row:
    """The row, with each of the `mixed` figures that has no physical unit in a column such as `ktrans_relative`."""
    renamed = {}
    for column, value in row.items():
        key = next((key for key in mixed if column == key or column.endswith(f"_{key}")), "")
        unit = result.units.get(key)
        if unit in _UNKNOWN_SCALES:
            renamed[f"{column}_{unit.replace(' ', '_')}"] = value
        else:
            renamed[column] = value
    return renamed
