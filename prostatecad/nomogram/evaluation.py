"""A stored nomogram's scores of a labelled table, for `evaluate`."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from prostatecad.clinical.columns import is_synthetic
from prostatecad.clinical.follow_up import convert_time, parse_duration, read_follow_up
from prostatecad.clinical.grades import ENDPOINTS
from prostatecad.clinical.variables import GRADE, STAGE, usual_columns, variable_of
from prostatecad.cohort.manifest import cohort_file, find_grade_column
from prostatecad.drivers.training import TrainingRun
from prostatecad.errors import InputError
from prostatecad.learning.equation import CoxEquation, Equation, described, design_matrix
from prostatecad.learning.labelled import Labelled, Tested
from prostatecad.learning.model_file import ModelFile
from prostatecad.learning.model_table import read_outcome, read_patients
from prostatecad.nomogram.model import needed_columns, read_rows
from prostatecad.nomogram.sheet import read_model_sheet
from prostatecad.tables.sheet import Sheet, has_role, name_key


def score_table(run: TrainingRun, model: ModelFile, settings: Any) -> dict[str, Tested]:
    """Each row that has the outcome and every predictor. The columns are read as the training's were."""
    equation = Equation.from_model(model)
    outcome = settings.outcome or model.preprocessing.get("outcome") or "grade"
    sheet = read_model_sheet(cohort_file(run.inputs.cohort), [*needed_columns(model), outcome])
    sheet = _with_titles(sheet, needed_columns(model))
    labels = _labels(sheet, model, settings)
    read = read_rows(sheet, model)
    y, time = np.array(labels, float), None
    needed = {"outcome": y}
    if isinstance(equation, CoxEquation):
        if settings.horizon is not None:
            equation = equation.at(parse_duration(settings.horizon, equation.time_unit))
        time = needed["follow-up"] = _follow_up(sheet, labels, equation, model, settings)
    else:
        settings.refuse_changed("time", "time_unit", "horizon", because="to a model without a time to event")
    for name, values in needed.items():
        for index in np.flatnonzero(np.isnan(values)):
            read.reasons[index].append(f"no {name}")
    dropped = {number: ", ".join(why) for number, why in zip(sheet.row_numbers, read.reasons, strict=True) if why}
    if len(dropped) == len(sheet.rows):
        raise InputError(f"No row can be used. The commonest cause: {Counter(dropped.values()).most_common(1)[0][0]}.")
    run.use_table(len(sheet.rows), dropped, synthetic=is_synthetic(sheet), sheet=sheet)

    used = np.flatnonzero([not why for why in read.reasons])
    stored_column = model.preprocessing.get("patient_column")
    patient_column = settings.patient_column or (stored_column and sheet.find(stored_column))
    patients = np.array(read_patients(sheet, patient_column))[used]
    if "" in patients:
        number = sheet.row_numbers[used[patients == ""][0]]
        raise InputError(f"Row {number} names no patient. Fill in the patient on every row.")
    if "score" in model.parameters and (flagged := sum(bool(read.cautions[index]) for index in used)):
        run.assumed.append(f"{flagged} rows can be scored despite a caution, which `nomogram predict` lists.")
    X = read.X[used]
    rows = Labelled(
        unit="row",
        sheet_rows=used,
        patients=patients,
        y=y[used],
        time=None if time is None else time[used],
        characteristics=described(equation.predictors, X),
        features=model.parameters["score"]["features"] if "score" in model.parameters else (),
    )
    if isinstance(equation, CoxEquation):
        tested = Tested(
            title=model.endpoint,
            rows=rows,
            score=equation.linear_predictor(X),
            called=None,
            horizon=equation.horizon,
            time_unit=equation.time_unit,
            design=design_matrix(equation.predictors, X)[0],
        )
    else:
        score, threshold = equation.probability(X), model.parameters["threshold"]
        tested = Tested(title=model.endpoint, rows=rows, score=score, called=score >= threshold, threshold=threshold)
    return {"equation": tested}


