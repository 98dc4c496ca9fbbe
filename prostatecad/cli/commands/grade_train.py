import dataclasses
from collections import Counter
from typing import TYPE_CHECKING, Any

from prostatecad.cohort.settings import BatchInputs
from prostatecad.errors import InputError
from prostatecad.grade.settings import CHANNEL_TITLES, CaseSettings, TrainSettings
from prostatecad.job import Command, Job
from prostatecad.progress import span

if TYPE_CHECKING:
    from prostatecad.cohort.case import Case
    from prostatecad.cohort.runner import Outcome


def run(inputs: BatchInputs, settings: TrainSettings, job: Job) -> dict[str, Any]:
    from prostatecad.cli.grade_cases import train_case
    from prostatecad.cli.grade_roles import needs_of, refuse_unused, roles_of
    from prostatecad.cohort.manifest import read_cohort
    from prostatecad.cohort.outcomes import batch_result, exclusions
    from prostatecad.cohort.runner import run_cases
    from prostatecad.grade.accuracy import Accuracy
    from prostatecad.grade.output import model_of, result_of
    from prostatecad.grade.regions import Label
    from prostatecad.grade.study import run_study
    from prostatecad.grade.training_exam import TrainingExam
    from prostatecad.learning.grades import ENDPOINTS
    from prostatecad.learning.model_file import MODEL_FILE
    from prostatecad.report.grade_study import write_report

    cohort = read_cohort(inputs.cohort)
    settings, assumed = _with_channels([case for case in cohort.cases if case.has("gland")], settings)
    refuse_unused(cohort.cases, settings)
    used = (*settings.channels, *["zones"] * settings.zoned)
    outcomes = run_cases(
        train_case,
        cohort.cases,
        settings.part(CaseSettings),
        job.destination / "cases",
        inputs,
        needs=needs_of(used),
        roles=(*roles_of(used), "lesion"),
        progress=span(job.progress, 0.0, 0.45),
    )
    batch, excluded = batch_result(outcomes), exclusions(outcomes) | _unfit(outcomes)
    ready = [outcome for outcome in outcomes if outcome.case.title not in excluded]
    exams = [TrainingExam.load(o.folder, o.case.title, o.case.group, ENDPOINTS[settings.endpoint]) for o in ready]
    try:
        if not exams:
            raise InputError("No exam can be trained on.")
        study = run_study(exams, settings, span(job.progress, 0.45, 0.92))
    except InputError as error:
        first = next(iter(batch["failed"] or excluded), None)
        why = f" {len(excluded)} exams were left out, such as {first}: {excluded[first]}" if first else ""
        raise InputError(f"{error}{why}") from None

    job.progress(0.92, "Writing the report")
    sets = {name: Accuracy(tested, settings.specificity) for name, tested in study.tested.items()}
    model = model_of(study, next(iter(sets.values())), settings, synthetic=cohort.synthetic)
    model.save(job.folder / MODEL_FILE)
    if ungraded := [exam.name for exam in exams if Label.UNGRADED in exam.lesion_labels]:
        assumed.append(
            f"A lesion of {', '.join(ungraded)} has no grade, or one that is ambiguous for {model.endpoint}. "
            "It is cancer for stage one, and is left out of stage two."
        )
    assumed += [*cohort.assumed, *dict.fromkeys(fact for outcome in ready for fact in outcome.result["assumed"])]
    result: dict[str, Any] = result_of(study, sets, model)
    result |= {"excluded": excluded, "failed": batch["failed"], "assumed": assumed}
    write_report(study, sets, model, result, settings, job)
    if excluded:
        result["summary"].append(f"{len(excluded)} of {len(outcomes)} exams were left out; the report says why.")
    result["summary"] += [f"{name} failed: {reason}" for name, reason in batch["failed"].items()][:10]
    return result | {"settings": dataclasses.asdict(settings)}


def _with_channels(cases: list["Case"], settings: TrainSettings) -> tuple[TrainSettings, list[str]]:
    """The settings with the channels and zones that this cohort has, and what that leaves unused."""
    from prostatecad.cli.grade_roles import USUAL_SHARE, usual_channels

    wanted = settings.channels or usual_channels(cases)
    changes: dict[str, Any] = {"channels": tuple(name for name in CHANNEL_TITLES if name in wanted)}
    titles = ", ".join(CHANNEL_TITLES[name] for name in changes["channels"])
    assumed = [] if settings.channels else [f"The channels are those that most exams have: {titles}."]
    if settings.zoned and (zoned := sum(case.has("zones") for case in cases)) < max(USUAL_SHARE * len(cases), 1):
        changes["zones"] = False
        assumed.append(f"Zones are not used, since {zoned} of {len(cases)} exams have a zones mask.")
    return dataclasses.replace(settings, **changes), assumed


def _unfit(outcomes: list["Outcome"]) -> dict[str, str]:
    """The cases that ran but cannot be used: for their pathology, or for maps in other units than most."""
    reasons = {o.case.title: o.result["excluded"] for o in outcomes if "excluded" in o.result}
    units = {o.case.title: tuple(o.result["units"].items()) for o in outcomes if "units" in o.result}
    for usual, _ in Counter(units.values()).most_common(1):
        for title, own in units.items():
            for name, unit in sorted(set(own) - set(usual))[:1]:
                reasons[title] = f"Its {CHANNEL_TITLES[name]} is in {unit}, and most exams' in {dict(usual)[name]}."
    return reasons


COMMAND = Command(
    "grade train", "Train and validate two-stage detection and grading on a cohort.", BatchInputs, TrainSettings, run
)
