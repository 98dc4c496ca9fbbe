"""`prostatecad nomogram`: a validated logistic or Cox model, its nomogram and its report, from a sheet."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from prostatecad.clinical.columns import is_synthetic, text_key
from prostatecad.drivers.training import TrainingRun
from prostatecad.errors import InputError
from prostatecad.learning.description import SYNTHETIC
from prostatecad.learning.equation import Equation, described
from prostatecad.learning.labelled import Labelled, Validated
from prostatecad.learning.labels import rarer_class_count
from prostatecad.learning.leaks import screen_predictors
from prostatecad.learning.logistic import all_combinations
from prostatecad.learning.model_file import ModelFile
from prostatecad.learning.offered import OfferedPredictors
from prostatecad.learning.study import LogisticStudy, study_logistic
from prostatecad.method import Trained
from prostatecad.nomogram import cox_report, report
from prostatecad.nomogram.cox_study import CoxStudy, study_cox
from prostatecad.nomogram.late_outcomes import follow_up_cautions
from prostatecad.nomogram.score_report import ScoreReport
from prostatecad.nomogram.settings import NomogramSettings
from prostatecad.nomogram.sheet import read_model_sheet
from prostatecad.nomogram.table import NomogramTable, read_table
from prostatecad.progress import Progress, span
from prostatecad.report.page import Report
from prostatecad.results import Result
from prostatecad.tables.numbers import parse_number
from prostatecad.tables.write import write_columns

# The settings by which the outcome and the site were read. The model keeps them, so that other sheets are read alike.
_READING = ("outcome", "endpoint", "positive", "time", "time_unit", "site", "patient_column")


def train_nomogram(training: TrainingRun, settings: NomogramSettings) -> Trained:
    inputs, job = training.inputs, training.job
    job.progress(0.0, "Reading the sheet")
    sheet = read_model_sheet(inputs.table, [settings.outcome, *settings.time, *settings.predictors])
    table = read_table(sheet, settings, inputs.robust)
    training.use_table(len(sheet.rows), table.rows.dropped, synthetic=is_synthetic(sheet), sheet=sheet)
    study = _study(table, settings, inputs.workers, span(job.progress, 0.1, 0.9))
    _write_predictions(job.folder / "predictions.csv", study, table)

    reading = {name: getattr(settings, name) for name in _READING}
    model = study.model_file("nomogram", synthetic=training.synthetic, preprocessing=reading)
    result = Result.from_record(study.result())
    result.figures["dropped"] = [{"row": row, "reason": reason} for row, reason in table.rows.dropped.items()]
    result.assumed, result.summary = sheet.assumed, study.summary()
    if isinstance(study, CoxStudy):
        held, methods_text, scale = study.scored.held, cox_report.methods_paragraph(study), "log hazard ratio"
    else:
        held, methods_text, scale = study.scored, report.methods_paragraph(study), "log-odds"
    result.units = {"coefficients": f"{scale} per unit of the column, or per doubling with --log"}

    score = None
    if study.offered.score and table.features:
        min_icc = settings.min_icc if inputs.robust else None
        score = ScoreReport(study.offered.score, table.features, held, table.ignored, min_icc)
        model = dataclasses.replace(model, parameters={**model.parameters, **score.parameters()})
        result.figures.update(score.figures())
        result.summary.append(score.summary())
        methods_text = f"{methods_text} {score.methods_text()}"
    if model.synthetic:
        result.summary.append(SYNTHETIC)
    patient = None
    if inputs.mark:
        patient = _marked_row(inputs.mark, study.offered, table.rows.patients, study.equation)
        _add_marked(result, model, study.equation, patient)

    def add_sections(page: Report) -> None:
        if isinstance(study, CoxStudy):
            cox_report.add_cox_study(page, study, patient)
        else:
            report.add_logistic_study(page, study, patient)
        if score:
            score.add_to(page)

    title = f"Nomogram for {table.endpoint}"
    rows = Labelled(
        unit="row",
        sheet_rows=np.searchsorted(sheet.row_numbers, table.rows.row_numbers),
        patients=table.rows.patients,
        y=table.rows.y.astype(float),
        time=table.time,
        characteristics=described(study.offered.predictors, study.offered.X),
        features=study.offered.score.features if study.offered.score else (),
    )
    return Trained(
        model=model,
        result=result,
        title=title,
        add_sections=add_sections,
        methods_text=methods_text,
        validated=Validated(rows=rows, held=held, score_fold=study.score_fold),
    )


def _study(table: NomogramTable, settings: NomogramSettings, jobs: int, bar: Progress) -> LogisticStudy | CoxStudy:
    rows = table.rows
    cautions = screen_predictors(
        rows.predictors, rows.X, rows.y, rows.patients, keep=settings.keep, allow_separation=not settings.search
    )
    cautions += follow_up_cautions(settings)
    combinations = None
    if settings.search:
        events = len(set(rows.patients[rows.y > 0])) if settings.time else rarer_class_count(rows.y, rows.patients)
        combinations = all_combinations(len(rows.predictors), settings.search_size(events, most=3))
    if settings.time:
        return study_cox(table, settings, combinations=combinations, leaks=cautions, jobs=jobs, progress=bar)
    study = study_logistic(
        rows.predictors,
        rows.X,
        rows.y,
        rows.patients,
        settings,
        endpoint=table.endpoint,
        features=table.features,
        combinations=combinations,
        leaks=cautions,
        jobs=jobs,
        progress=bar,
    )
    if study.separated:
        raise InputError(
            "The predictors separate the two outcomes completely or nearly so, and under separation maximum "
            "likelihood has no solution. Leave out --as-published to use Firth's penalty."
        )
    return study


def _write_predictions(path: Path, study: LogisticStudy | CoxStudy, table: NomogramTable) -> None:
    rows = table.rows
    columns: dict[str, Any] = {"row": rows.row_numbers, "outcome": rows.y}
    title = "probability_as_published" if study.settings.as_published else "held_out_probability"
    if isinstance(study, CoxStudy):
        columns.update({"time": study.time, title: study.scored.mean_risks(len(rows.y))})
    else:
        columns[title] = study.scored.mean_scores(len(rows.y))
    write_columns(path, columns)


def _add_marked(result: Result, model: ModelFile, equation: Equation, patient: Sequence[float]) -> None:
    probability = float(equation.probability([patient])[0])
    names = [predictor.name for predictor in equation.predictors]
    beyond = model.outside_ranges(dict(zip(names, patient, strict=True)))
    result.figures.update(marked_probability=probability, marked_outside_ranges=beyond)
    result.summary += [f"The marked patient's probability is {probability:.3f}.", *beyond]


def _marked_row(
    words: tuple[str, ...], offered: OfferedPredictors, patients: np.ndarray, equation: Equation
) -> list[float]:
    """The equation's predictors, for the patient that `--mark` names or describes."""
    predictors = offered.predictors
    names = [predictor.name for predictor in predictors]
    if len(words) == 1 and "=" not in words[0]:
        rows = offered.X[patients == text_key(words[0])]
        if len(rows) != 1:
            raise InputError(
                f"The patient to mark has {len(rows)} usable rows, not one. Give --mark COL=VALUE instead."
            )
        return [rows[0, names.index(predictor.name)] for predictor in equation.predictors]
    values: dict[str, Any] = {}
    for word in words:
        found = [p for p in predictors if word.startswith(f"{p.name}=")]
        if not found:
            raise InputError(f"--mark has {word!r}. Write COL=VALUE, with one of {', '.join(names)}.")
        text = word.removeprefix(f"{found[0].name}=")
        values[found[0].name] = text if found[0].levels else parse_number(text)
    return equation.row(values, "The patient to mark")
