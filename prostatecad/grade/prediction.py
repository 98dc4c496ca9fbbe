"""`grade predict`: a probability map, graded candidates and targets for one exam."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from prostatecad.exam.model import Exam
from prostatecad.grade.assembly import grading_stack
from prostatecad.grade.description import cautions_of, exam_settings, no_call_cautions
from prostatecad.grade.model import TwoStage
from prostatecad.grade.settings import HIGH_GRADE, PredictSettings
from prostatecad.grade.stack import Status
from prostatecad.imaging.io.files import write_volume
from prostatecad.imaging.targets import POINT_COLUMNS, STATUS_FILE, side_in_words
from prostatecad.job import Job
from prostatecad.learning.chance import NO_CALL
from prostatecad.learning.model_file import ModelFile
from prostatecad.results import Result


def predict_exam(exam: Exam, file: ModelFile, settings: PredictSettings, job: Job) -> Result:
    trained, preparation = TwoStage.from_file(file), exam_settings(file, settings)
    job.progress(0.1, "Aligning the images")
    stack = grading_stack(exam, preparation, file.channels)
    file.require(stack.units | {"zones": ""}, "The exam")
    job.progress(0.5, "Scoring the gland")
    scored = trained.predict(stack, preparation, settings.threshold)
    detects = file.makes_calls("detection")
    grades = detects and file.makes_calls("grading")
    found, status = scored, stack.status
    if not detects:
        found = scored.without_candidates()
        status[stack.scored | stack.rim] = Status.NO_CALL
    described = found.described(trained.regions.threshold if trained.regions else 1, makes_calls=grades)
    targets = [{**row, **more} for row, more in zip(found.candidates.rows, described, strict=True)]

    job.progress(0.8, "Writing the maps")
    found.candidates.write(job.folder, described)
    write_volume(stack.volume(found.painted(found.peak)), job.folder / "detection.nii.gz")
    write_volume(stack.volume(status), job.folder / STATUS_FILE)
    for name in stack.channels:
        write_volume(stack[name], job.folder / f"channel_{name}.nii.gz")
    if job.figures:
        from prostatecad.grade.pictures import findings_figure  # matplotlib is slow to import
        from prostatecad.report.style import save_figure

        calls, note = [target["grade"] for target in targets], " ".join(cautions_of(file))
        draw = partial(findings_figure, stack, found, calls, note, painted=detects)
        save_figure(draw, job.folder / "overview", svg=False)

    first = targets[0] if targets else {}
    figures: dict[str, Any] = {
        "max_probability": float(np.nanmax(found.candidates.probability.array)),
        "high_grade_score": float(scored.composite.max(initial=0)) if trained.regions else None,
        # A count of 0 would itself be a call.
        "candidates": len(targets) if detects else None,
        "high_grade_candidates": sum(target["grade"] == HIGH_GRADE for target in targets) if grades else None,
        "first_grade": first.get("grade") if detects else NO_CALL,
        **{column: first.get(column) for column in ("side", "volume_ml", *POINT_COLUMNS)},
        "threshold": settings.threshold or trained.voxels.threshold,
        "endpoint": file.endpoint,
        "targets": targets,
        "codes": {"status": {code.value: code.name.lower() for code in Status}},
        "gland_scored": stack.scored_share,
        "alignment": stack.alignment,
    }
    summary = [f"The highest probability of cancer is {figures['max_probability']:.2f}."]
    if detects:
        summary.append(_describe_candidates(targets))
    cautions = no_call_cautions(file)
    if stack.is_partly_scored:
        cautions.append(
            f"{1 - stack.scored_share:.0%} of the gland was not scored, since a channel has no value there. "
            "A cancer in that part cannot be found."
        )
    return Result(
        figures=figures,
        units=stack.units,
        summary=summary,
        assumed=list(stack.assumed),
        cautions=cautions,
    )


def _describe_candidates(targets: Sequence[dict[str, Any]]) -> str:
    if not targets:
        return "There is no candidate."
    first = targets[0]
    return (
        f"Candidates: {len(targets)}. The first lies {side_in_words(first['side'])}, and has "
        f"{first['volume_ml']:.2f} ml; its grade: {first['grade']}."
    )
