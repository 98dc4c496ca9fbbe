"""From the cases of a cohort to the exams that a method takes.

The process that hands out the cases reads no image, so it does not wait for the imaging libraries.
"""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from prostatecad.cohort.case import Case
from prostatecad.job import Job
from prostatecad.learning.model_file import ModelFile, load_model
from prostatecad.method import Method
from prostatecad.results import Result
from prostatecad.settings import Settings
from prostatecad.tables.sheet import Sheet

if TYPE_CHECKING:
    from prostatecad.exam.model import Exam

IMAGE_DIGESTS = "image_digests"
_RECOGNISED_ROLES = ("t2", "adc", "dwi", "hbv", "ktrans", "pet", "dce")


def with_clinical_values(method: Method, cases: Sequence[Case], sheet: Sheet, model: ModelFile | None) -> list[Case]:
    """The cases, whose `values` hold only what the method reads, in Python's spelling."""
    if method.clinical_values is None:
        return [dataclasses.replace(case, values={}) for case in cases]
    rows = method.clinical_values(sheet, model)
    return [dataclasses.replace(case, values=values) for case, values in zip(cases, rows, strict=True)]


def with_exam_notes(result: Result, exam: "Exam") -> Result:
    """The result, with what was assumed, put right or doubted when its exam was read."""
    from prostatecad.exam.automatic import mask_figures
    from prostatecad.learning.recognition import image_digest

    figures = dict(result.figures)
    for key, value in mask_figures(exam).items():
        figures.setdefault(key, value)  # a job that segments the exam itself has said so already
    if exam.adc_factor is not None:
        figures["adc_factor"] = exam.adc_factor
    if exam.title:  # a cohort's case, which a model may be trained or tested on
        present = [role for role in _RECOGNISED_ROLES if exam.has(role)]
        figures[IMAGE_DIGESTS] = {role: image_digest(exam.require(role).array) for role in present}
    assumed = list(dict.fromkeys([*exam.assumed, *result.assumed]))
    cautions = list(dict.fromkeys([*exam.cautions, *result.cautions]))
    return dataclasses.replace(result, figures=figures, assumed=assumed, cautions=cautions)


def measure_case(
    case: Case, settings: Settings, job: Job, *, measure: Callable[..., Result], any_region: bool = False
) -> Result:
    from prostatecad.cohort.images import read_case

    exam = read_case(case, any_region=any_region)
    return with_exam_notes(measure(exam, settings, job), exam)


def predict_case(case: Case, settings: Settings, job: Job, *, predict: Callable[..., Result], model: Path) -> Result:
    from prostatecad.cohort.images import read_case

    exam = read_case(case)
    return with_exam_notes(predict(exam, load_model(model), settings, job), exam)
