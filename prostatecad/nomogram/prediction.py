"""`prostatecad nomogram predict`: a stored nomogram's probability for each row of a sheet."""

from collections import Counter
from typing import Any

import numpy as np

from prostatecad.clinical.follow_up import parse_duration
from prostatecad.clinical.identity import IdKind, find_patient_column, id_columns, shown_ids
from prostatecad.cohort.batch.outcomes import RESULTS_FILE
from prostatecad.errors import InputError
from prostatecad.job import Job
from prostatecad.learning.chance import NO_CALL
from prostatecad.learning.equation import CoxEquation, Equation, shown_time
from prostatecad.learning.model_file import ModelFile, load_model
from prostatecad.learning.score_equation import SCORE
from prostatecad.nomogram.model import describe_model, needed_columns, read_rows
from prostatecad.nomogram.settings import PredictionInputs, PredictionSettings
from prostatecad.nomogram.sheet import read_model_sheet
from prostatecad.results import Result
from prostatecad.tables.sheet import Sheet
from prostatecad.tables.write import write_csv


def predict_rows(inputs: PredictionInputs, settings: PredictionSettings, job: Job) -> Result:
    model = load_model(inputs.model, "nomogram")
    equation, endpoint = Equation.from_model(model), model.endpoint
    figures: dict[str, Any] = {}
    if isinstance(equation, CoxEquation):
        if settings.horizon is not None:
            equation = equation.at(parse_duration(settings.horizon, equation.time_unit))
        endpoint = f"{endpoint} by {shown_time(equation.horizon, equation.time_unit)}"
        figures = {"horizon": equation.horizon, "time_unit": equation.time_unit}
    else:
        settings.refuse_changed("horizon", because="to a logistic model")
    sheet = read_model_sheet(inputs.table, needed_columns(model))
    read = read_rows(sheet, model)
    reasons = {number: ", ".join(why) for number, why in zip(sheet.row_numbers, read.reasons, strict=True) if why}
    if len(reasons) == len(sheet.rows):
        raise InputError(
            f"No row can be scored. The commonest cause: {Counter(reasons.values()).most_common(1)[0][0]}."
        )

    probabilities = equation.probability(read.X)
    columns = zip(equation.predictors, read.X.T, strict=True)
    points = np.sum([equation.points(predictor, column) for predictor, column in columns], axis=0)
    rows = _row_names(sheet)
    first_columns = [*rows[0], "probability"]
    for index, row in enumerate(rows):
        if row["row"] in reasons:
            row["not_scored"] = reasons[row["row"]]
            continue
        row.update(probability=probabilities[index], points=points[index])
        if "threshold" in model.parameters:
            row["positive"] = _call(model, probabilities[index])
        if "score" in model.parameters:
            row[SCORE] = read.X[index, -1]
        row.update(endpoint=endpoint, cautions=" ".join(read.cautions[index]))
        if model.synthetic:
            row["synthetic_model"] = "yes"
    write_csv(job.folder / RESULTS_FILE, rows, first_columns)

    about = describe_model(model)
    summary = [f"{len(rows) - len(reasons)} of {len(rows)} rows were scored for {endpoint}.", *about]
    flagged = sum(bool(row.get("cautions")) for row in rows)
    figures |= {
        "endpoint": model.endpoint,
        "rows": len(rows),
        "dropped": [{"row": number, "reason": reason} for number, reason in reasons.items()],
        "synthetic": model.synthetic,
        "model": {**model.validation, "above_chance": model.above_chance},
        "about": about,
    }
    cautions = [f"{RESULTS_FILE} has a caution for {flagged} of the rows."] if flagged else []
    return Result(figures=figures, summary=summary, cautions=cautions, assumed=sheet.assumed)


def _call(model: ModelFile, probability: float) -> str:
    if not model.makes_calls("equation"):
        return NO_CALL
    return "yes" if probability >= model.parameters["threshold"] else "no"


def _row_names(sheet: Sheet) -> list[dict[str, Any]]:
    """Each row's number and, as far as the sheet has them, its patient's ID, its exam and its lesion. Never a name."""
    cells = {title: sheet.texts(title) for title in ("exam", "lesion") if sheet.find(title)}
    patient = find_patient_column(sheet)
    if patient and id_columns(sheet)[patient] < IdKind.RECORD_NUMBER:
        cells = {"patient": shown_ids(sheet, patient), **cells}
    return [
        {"row": number, **{title: texts[index] for title, texts in cells.items()}}
        for index, number in enumerate(sheet.row_numbers)
    ]
