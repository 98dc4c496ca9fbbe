"""The demo: the commands that a researcher would type, on synthetic patients, and one page about what they gave."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prostatecad.drivers.commands import train_command
from prostatecad.errors import InputError
from prostatecad.job import Command, Job, execute
from prostatecad.phantom.cohort import synthetic_exam
from prostatecad.phantom.command import COMMAND as SYNTHESIZE
from prostatecad.phantom.dicom import write_series
from prostatecad.phantom.settings import SyntheticSettings
from prostatecad.progress import span
from prostatecad.report.page import REPORT_FILE, Report
from prostatecad.results import Result
from prostatecad.settings import Settings, options_of
from prostatecad.workflows.evaluate_command import COMMAND as EVALUATE
from prostatecad.workflows.exam_report.command import COMMAND as EXAM
from prostatecad.workflows.methods import METHODS

_EXPORT, _STUDY, _SECOND_SITE = Path("export"), Path("study"), Path("second-site")
_ROC = "roc.png", "Held-out ROC curve, with its 95% band."


@dataclass(frozen=True, eq=False)
class _Step:
    command: Command
    options: dict[str, Any]  # paths are relative to the demo's folder
    output: Path
    seconds: float  # roughly, for the progress bar
    pictures: tuple[tuple[str, str], ...] = ()  # a file of its output, and the caption
    headline: str = ""  # what its AUC is called

    def request(self, root: Path) -> tuple[Settings, Settings, Path]:
        """The inputs, settings and output folder for a demo in `root`."""
        options = {name: root / value if isinstance(value, Path) else value for name, value in self.options.items()}
        inputs = {name: value for name, value in options.items() if name in options_of(self.command.inputs)}
        settings = {name: value for name, value in options.items() if name not in inputs}
        return self.command.inputs(**inputs), self.command.settings(**settings), root / self.output

    @property
    def typed(self) -> str:
        return " ".join(["prostatecad", *self.command.words(*self.request(Path()))])


@dataclass(frozen=True)
class _Chapter:
    title: str
    text: str
    step: _Step
    preparation: _Step | None = None  # makes the patients


def _training(name: str, headline: str, seconds: float, *pictures: tuple[str, str], **options: Any) -> _Step:
    return _Step(train_command(METHODS[name]), {"cohort": _STUDY, **options}, Path(name), seconds, pictures, headline)


def _chapters(patients: int, psa: float) -> list[_Chapter]:
    study = {
        "patients": patients,
        "sequences": ("t2", "adc", "hbv", "dce", "pet"),
        "frames": 20,
        "frame_s": 10,
        "misalignment_mm": 0,
    }
    second_site = {"patients": patients, "sequences": ("t2", "adc", "pet"), "seed": 1, "noise": 1.5}
    exam_pictures = (
        ("lesion_1.png", "The first place to look, outlined on each image."),
        ("sectors.svg", "The places to look, by sector."),
    )
    return [
        _Chapter(
            "One exam, one page",
            "The export holds the DICOM series of one synthetic patient. Nothing is drawn, and nothing is trained.",
            _Step(EXAM, {"folder": _EXPORT, "psa": psa}, Path("exam"), 6, exam_pictures),
        ),
        _Chapter(
            "A study: the SCR nomogram",
            "Each patient has MRI, PET, masks and graded lesions, and lay still. Every model is shown beside its "
            "rivals: the plain markers that a reader would try first. Here a tumour's figures predict significant "
            "cancer.",
            _training("scr", "SCR: patient", 8, _ROC, channels=("t2", "adc", "dwi"), repeats=5, register=False),
            _Step(SYNTHESIZE, study, _STUDY, 4),
        ),
        _Chapter(
            "DCE classifier",
            "Principal components of the enhancement curves, chosen by LASSO, feed a support vector machine.",
            _training("dce", "DCE: tile", 10, _ROC, other_sets=False, folds=3, repeats=1, register=False),
        ),
        _Chapter(
            "Two-stage grading",
            "One classifier finds cancer voxel by voxel, and a second grades the regions that it finds.",
            _training(
                "grade",
                "Two-stage: voxel",
                15,
                ("froc.png", "Lesions found, against false positives."),
                channels=("t2", "adc"),
                other_sets=False,
                sham=False,
                register=False,
                folds=3,
                repeats=1,
                synthetic_maps=5,
                voxels=300,
                pixel_mm=1.5,
                workers=1,  # on first use, each would compile the same kernels
            ),
        ),
        _Chapter(
            "PET/MRI risk",
            "Nine random forests score each lesion from its radiomic features, and then the patient's risk.",
            _training("risk", "PET/MRI: lesion", 12, _ROC, folds=100, sham=False),
        ),
        _Chapter(
            "A second site",
            "The PET/MRI model is frozen, and tested on other synthetic patients, whose images are noisier.",
            _Step(
                EVALUATE,
                {"cohort": _SECOND_SITE, "model": Path("risk/model.pcad")},
                Path("evaluation"),
                6,
                (("calibration.png", "Calibration at the second site."),),
                "PET/MRI at the second site: lesion",
            ),
            _Step(SYNTHESIZE, second_site, _SECOND_SITE, 2),
        ),
    ]


def run_demo(patients: int, settings: Settings, job: Job) -> Result:
    job.progress(0.0, "Writing a synthetic export")
    chapters = _chapters(patients, psa=_write_export(job.folder / _EXPORT))
    steps = [step for chapter in chapters for step in (chapter.preparation, chapter.step) if step]
    total, done = sum(step.seconds for step in steps), 0.0
    results: dict[_Step, Result] = {}
    for step in steps:
        results[step] = _run(step, job, done / total, (done + step.seconds) / total)
        done += step.seconds
    for cohort in (_STUDY, _SECOND_SITE):  # they are large, and the commands on the page make them again
        shutil.rmtree(job.folder / cohort)

    _write_page(chapters, results, settings, job)
    scored = {step: results[step] for step in steps if step.headline}
    models = {step.output.name: {"auc": found["auc"], "auc_ci": found["auc_ci"]} for step, found in scored.items()}
    evaluation = models.pop("evaluation")
    return Result(
        figures={"synthetic": True, "models": models, "evaluation": evaluation},
        summary=[
            *(f"{step.headline} AUC {_auc(found)}{_beside_best_rival(found)}" for step, found in scored.items()),
            f"The data are synthetic, and say nothing about patients. Open {job.destination / REPORT_FILE}",
        ],
    )


def _write_export(folder: Path) -> float:
    """Write the first synthetic patient's MRI as a scanner would, with no mask. Returns his PSA."""
    exam = synthetic_exam(0, SyntheticSettings(sequences=("t2", "dwi", "dce"), size="full", frames=20, frame_s=8))
    for number, image in enumerate(exam.images.values(), 1):
        write_series(image, folder / f"series-{number}", exam.patient, number)
    return float(exam.clinical["psa"])