def _with_titles(sheet: Sheet, wanted: Sequence[str]) -> Sheet:
    """The sheet with the model's titles, where another centre calls a usual variable, such as age, otherwise."""
    usual, titles = usual_columns(sheet), {}
    for name in wanted:
        variable = variable_of(name)
        # Grades and stages come in kinds, such as that of the biopsy and that of the specimen.
        if variable is None or variable in (GRADE, STAGE) or variable not in usual or sheet.find(name):
            continue
        if usual[variable] not in wanted:
            titles[usual[variable]] = name
            sheet.assume(f"The column {usual[variable]} is the model's {name}.")
    return dataclasses.replace(sheet, columns=tuple(titles.get(column, column) for column in sheet.columns))


def _labels(sheet: Sheet, model: ModelFile, settings: Any) -> list[bool | None]:
    """Refuses a column that holds another endpoint than the model's. A model of format 1 names only its endpoint."""
    stored = model.preprocessing
    by_grade = next((name for name, one in ENDPOINTS.items() if one.description == model.endpoint), None)
    trained_on = stored.get("outcome") or (None if by_grade else model.endpoint)
    column = settings.outcome or (trained_on and sheet.find(trained_on)) or (by_grade and find_grade_column(sheet))
    if not column:
        raise InputError(
            f"The table has no column for the model's endpoint, {model.endpoint}. If one holds that same outcome, "
            "name it with --outcome. A model cannot be evaluated for another."
        )
    column = sheet.column(column)
    is_same_column = name_key(column) == name_key(trained_on or "")
    positive = settings.positive or (stored.get("positive", ()) if is_same_column else ())
    trained_positive = set(stored.get("positive", ())) if is_same_column else set()
    if trained_positive and trained_positive != set(positive) and trained_positive <= set(sheet.texts(column)):
        raise InputError(f"The model's endpoint is {model.endpoint}. Leave out --positive, which names another.")
    holds_grades = is_same_column or has_role(column, "grade")  # even if it has only 0 and 1
    quiet = Sheet(sheet.columns, sheet.rows, sheet.row_numbers)  # the endpoint is the model's, and not assumed
    labels, endpoint = read_outcome(
        quiet,
        column,
        endpoint=by_grade if holds_grades and not positive else None,
        positive=positive,
        default_endpoint=by_grade or "isup3",
    )
    if name_key(endpoint) == name_key(model.endpoint):
        return labels
    if any(endpoint == one.description for one in ENDPOINTS.values()):
        raise InputError(
            f"The model's endpoint is {model.endpoint}, and {column} holds grades, which may be another endpoint. "
            "Name a column of yes and no, or the positive values with --positive."
        )
    if by_grade and not settings.endpoint:
        raise InputError(
            f"The model's endpoint is {model.endpoint}, and {column} may hold another. Name a column of grades, or "
            f"confirm with --endpoint {by_grade} that it holds this one."
        )
    sheet.assume(f"The outcome here, {endpoint}, is the same as the model's, {model.endpoint}.")
    return labels


def _follow_up(
    sheet: Sheet, labels: list[bool | None], equation: CoxEquation, model: ModelFile, settings: Any
) -> np.ndarray:
    """In the model's unit."""
    stored = model.preprocessing
    unit = settings.time_unit or (None if settings.time else stored["time_unit"])
    found = read_follow_up(sheet, settings.time or stored["time"], labels, unit=unit)
    if found.unit and not equation.time_unit:
        raise InputError(
            f"The follow-up is in {found.unit}, and the model's has no stated unit. Train it again with --time-unit."
        )
    if equation.time_unit and not found.unit:
        sheet.assume(f"The follow-up is in {equation.time_unit}, as the model's was.")
    return np.array([convert_time(time, found.unit, equation.time_unit) for time in found.times])
