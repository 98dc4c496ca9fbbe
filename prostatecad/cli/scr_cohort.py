"""From a cohort to the table on which an SCR nomogram is trained."""

import collections
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from prostatecad.cli.methods import scr
from prostatecad.cohort.case import Case
from prostatecad.cohort.images import read_lesions
from prostatecad.cohort.manifest import Cohort
from prostatecad.cohort.model_table import ModelTable, model_table
from prostatecad.cohort.outcomes import exclusions
from prostatecad.cohort.patient_grade import case_grade
from prostatecad.cohort.runner import Outcome, run_cases
from prostatecad.cohort.settings import BatchInputs
from prostatecad.errors import InputError
from prostatecad.job import Job
from prostatecad.learning.equation import Predictor
from prostatecad.learning.grades import ENDPOINTS, parse_grade
from prostatecad.learning.labels import check_classes
from prostatecad.progress import span
from prostatecad.scr.combinations import USUAL_SHARE, usable_figures
from prostatecad.scr.model_settings import PAPER_FIGURES, ScrTrainSettings
from prostatecad.scr.settings import CHANNEL_TITLES, ScrSettings
from prostatecad.settings import Settings


@dataclass(frozen=True)
class TrainingTable:
    cases: list[Case]
    predictors: list[Predictor]  # the figures, then the clinical columns
    figures: int
    X: np.ndarray
    y: np.ndarray
    analysis: ScrSettings
    signature: str
    excluded: dict[str, str]
    failed: dict[str, str]
    assumed: list[str]


def survey(case: Case, settings: Settings, job: Job, rule: Literal["highest", "weighted"]) -> dict[str, Any]:
    """What has to be known of every case before any is analysed."""
    lesions = read_lesions(case) if case.has("lesion") else []
    grade = case_grade(case, lesions, rule)
    return {"grade": str(grade or ""), "drawn": bool(lesions), "channels": scr.channels_of(case)}


def training_table(cohort: Cohort, inputs: BatchInputs, settings: ScrTrainSettings, job: Job) -> TrainingTable:
    """Every exam is measured in the same way, so that how it was measured cannot give away its outcome."""
    endpoint, assumed = ENDPOINTS[settings.endpoint], list[str]()
    clinical = _clinical(cohort, settings, [True] * len(cohort.cases))
    rule = settings.patient_grade or ("weighted" if settings.as_published else "highest")
    surveyed = run_cases(
        survey,
        cohort.cases,
        Settings(),
        job.destination / "survey",
        inputs,
        needs=(*scr.METHOD.needs, "grade"),
        roles=scr.METHOD.roles,
        arguments={"rule": rule},
        progress=span(job.progress, 0, 0.1),
    )
    excluded, labels = exclusions(surveyed), {}
    for one, number in zip(surveyed, cohort.sheet.row_numbers, strict=True):
        if one.status != "done":
            continue
        if (grade := parse_grade(one.result["grade"])) is None:
            excluded[one.case.title] = "lacks grade"
        elif clinical and number in clinical.dropped:
            excluded[one.case.title] = f"has {clinical.dropped[number]}"
        else:
            try:
                labels[one.case.name] = endpoint.label(grade)
            except InputError as error:
                raise InputError(f"{one.case.title}: {error}") from None

    def remaining(outcomes: list[Outcome]) -> list[Outcome]:
        left = [one for one in outcomes if one.case.title not in excluded]
        try:
            groups = np.array([one.case.group for one in left])
            check_classes(np.array([labels[one.case.name] for one in left], int), groups, endpoint=endpoint.description)
        except InputError as error:
            commonest = collections.Counter(excluded.values()).most_common(1)
            why = [
                f" {len(excluded)} exams were left out; of those, {count}: {why.rstrip('.')}."
                for why, count in commonest
            ]
            raise InputError(f"{error}{''.join(why)}") from None
        return left

    candidates = remaining(surveyed)
    channels, signature = _procedure(candidates, settings, excluded, assumed)
    analysis = settings.analysis(channels)
    measured = run_cases(
        scr.work,
        [
            one.case.only(set(scr.METHOD.roles) - ({"lesion"} if signature == "automatic" else set()))
            for one in remaining(candidates)
        ],
        analysis,
        job.destination / "cases",
        inputs,
        progress=span(job.progress, 0.1, 0.7),
    )
    excluded |= exclusions(measured)
    failed = {one.case.title: one.reason for one in (*surveyed, *measured) if one.status == "failed"}
    measured = remaining(measured)
    wanted = settings.predictors or PAPER_FIGURES
    names, reasons = usable_figures({name: np.array([one.result[name] for one in measured], float) for name in wanted})
    if not names or (reasons and settings.predictors):
        raise InputError(f"{reasons[0]} Choose other --predictors.")
    for one in measured:
        if undefined := [name for name in names if one.result[name] is None]:
            excluded[one.case.title] = f"has no {undefined[0]}: {one.result['undefined'][undefined[0]]}"
    measured = remaining(measured)
    predictors = [Predictor(name, log=name in settings.log, unit="ml" * name.endswith("_ml")) for name in names]
    X = np.array([[one.result[name] for name in names] for one in measured], float)
    used = {one.case.name for one in measured}
    if clinical := _clinical(cohort, settings, [case.name in used or None for case in cohort.cases]):
        predictors, X = predictors + clinical.predictors, np.hstack([X, clinical.X])
    y = np.array([labels[one.case.name] for one in measured], int)
    cases = [one.case for one in measured]
    return TrainingTable(cases, predictors, len(names), X, y, analysis, signature, excluded, failed, assumed + reasons)


def _clinical(cohort: Cohort, settings: ScrTrainSettings, wanted: list[Any]) -> ModelTable | None:
    """The clinical columns of the rows for which `wanted` is not None."""
    if not settings.clinical:
        return None
    log = [name for name in settings.log if name in settings.clinical]
    return model_table(cohort.sheet, wanted, settings.clinical, log=log, patient_column=cohort.id_column)


def _procedure(
    candidates: list[Outcome], settings: ScrTrainSettings, excluded: dict[str, str], assumed: list[str]
) -> tuple[tuple[str, ...], str]:
    """The channels and the signature's source for all. Exams that cannot follow are added to `excluded`."""
    usual = USUAL_SHARE * len(candidates)
    counts = collections.Counter(name for one in candidates for name in one.result["channels"])
    channels = tuple(
        name for name in CHANNEL_TITLES if (name in settings.channels if settings.channels else counts[name] >= usual)
    )
    if not channels:
        raise InputError("No channel is common to four in five exams. Name those to use with --channels.")
    if rare := [name for name in counts if name not in channels and not settings.channels]:
        assumed.append(f"Too few exams have {', '.join(rare)} for the model to use it; --channels overrides this.")
    drawn = sum(one.result["drawn"] for one in candidates)
    signature = settings.signature or ("lesion" if drawn >= usual else "automatic")
    if signature == "automatic" and drawn and not settings.signature:
        assumed.append(
            f"Only {drawn} of {len(candidates)} exams have a drawn lesion, so all use an automatic candidate."
        )
    for one in candidates:
        if absent := [CHANNEL_TITLES[name] for name in channels if name not in one.result["channels"]]:
            excluded[one.case.title] = f"lacks {', '.join(absent)}"
        elif signature == "lesion" and not one.result["drawn"]:
            excluded[one.case.title] = "lacks a drawn lesion"
    return channels, signature
