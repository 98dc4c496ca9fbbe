"""Scoring one exam with a trained nomogram."""

import dataclasses
import math
from typing import Any

from prostatecad.errors import InputError
from prostatecad.exam.model import Exam
from prostatecad.job import Job
from prostatecad.learning.chance import NO_CALL, no_call_caution
from prostatecad.learning.equation import Equation, Predictor
from prostatecad.learning.model_file import ModelFile
from prostatecad.learning.model_table import read_predictor
from prostatecad.method import Row
from prostatecad.results import Result
from prostatecad.scr.description import for_undrawn
from prostatecad.scr.measuring import analysis_of, no_lesion_result, written_result
from prostatecad.scr.model_settings import FIGURES, ScrPredictSettings
from prostatecad.scr.settings import SCR_CHANNELS, ScrSettings
from prostatecad.tables.sheet import Sheet

NO_LESION = "no lesion"
_UNDRAWN = "It has no lesion mask, so an automatic candidate was measured, and scored by the equation for those."


def clinical_values(sheet: Sheet, model: ModelFile | None) -> list[dict[str, str]]:
    """For each row, the model's clinical predictors, read as in training. A blank cell is left out."""
    predictors = _clinical_predictors(model) if model else []
    if predictors and not sheet.columns:
        typed = " ".join(f"{predictor.name}=..." for predictor in predictors)
        raise InputError(f"The model needs clinical values. Give --values {typed}")
    rows: list[dict[str, str]] = [{} for _ in sheet.rows]
    for predictor in predictors:
        column = read_predictor(sheet, predictor.name, categorical=bool(predictor.levels))
        for row, value in zip(rows, column, strict=True):
            is_blank = value is None or (isinstance(value, float) and math.isnan(value))
            if not is_blank:
                row[predictor.name] = str(value)
    return rows


def score_exam(exam: Exam, model: ModelFile, settings: ScrPredictSettings, job: Job) -> Result:
    """Measure the exam as the model's training exams were, and apply the equation that was fitted to such figures."""
    model.require(dict.fromkeys(exam.channels(SCR_CHANNELS, b_values=settings.b_values), ""), "The exam")
    takes_drawn_lesions = model.preprocessing["signature"] == "lesion"
    has_no_lesion = exam.lesions == ()
    if takes_drawn_lesions and has_no_lesion:
        result = no_lesion_result()
        result.figures.update(probability=None, threshold=None, positive=NO_LESION, predictors={})
        return result

    # A model of candidates scores every exam blind to its mask, as in training: an empty one can tell the outcome.
    if not takes_drawn_lesions:
        exam = exam.without("lesion")
    is_undrawn = takes_drawn_lesions and exam.lesions is None
    scorer = for_undrawn(model) if is_undrawn else model
    analysis = analysis_of(exam, ScrSettings(**model.preprocessing["analysis"], **dataclasses.asdict(settings)), job)
    figures = analysis.version_1_figures() if model.feature_version == 1 else analysis.figures
    if has_no_lesion:
        measured = no_lesion_result(analysis)
    else:
        measured = written_result(analysis, job)
        measured.figures.update(figures)
    scored = _scored(measured, figures, exam, scorer, job)
    if has_no_lesion:
        scored.summary += measured.summary
    if is_undrawn:
        scored.cautions.append(_UNDRAWN)
    return scored


def results_row(result: Result) -> Row:
    shown = ("probability", "positive", "threshold", "signature_source", "lesion_source")
    return {key: result.figures.get(key) for key in shown} | result["predictors"]


def _scored(measured: Result, figures: Row, exam: Exam, model: ModelFile, job: Job) -> Result:
    """The result with the equation's probability and call. It draws the nomogram."""
    equation, threshold = Equation.from_model(model), model.parameters["threshold"]
    values: dict[str, Any] = {}
    for predictor in equation.predictors:
        if predictor.name in FIGURES:
            values[predictor.name] = figures[predictor.name]
        elif predictor.name in exam.values:
            text = exam.values[predictor.name]
            values[predictor.name] = text if predictor.levels else float(text)
    row = equation.row(values, "The exam")
    probability = float(equation.probability([row])[0])
    makes_calls = model.makes_calls("equation")
    cautions = [*measured.cautions, *model.outside_ranges(values)]
    if makes_calls:
        positive = "yes" if probability >= threshold else "no"
    else:
        positive = NO_CALL
        cautions.insert(0, no_call_caution("the equation"))
    if job.figures:
        from prostatecad.nomogram.picture import nomogram_figure  # matplotlib is slow to import
        from prostatecad.report.style import save_figure

        endpoint = f"{model.endpoint}, synthetic model" if model.synthetic else model.endpoint
        save_figure(lambda: nomogram_figure(equation, endpoint, row, above_chance=makes_calls), job.folder / "nomogram")
    score = {"probability": probability, "threshold": threshold, "positive": positive, "predictors": values}
    summary = [f"{probability:.0%} probability of {model.endpoint}; positive: {positive}."]
    return dataclasses.replace(measured, figures=score | measured.figures, summary=summary, cautions=cautions)


def _clinical_predictors(model: ModelFile) -> list[Predictor]:
    return [predictor for predictor in Equation.from_model(model).predictors if predictor.name not in FIGURES]
