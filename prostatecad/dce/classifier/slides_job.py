"""The job behind `dce slides`: tumour outlines from whole-mount slides, as masks on the T2 and DCE images."""

from pathlib import Path

from prostatecad.dce.classifier.gland import on_own_axes
from prostatecad.dce.classifier.settings import SlideInputs
from prostatecad.dce.classifier.slide_files import read_slides
from prostatecad.dce.classifier.slides import SlideTruth, map_slides, on_dce
from prostatecad.drivers.cases import with_exam_notes
from prostatecad.exam.inputs import roles_in
from prostatecad.exam.reading import read_exam
from prostatecad.imaging.io.files import write_volume
from prostatecad.imaging.io.read_masks import read_mask
from prostatecad.imaging.volume import Grid
from prostatecad.job import Job
from prostatecad.results import Result
from prostatecad.settings import Settings
from prostatecad.tables.write import write_csv


def register_slides(inputs: SlideInputs, settings: Settings, job: Job) -> Result:
    job.progress(0.0, "Reading the slides")
    slides = read_slides(inputs.slides)
    exam = read_exam(**roles_in(inputs))
    t2 = exam.require("t2")
    job.progress(0.2, "Registering the slides")
    mapped = map_slides(slides, t2, exam.require("gland"))
    _write_truth(mapped.truth, t2.grid, job.folder, "")
    rows = mapped.rows()
    write_csv(job.folder / "registration.csv", rows)

    dices = [row["dice_bspline"] for row in rows]
    counted = "1 slide" if len(rows) == 1 else f"{len(rows)} slides"
    inexact = any(grade.low != grade.high for grade in mapped.truth.tumours)
    result = Result(
        figures={"dice": sum(dices) / len(dices), "slides": rows, "t2_to_dce": None, "has_inexact_grades": inexact},
        summary=[f"Registered {counted} to the T2 image. The lowest Dice is {min(dices):.3f}."],
    )
    if inexact:
        result.assumed.append("A tumour without an exact grade has the lowest label that it could have.")
    if exam.dce is not None:
        job.progress(0.7, "Registering the T2 image to the DCE series")
        drawn = read_mask(inputs.dce_gland, "gland", exam.dce.grid) if inputs.dce_gland else None
        carried, step = on_dce(mapped, exam.dce, drawn)
        _write_truth(carried, exam.dce.grid, job.folder, "_dce")
        result.figures["t2_to_dce"] = step
        checked = "" if drawn else " That is no check of the step: give --dce-gland for one."
        result.summary.append(f"On the DCE series the Dice is {step['dice']:.3f}.{checked}")
    if job.figures:
        from prostatecad.dce.classifier.pictures import slides_figure  # a plain Slicer has no matplotlib
        from prostatecad.report.style import save_figure

        save_figure(lambda: slides_figure(mapped), job.folder / "overview", svg=False)
    return with_exam_notes(result, exam)


def _write_truth(truth: SlideTruth, grid: Grid, folder: Path, suffix: str) -> None:
    write_volume(on_own_axes(truth.labels(), grid), folder / f"lesion{suffix}.nii.gz")
    write_volume(on_own_axes(truth.tissue, grid), folder / f"examined{suffix}.nii.gz")
