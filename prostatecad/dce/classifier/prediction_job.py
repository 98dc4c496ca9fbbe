"""What `dce predict` writes for one exam."""

import numpy as np

from prostatecad.dce.classifier.description import is_calibrated, map_title
from prostatecad.dce.classifier.model import DceModel
from prostatecad.dce.classifier.prediction import MapStatus, Prediction, predict
from prostatecad.dce.classifier.settings import PredictSettings
from prostatecad.exam.model import Exam
from prostatecad.imaging.io.files import write_volume
from prostatecad.imaging.targets import POINT_COLUMNS, STATUS_FILE, side_in_words
from prostatecad.job import Job
from prostatecad.learning.chance import NO_CALL, NOT_ABOVE_CHANCE
from prostatecad.learning.model_file import ModelFile
from prostatecad.results import Result


def predict_exam(exam: Exam, file: ModelFile, settings: PredictSettings, job: Job) -> Result:
    found = predict(exam, DceModel.from_file(file), settings)
    found.candidates.write(job.folder, found.described)
    write_volume(found.status, job.folder / STATUS_FILE)
    if job.figures:
        from prostatecad.dce.classifier.pictures import probability_figure  # a plain Slicer has no matplotlib
        from prostatecad.report.style import save_figure

        series, title = exam.require("dce"), map_title(file)
        save_figure(lambda: probability_figure(found, series, title), job.folder / "overview", svg=False)
    values, rows, status = found.candidates.probability.array, found.candidates.rows, found.status.array
    counts = np.bincount(status.ravel(), minlength=len(MapStatus))
    figures = {
        "max_probability": float(np.nanmax(values)),
        "mean_probability": float(np.nanmean(values)),
        "calibrated": is_calibrated(file),
        # A count of 0 would itself be a call.
        "candidates": len(rows) if found.makes_calls else None,
        "candidate_volume_ml": sum(row["volume_ml"] for row in rows) if found.makes_calls else None,
        **{column: rows[0][column] if rows else None for column in POINT_COLUMNS},
        "side": rows[0]["side"] if rows else None,
        "threshold": found.threshold,
        "gland_scored": np.isfinite(values).sum() / np.count_nonzero(status != MapStatus.OUTSIDE_GLAND),
        "bolus_s": found.gland.bolus_s,
        "targets": [{**row, **more} for row, more in zip(rows, found.described, strict=True)],
        "status_counts": {code.name.lower(): counts[code] for code in MapStatus},
        "codes": {"status": {code.value: code.name.lower() for code in MapStatus}},
        "t2_alignment": found.gland.placement.alignment.record(),
    }
    return Result(figures=figures, summary=[_finding(found)], assumed=found.assumed, cautions=found.cautions)


def _finding(found: Prediction) -> str:
    rows = found.candidates.rows
    if not found.makes_calls:
        return f"{NO_CALL.capitalize()}: {NOT_ABOVE_CHANCE}."
    if not rows:
        return f"No candidate reaches {found.threshold:.2g}."
    counted = "1 candidate:" if len(rows) == 1 else f"{len(rows)} candidates. The first:"
    first = rows[0]
    where = side_in_words(first["side"])
    return f"{counted} {first['volume_ml']:.2f} ml {where}, with a peak of {first['peak_probability']:.2f}."
