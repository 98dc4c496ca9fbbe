"""Writing an exam's gland and zones on its T2's grid, with their volumes and the verdict on them."""

from prostatecad.drivers.cases import with_exam_notes
from prostatecad.exam.automatic import with_automatic_masks
from prostatecad.exam.channels import ZONES
from prostatecad.exam.model import Exam
from prostatecad.exam.reading import read_exam
from prostatecad.imaging.io.automatic_marks import write_gland_and_zones
from prostatecad.imaging.masks import dice, place_labels, place_mask, volume_ml
from prostatecad.job import Job
from prostatecad.results import Result
from prostatecad.workflows.segment_command import SegmentInputs, SegmentSettings


def segment_files(inputs: SegmentInputs, settings: SegmentSettings, job: Job) -> Result:
    job.progress(0.0, "Reading the T2")
    if inputs.gland is None:
        settings.refuse_changed("keep_drawn", because="without --gland")
    if _is_export(inputs):
        exam = read_exam(inputs.t2, only=["t2"], gland=inputs.gland, automatic=())
    else:
        exam = read_exam(t2=inputs.t2, gland=inputs.gland, automatic=())
    return segment_exam(exam, settings, job)


def _is_export(inputs: SegmentInputs) -> bool:
    """Whether the input is a folder in which a series stands out as the T2. Any other may hold one nameless series."""
    if not inputs.t2.is_dir():
        return False
    from prostatecad.exam.export import choose_series  # pydicom is slow to import

    return "t2" in choose_series(inputs.t2, ["t2"])


def segment_exam(given: Exam, settings: SegmentSettings, job: Job) -> Result:
    job.progress(0.3, "Segmenting the gland")
    t2 = given.require("t2")
    kept = ("t2", "gland", "zones") if settings.keep_drawn else ("t2",)
    exam = with_automatic_masks(given.only(kept), ("gland", "zones"))
    gland = t2.with_array(place_mask(exam.require("gland"), t2, "gland"), "")
    zones = t2.with_array(place_labels(exam.require("zones"), t2.grid), "")

    job.progress(0.8, "Writing the masks")
    write_gland_and_zones(gland, zones, exam.automatic, job.folder)
    if job.figures:
        from prostatecad.report.style import save_figure
        from prostatecad.workflows.segment_picture import zones_figure

        save_figure(lambda: zones_figure(t2, gland, zones), job.folder / "overview", svg=False)

    volumes = {"gland_volume_ml": volume_ml(exam.require("gland"))}
    for name, zone in ZONES.items():
        volumes[f"{name}_volume_ml"] = volume_ml(zones.with_array(zones.array == zone))
    result = Result(figures={**volumes, "t2_series": exam.series.get("t2")}, units=dict.fromkeys(volumes, "ml"))
    result.summary.append(
        f"Gland {volumes['gland_volume_ml']:.1f} ml: peripheral zone {volumes['peripheral_volume_ml']:.1f} ml, "
        f"transition zone {volumes['transition_volume_ml']:.1f} ml."
    )
    if not settings.keep_drawn and given.gland and "gland" not in given.automatic:
        result.figures["drawn_volume_ml"] = volume_ml(given.gland)
        result.figures["dice_with_drawn"] = dice(gland.array, place_mask(given.gland, t2, "gland"))
        result.summary.append(f"Dice with the drawn gland: {result['dice_with_drawn']:.3f}.")
    return with_exam_notes(result, exam)