def _run(step: _Step, job: Job, start: float, stop: float) -> Result:
    inputs, settings, output = step.request(job.folder)
    part = span(job.progress, start, stop)

    def progress(fraction: float, text: str) -> None:
        part(fraction, f"{step.command.name}: {text}")

    result = execute(step.command, inputs, settings, output, progress=progress, figures=job.figures)
    if result.failed:
        raise InputError(f"`{step.typed}` failed. {' '.join(result.summary)}")
    shutil.rmtree(output / "cases", ignore_errors=True)  # only a rerun would use them
    return result


def _auc(result: Result) -> str:
    low, high = result["auc_ci"]
    return f"{result['auc']:.2f} ({low:.2f} to {high:.2f})"


def _beside_best_rival(result: Result) -> str:
    rivals = {name: rival["auc"] for name, rival in result["rivals"].items()}
    if not rivals:
        return ""
    best = max(rivals, key=lambda name: rivals[name])
    return f"; its best rival, {best}, has {rivals[best]:.2f}"


def _write_page(chapters: list[_Chapter], results: dict[_Step, Result], settings: Settings, job: Job) -> None:
    page = Report("ProstateCAD on synthetic patients", job.folder, synthetic=True)
    for chapter in chapters:
        step, result = chapter.step, results[chapter.step]
        page.section(chapter.title)
        page.text(chapter.text)
        if step.headline:
            page.text(f"{step.headline} AUC {_auc(result)}{_beside_best_rival(result)}.")
        if chapter.preparation:
            page.command(chapter.preparation.typed, results[chapter.preparation].summary)
        page.command(step.typed, result.summary)
        page.link(f"{step.output.name}/{REPORT_FILE}", "The full report")
        if job.figures:
            for file, caption in step.pictures:
                picture = job.folder / step.output / file
                vector = picture.with_suffix(".svg")
                page.image(vector if vector.exists() else picture, caption)
    page.write(
        settings,
        methods="Every AUC is held out by patient, with a 95% interval. To finish in about a minute, the commands use "
        "fewer images, folds and comparisons than they do by default. They can be run again, in this order, from this "
        "report's folder.",
    )
