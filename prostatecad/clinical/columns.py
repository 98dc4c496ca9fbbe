"""The clinical meaning of a sheet's columns: yes or no, grades, endpoints, PSA, stage and risk groups."""

import collections
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from prostatecad.clinical.grades import Endpoint, Grade, Scale, parse_grade
from prostatecad.clinical.missing_codes import refuse_missing_codes
from prostatecad.clinical.risk_groups import RiskGroup, Stage, damico_group, eau_group, parse_stage
from prostatecad.errors import InputError
from prostatecad.tables.blanks import is_blank
from prostatecad.tables.numbers import numbers
from prostatecad.tables.sheet import Sheet, has_role

_YES = {"1", "yes", "y", "true", "t", "positive", "pos", "+", "present", "ja", "j", "wahr", "oui", "vrai", "si", "sí"}
_NO = {"0", "no", "n", "false", "f", "negative", "neg", "absent", "nein", "nee", "falsch", "non", "faux"}


def text_key(text: str) -> str:
    """What two spellings of one patient ID or category share. Leading zeros count; case and spaces do not."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^(\d+)\.0$", r"\1", key)


def is_yes_no(texts: list[str]) -> bool:
    """Whether a column holds both yes and no and nothing else, or is empty."""
    words = {text_key(text) for text in texts if not is_blank(text)}
    return not words or (len(texts) > 2 and len(words) == 2 and words <= _YES | _NO)


def match_patients(wanted: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each of `wanted`, the one of `known` that it names. Those with no match, or several, are left out.

    A spreadsheet turns 007 into 7, so numbers also match without leading zeros where that is unambiguous.
    """
    wanted, known = set(wanted), set(known)
    matches = {name: name for name in wanted & known}
    for key in (text_key, lambda name: re.sub(r"^0+(?=\d+$)", "", text_key(name))):
        rivals = collections.defaultdict(list)
        for name in known:
            rivals[key(name)].append(name)
        taken = {match: text_key(name) for name, match in matches.items()}
        for name in wanted - matches.keys():
            if len(found := rivals[key(name)]) == 1 and taken.get(found[0], text_key(name)) == text_key(name):
                matches[name] = found[0]
    return matches


def parse_flag(text: str) -> bool | None:
    """Yes or no in its usual spellings; None for a blank."""
    if is_blank(text):
        return None
    word = re.sub(r"(?<=\d)(?:[.,]0*)?(?:e[-+]?0+)?$", "", text_key(text)).removesuffix(".")  # 1.0 and 0E+00 too
    if word not in _YES | _NO:
        raise InputError(f"{text[:40]!r} is neither yes nor no. Write 1 or 0, or leave the cell empty.")
    return word in _YES


def flags(sheet: Sheet, name: str) -> list[bool | None]:
    """A column of yes and no. If it uses "+", a "-" is no; elsewhere it is a blank."""
    signs = "+" in sheet.texts(name)
    return sheet.parsed(name, lambda text: False if signs and text in ("-", "\u2212", "\u2013") else parse_flag(text))


def is_synthetic(sheet: Sheet) -> bool:
    return bool(sheet.find("synthetic")) and any(flags(sheet, "synthetic"))


def grade_scale(sheet: Sheet, name: str) -> Scale | None:
    """What the column's bare numbers are, by its name or else by its values."""
    title = sheet.column(name).casefold()
    isup = re.search(r"isup|group|(?<![a-z])ggg?(?![a-z])", title)
    gleason = re.search(r"gleason|(?<![a-z])gs(?![a-z])", title)
    if isup and not (gleason and "isup" in title):
        return "isup"
    scores = any(re.fullmatch(r"(?:[6-9]|10)(?:\.0+)?", text) for text in sheet.texts(name))
    if scores and gleason and not isup:
        return "gleason score"
    return "gleason" if scores or (gleason and not isup) else None


def grades(sheet: Sheet, name: str) -> list[Grade | None]:
    """Each row's highest grade."""
    scale = grade_scale(sheet, name)
    return sheet.parsed(name, lambda text: parse_grade(text, scale))


def endpoint_labels(sheet: Sheet, name: str, endpoint: Endpoint) -> list[bool | None]:
    """Refuses, by row, a grade that straddles the endpoint."""
    scale = grade_scale(sheet, name)
    return sheet.parsed(
        name, lambda text: None if (grade := parse_grade(text, scale)) is None else endpoint.label(grade)
    )


def stages(sheet: Sheet, name: str) -> list[Stage | None]:
    return sheet.parsed(name, parse_stage)


def measurements(sheet: Sheet, name: str) -> list[float]:
    """A column of numbers. Refuses a negative PSA, and a code such as 999 that may stand for a blank."""
    values = numbers(sheet, name)
    # Negative fractions show that the column is centred or in logarithms.
    if has_role(sheet.column(name), "psa") and all(value.is_integer() for value in values if value < 0):
        for number, value in zip(sheet.row_numbers, values, strict=True):
            if value < 0:
                raise InputError(
                    f"Row {number}, column {sheet.column(name)}: a PSA of {value:g} is impossible. "
                    "Leave the cell empty if it is unknown."
                )
    refuse_missing_codes(sheet, name, values)
    return values


def risk_groups(sheet: Sheet, system: Literal["damico", "eau"]) -> list[RiskGroup | None]:
    """Each row's risk group, from the sheet's one PSA, one grade and one clinical stage column."""
    found = {role: sheet.with_role(role) for role in ("psa", "grade", "stage")}
    for role, names in found.items():
        if len(names) != 1:
            raise InputError(f"Risk groups need one {role} column, and the sheet has {', '.join(names) or 'none'}.")
    (psa,), (grade,), (stage,) = found.values()
    sheet.assume(f"Risk groups come from {psa}, {grade} and {stage}.")
    group = damico_group if system == "damico" else eau_group
    return list(map(group, measurements(sheet, psa), grades(sheet, grade), stages(sheet, stage)))
