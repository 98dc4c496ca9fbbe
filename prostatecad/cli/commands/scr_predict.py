import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prostatecad.cohort.settings import PredictInputs
from prostatecad.errors import InputError
from prostatecad.job import Command, Job
from prostatecad.scr.model_settings import FIGURES, ScrPredictSettings
from prostatecad.scr.settings import ScrSettings
from prostatecad.settings import option

if TYPE_CHECKING:
    from prostatecad.cohort.case import Case
    from prostatecad.cohort.manifest import Cohort
    from prostatecad.cohort.runner import Outcome
    from prostatecad.learning.equation import Predictor

_NO_LESION = "The model was trained on drawn lesions. This exam has none, so an automatic candidate was measured."


@dataclass(frozen=True, kw_only=True)
class ScrPredictInputs(PredictInputs):
    values: tuple[str, ...] = option(
        (), help="clinical predictors of a cohort of one exam, in place of its columns", metavar="COL=VALUE"
    )


def work(case: "Case", settings: ScrSettings, job: Job, model: Path) -> dict[str, Any]:
    from prostatecad.cli.methods import scr
    from prostatecad.learning.equation import Equation
    from prostatecad.learning.model_file import load_model

    trained = load_model(model, "scr")
    equation = Equation.from_model(trained)
    trained.require(dict.fromkeys(scr.channels_of(case), ""), "The exam")
    clinical = {p.name: p for p in equation.predictors if p.name in case.values}
    values: dict[str, Any] = {n: case.values[n] if p.levels else float(case.values[n]) for n, p in clinical.items()}
    result = scr.work(case, settings, job)
    values |= {p.name: result[p.name] for p in equation.predictors if p.name in FIGURES}
    row = equation.row(values, "The exam")
    cautions = trained.outside_ranges(values)
    if trained.preprocessing["signature"] == "lesion" and result["signature_source"] == "automatic":
        cautions.append(_NO_LESION)
    if job.figures:
        from prostatecad.report.figures import save_figure
        from prostatecad.report.nomogram import nomogram_figure

        endpoint = trained.endpoint + ", synthetic model" * trained.synthetic
        save_figure(lambda: nomogram_figure(equation, endpoint, row), job.folder / "nomogram")
    return {"probability": float(equation.probability([row])[0]), "predictors": values, "cautions": cautions, **result}


def run(inputs: ScrPredictInputs, settings: ScrPredictSettings, job: Job) -> dict[str, Any]:
    from prostatecad.cli.methods import scr
    from prostatecad.cohort.manifest import read_cohort
    from prostatecad.cohort.outcomes import batch_result, write_results
    from prostatecad.cohort.runner import run_cases
    from prostatecad.learning.equation import Equation
    from prostatecad.learning.model_file import load_model
    from prostatecad.report.contact_sheet import write_contact_sheet

    model = load_model(inputs.model, "scr")
    analysis = ScrSettings(**model.preprocessing["analysis"], **dataclasses.asdict(settings))
    cohort = read_cohort(inputs.cohort)
    clinical = [p for p in Equation.from_model(model).predictors if p.name not in FIGURES]
    drawn = model.preprocessing["signature"] == "lesion"
    outcomes = run_cases(
        work,
        _with_values(cohort, clinical, inputs.values),
        analysis,
        job.destination,
        inputs,
        needs=scr.needs_of(analysis.channels),
        roles=[role for role in scr.METHOD.roles if drawn or role != "lesion"],
        columns=[predictor.name for predictor in clinical],
        arguments={"model": inputs.model},
        figures=job.figures,
        progress=job.progress,
    )

    def row(outcome: "Outcome") -> dict[str, Any]:
        found = outcome.result
        return {
            "probability": found["probability"],
            "positive": "yes" if found["probability"] >= model.parameters["threshold"] else "no",
            "endpoint": model.endpoint,
            **found["predictors"],
            "signature_source": found["signature_source"],
            "cautions": " ".join(found["cautions"]),
            **({"synthetic_model": "yes"} if model.synthetic else {}),
        }

    result = batch_result(outcomes)
    write_results(job.folder, outcomes, row)
    write_contact_sheet(job.folder, f"Probability of {model.endpoint}", outcomes, "nomogram.png")
    if cautioned := sum(bool(outcome.result.get("cautions")) for outcome in outcomes):
        result["summary"].append(f"{cautioned} predictions come with a caution in results.csv.")
    result["summary"] += ["The model was trained on synthetic data: it says nothing about patients."] * model.synthetic
    return {
        **result,
        "endpoint": model.endpoint,
        "threshold": model.parameters["threshold"],
        "synthetic": model.synthetic,
    }


def _with_values(cohort: "Cohort", predictors: list["Predictor"], given: tuple[str, ...]) -> list["Case"]:
    """The cases with just the model's clinical predictors, read as in training. A blank is left out."""
    from prostatecad.cohort.model_table import read_predictor
    from prostatecad.cohort.sheet import Sheet

    sheet, names = cohort.sheet, [predictor.name for predictor in predictors]
    if given:
        typed = {name.strip(): text.strip() for name, _, text in (word.partition("=") for word in given)}
        if len(cohort.cases) > 1 or set(typed) != set(names):
            needed = f"COL=VALUE for each of {', '.join(names)}" if names else "a model with clinical predictors"
            raise InputError(f"--values needs a cohort of one exam, and {needed}.")
        sheet = Sheet(tuple(typed), [list(typed.values())], [1])
    columns = {p.name: read_predictor(sheet, p.name, categorical=bool(p.levels)) for p in predictors}
    return [
        dataclasses.replace(
            case, values={name: str(own[n]) for name, own in columns.items() if own[n] is not None and own[n] == own[n]}
        )
        for n, case in enumerate(cohort.cases)
    ]


COMMAND = Command(
    "scr predict",
    "Apply a trained SCR nomogram to every exam of a cohort.",
    ScrPredictInputs,
    ScrPredictSettings,
    run,
)
