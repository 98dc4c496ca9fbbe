"""A clinical sheet with a row per patient or per lesion, as cells for cohort.csv and rows for lesions.csv."""

import collections
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from prostatecad.cohort import clinical
from prostatecad.cohort.manifest import find_grade_column, path_columns, size_column
from prostatecad.cohort.roles import role_of_column
from prostatecad.cohort.sheet import Sheet, has_role, name_key, read_sheet
from prostatecad.cohort.sheet_numbers import numbers
from prostatecad.errors import InputError
from prostatecad.job import split_selector
from prostatecad.learning.grades import highest_grade, is_blank, weighted_grade

_LABEL = re.compile(r"(?:lesion|focus|tumou?r|segment)(?:id|no|nr|number|name|label)?|label(?:value)?")
_PERSONAL = re.compile(
    r"(?:(?:patient(?:'?s|en)?|pat|pt|subject|first|last|middle|given|family|familien|fore|sur|full|vor|nach)?"
    r"(?:names?|naam|initials)(?:ofpatient)?[,&+]?)+|(?:pr[eé])?nom|(?:cog)?nome|nombre|apellidos?|.*(?:姓名|氏名)"
    r"|.*(?:birth|geburt|geboorte|naissance|nacimiento|nascita|出生|生年).*|dob(?:[dmy]+)?|born|geb(?:dat(?:um)?)?"
)


@dataclass(frozen=True)
class ClinicalFacts:
    cells: dict[str, dict[str, str]]  # by the sheet's patient ID, then by column
    lesions: dict[str, list[dict[str, str]]]
    assumed: list[str]


def read_clinical(
    path: Path, rule: Literal["highest", "weighted"], patient_column: str | None, grade_column: str | None
) -> ClinicalFacts:
    """Names and birth dates are left behind. A column in which a patient's rows differ is the lesions' own."""
    sheet = read_sheet(path, filter(None, (patient_column, grade_column)))
    identity = sheet.column(patient_column) if patient_column else clinical.patient_column(sheet)
    if identity is None:
        raise InputError("No column of the sheet is named like a patient ID. Name it with --patient-column.")
    graded = sheet.column(grade_column) if grade_column else find_grade_column(sheet)
    paths = path_columns(sheet, split_selector(path)[0].parent, identity)
    others = [c for c in sheet.columns if c != identity and c not in paths and not _is_personal(sheet, c)]
    label = next((c for c in others if _LABEL.fullmatch(name_key(c))), None)
    rows = _rows_by_patient(sheet, identity, continued=label is not None)
    per_lesion = label is not None or any(len({tuple(sheet.rows[n]) for n in own}) > 1 for own in rows.values())
    if rule == "weighted" and not (graded and size_column(sheet)):
        raise InputError("A size-weighted grade needs a row per lesion, with a grade and a column such as volume_ml.")

    cells: dict[str, dict[str, str]] = {patient: {} for patient in rows}
    own_columns = (label, graded, size_column(sheet)) if per_lesion else ()
    for column in others:
        if column not in own_columns and name_key(column) not in ("exam", "formatversion"):
            _copy(sheet, column, rows, cells, per_lesion)
    if graded and (per_lesion or grade_column or rule == "weighted"):
        for patient, grade in _patient_grades(sheet, graded, rows, rule).items():
            cells[patient]["grade"] = grade
        sheet.assume(f"Each patient's grade is the {rule} of the grades in {graded}.")
    elif graded:
        clinical.grades(sheet, graded)  # so that a bad grade is named by its row in the user's own sheet
    lesions = _lesions(sheet, rows, label, graded) if label and graded else {}
    return ClinicalFacts(cells, lesions, sheet.assumed)


def _is_personal(sheet: Sheet, column: str) -> bool:
    """Beside the column of IDs, one called Patient that has no digit holds the names."""
    named = has_role(column, "patient") and not any(map(str.isdigit, "".join(sheet.texts(column))))
    return named or _PERSONAL.fullmatch(name_key(column)) is not None


def _rows_by_patient(sheet: Sheet, identity: str, *, continued: bool) -> dict[str, list[int]]:
    """A patient who is spelt in two ways is one, unless the sheet has a row per patient and the rows differ."""
    rows, spelling, last = collections.defaultdict(list), dict[str, str](), ""
    for index, text in enumerate(sheet.texts(identity)):
        if not text and not (continued and last):
            raise InputError(f"Row {sheet.row_numbers[index]} of the sheet has no patient ID. Fill it in.")
        if not text:
            sheet.assume("A lesion's row without a patient ID belongs to the patient above it.")
        last = text or last
        rows[spelling.setdefault(clinical.text_key(last), last) if continued else last].append(index)
    return rows


def _copy(
    sheet: Sheet, column: str, rows: dict[str, list[int]], cells: dict[str, dict[str, str]], per_lesion: bool
) -> None:
    index = sheet.columns.index(column)
    values = {
        patient: list({clinical.text_key(t): t for n in own if not is_blank(t := sheet.rows[n][index])}.values())
        for patient, own in rows.items()
    }
    if differing := [patient for patient, own in values.items() if len(own) > 1]:
        if not has_role(column, "psa") and not has_role(column, "stage"):
            sheet.assume(f"The column {column} differs within a patient, so it was not copied.")
            return
        sheet.assume(f"{column} is left blank for {', '.join(differing[:10])}, whose rows disagree.")
    title = f"{column} in sheet" if role_of_column(column) or name_key(column) == "patient" else column
    for patient, own in values.items():
        cells[patient][title] = (
            own[0] if len(own) == 1 else "" if own or per_lesion else sheet.rows[rows[patient][0]][index]
        )


def _patient_grades(sheet: Sheet, column: str, rows: dict[str, list[int]], rule: str) -> dict[str, str]:
    grades = clinical.grades(sheet, column)
    sizes = numbers(sheet, size_column(sheet) or "") if rule == "weighted" else []
    found = {}
    for patient, own in rows.items():
        known = {n: grade for n in own if (grade := grades[n])}
        try:
            if known and sizes:
                found[patient] = str(weighted_grade(list(known.values()), [sizes[n] for n in known]))
            else:
                found[patient] = str(highest_grade(known.values())) if known else ""
        except InputError as error:
            raise InputError(f"Row {sheet.row_numbers[own[0]]}: {error}") from None
    return found


def _lesions(sheet: Sheet, rows: dict[str, list[int]], label: str, graded: str) -> dict[str, list[dict[str, str]]]:
    sheet.assume(f"The column {label} gives each lesion's value or segment name in the lesion mask.")
    labels, texts, grades = sheet.texts(label), sheet.texts(graded), clinical.grades(sheet, graded)
    sizes = sheet.texts(size) if (size := size_column(sheet)) else None
    return {
        patient: [
            {
                "label": labels[n],
                # A bare number means something only under its own heading.
                "pathology": texts[n] if re.search(r"[+a-z]", texts[n], re.IGNORECASE) else str(grades[n] or ""),
                **({"size": sizes[n]} if sizes else {}),
            }
            for n in own
            if labels[n]
        ]
        for patient, own in rows.items()
    }
