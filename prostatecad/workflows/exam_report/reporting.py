"""The job behind `prostatecad exam`: measure the gland and its lesions, and write the tables, masks and page."""

import dataclasses
import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from prostatecad.cohort.needs import lacking
from prostatecad.drivers.cases import with_exam_notes
from prostatecad.drivers.prediction import typed_values
from prostatecad.errors import InputError
from prostatecad.exam.channels import ZONES
from prostatecad.exam.checks import checked_with_masks
from prostatecad.exam.diameters import gland_diameters
from prostatecad.exam.inputs import roles_in
from prostatecad.exam.lesions import Lesion
from prostatecad.exam.model import Exam
from prostatecad.exam.protocol import protocol_of
from prostatecad.exam.reading import read_exam
from prostatecad.imaging.io.files import write_volume
from prostatecad.imaging.masks import MIN_OVERLAP, overlap, place_mask, volume_ml
from prostatecad.imaging.targets import POINT_COLUMNS, TARGETS_FILE
from prostatecad.imaging.volume import Volume
from prostatecad.job import Job
from prostatecad.progress import span
from prostatecad.results import Result
from prostatecad.settings import options_of
from prostatecad.tables.write import write_csv
from prostatecad.workflows.exam_report.clinical import clinical_figures
from prostatecad.workflows.exam_report.columns import COLUMNS, lesion_rows
from prostatecad.workflows.exam_report.command import METHOD, DceFacts, ExamReportInputs, ExamReportSettings
from prostatecad.workflows.exam_report.diagram import sector_diagram
from prostatecad.workflows.exam_report.lesions import candidates_of, grow_lesion, measure_lesion
from prostatecad.workflows.exam_report.maps import ExamMaps, write_maps
from prostatecad.workflows.exam_report.models import findings_of, open_models
from prostatecad.workflows.exam_report.preparation import prepare
from prostatecad.workflows.exam_report.summary import lesion_cautions, summary_of

MAX_LESIONS = 100


@dataclass(frozen=True, eq=False)
class _Measured:
    mask: Volume
    row: dict[str, Any]


def report_files(inputs: ExamReportInputs, settings: ExamReportSettings, job: Job) -> Result:
    roles = roles_in(inputs)
    models = open_models(inputs.model)
    wanted = {*METHOD.roles}
    for model in models:
        assert model.method.predicting is not None
        wanted.update(model.method.predicting.roles or model.method.roles)
    if unused := [role for role in roles if role not in wanted]:
        raise InputError(f"{options_of(ExamReportInputs)[unused[0]].flag} is of no use to this page. Leave it out.")
    if not settings.use_drawn:
        inputs.refuse_changed("lesion", because="with --no-use-drawn")
        wanted.remove("lesion")
    job.progress(0.0, "Reading the exam")
    exam = read_exam(inputs.folder, values=typed_values(inputs.values), only=wanted, automatic=(), **roles)
    return report_exam(
        exam,
        settings,
        job,
        psa=inputs.psa,
        stage=inputs.stage,
        grade=inputs.grade,
        pi_rads=inputs.pi_rads,
        label=inputs.label,
        model=inputs.model,
    )


def report_case(exam: Exam, settings: ExamReportSettings, job: Job) -> Result:
    """For a cohort, where a case's folder is named after its study ID."""
    if settings.seed:
        raise InputError("A seed is a point in one exam, so it cannot be set for a cohort.")
    return report_exam(exam, settings, job, label=job.destination.name, with_first_candidate=True)


def report_exam(
    exam: Exam,
    settings: ExamReportSettings,
    job: Job,
    *,
    psa: float | None = None,
    stage: str | None = None,
    grade: str | None = None,
    pi_rads: Sequence[str] = (),
    label: str | None = None,
    model: Sequence[Path] = (),
    values: Sequence[str] = (),
    with_first_candidate: bool = False,
) -> Result:
    """The keywords are those of `ExamReportInputs`. `with_first_candidate` measures it even beside drawn lesions."""
    models, scores = open_models(model), _scores_by_name(pi_rads)
    stated = {
        name: str(value) for name, value in (("psa", psa), ("stage", stage), ("grade", grade)) if value is not None
    }
    exam = exam.replaced(values={**exam.values, **typed_values(values), **stated})
    if missing := lacking(exam, METHOD.needs):
        raise InputError(f"The exam {missing}. Give its axial T2 with --t2.")
    if not exam.dce and not models:
        settings.refuse_changed(*options_of(DceFacts), because="to an exam with no DCE series")
    if not settings.use_drawn:
        exam = exam.without("lesion")

    job.progress(0.25, "Segmenting the gland")
    with_masks = checked_with_masks(exam, ("gland", "zones"))
    # A model sees a drawn gland without our zones, as its own `predict` would.
    for_models = exam if exam.gland else with_masks
    exam, maps = prepare(with_masks.only(METHOD.roles), settings, span(job.progress, 0.4, 0.65))
    gland = _gland_figures(maps)
    clinical, assumed = clinical_figures(exam.values, gland["gland_volume_ml"])

    job.progress(0.65, "Measuring the lesions")
    source, lesions = _lesions(exam, maps, settings, scores)
    rows = [lesion.row for lesion in lesions]
    result = Result(
        figures={
            "label": label,
            **gland,
            **clinical,
            "lesion_source": source,
            "lesion_count": len(rows) if source != "candidates" else None,
            "lesions": rows,
            **_acquisition_figures(exam, maps),
            "maps": write_maps(maps, exam.automatic, job.folder),
        },
        assumed=assumed,
    )
    if with_first_candidate:
        first = lesions[:1]
        if source != "candidates":
            _, first = _lesions(exam.without("lesion"), maps, settings, {}, most_candidates=1)
        result.figures["first_candidate"] = [one.row for one in first]
    for row in rows:
        if row["mask_moved_mm"]:
            moved = f"{row['mask_moved_mm']:.1f} mm"
            result.assumed.append(
                f"{row['lesion']} fits the diffusion images as acquired, so it moved {moved} with them."
            )
    result.units = _units(result.figures)
    result.cautions = lesion_cautions(result.figures, maps.cube.coverage)

    if clicked := [Lesion(one.row["lesion"], one.mask) for one in lesions if one.row["source"] == "clicked"]:
        for_models = for_models.replaced(lesions=(*(for_models.lesions or ()), *clicked))
    models_job = dataclasses.replace(job, progress=span(job.progress, 0.7, 0.85))
    result.figures["models"] = findings_of(models, for_models, maps.sectors, settings, models_job)
    result.failed = {f"model {n}": one["error"] for n, one in enumerate(result["models"], 1) if one["error"]}
    result.summary = summary_of(result.figures)
    result = with_exam_notes(result, exam)

    job.progress(0.85, "Writing the page")
    _write_lesions(result, [lesion.mask for lesion in lesions], exam, job.folder)
    (job.folder / "sectors.svg").write_text(sector_diagram(rows), encoding="utf-8")
    if importlib.util.find_spec("jinja2"):  # a plain Slicer has none
        from prostatecad.workflows.exam_report.page import write_page

        write_page(result, exam, maps, [lesion.mask for lesion in lesions], job)
    return result


def _scores_by_name(words: Sequence[str]) -> dict[str, int]:
    scores = {}
    for word in words:
        name, _, score = (part.strip() for part in word.rpartition("="))
        if not name or score not in ("1", "2", "3", "4", "5"):
            raise InputError(f"--pi-rads has {word!r}. Write NAME=SCORE, with a score from 1 to 5.")
        scores[name] = int(score)
    return scores


def _gland_figures(maps: ExamMaps) -> dict[str, Any]:
    figures: dict[str, Any] = {"gland_volume_ml": volume_ml(maps.gland)}
    for name, code in ZONES.items():
        figures[f"{name}_volume_ml"] = maps.zones and volume_ml(maps.zones.with_array(maps.zones.array == code))
    diameters = gland_diameters(maps.gland, maps.cube.grid)
    return {**figures, **dataclasses.asdict(diameters), "ellipsoid_volume_ml": diameters.ellipsoid_volume_ml}


def _acquisition_figures(exam: Exam, maps: ExamMaps) -> dict[str, Any]:
    """Which series were used, how they were aligned, and how they compare with PI-RADS."""
    images = [role for role in METHOD.roles if exam.has(role) and role not in ("gland", "zones", "lesion")]
    if "early" in maps.images:
        images = [role for role in images if role not in ("ktrans", "kep")]
    else:
        images = [role for role in images if role not in ("dce", "t1_map", "vfa", "b1")]
    unused_diffusion = "dwi" if exam.high_b_source != exam.dwi else "hbv"
    protocol = protocol_of(exam)
    figures = {
        "series": {role: exam.series.get(role, "") for role in images if role != unused_diffusion},
        "channels": maps.cube.channels,
        "channel_set": " ".join(maps.cube.channels),
        "alignment": maps.cube.alignment,
        "protocol": [dataclasses.asdict(requirement) for requirement in protocol],
        "protocol_shortfalls": sum(requirement.meets is False for requirement in protocol) if protocol else None,
    }
    if "ktrans" in maps.images:
        figures["ktrans_unit"] = maps.images["ktrans"].unit or "as given"
    return figures


def _lesions(
    exam: Exam,
    maps: ExamMaps,
    settings: ExamReportSettings,
    scores: Mapping[str, int],
    *,
    most_candidates: int | None = None,
) -> tuple[str, list[_Measured]]:
    """Where the lesions come from, and each of them, best first: marked ones by the user's score and then by size."""
    if len(exam.lesions or ()) > MAX_LESIONS:
        raise InputError(f"The lesion mask has {len(exam.lesions or ())} lesions. The limit is {MAX_LESIONS}.")
    found: list[_Measured] = []

    def add(name: str, source: str, mask: Volume, **more: Any) -> None:
        if any(other.row["lesion"] == name for other in found):
            name = f"{name} ({len(found) + 1})"
        about = {"lesion": name, "rank": 0, "source": source, "pi_rads": scores.get(name)}
        found.append(_Measured(mask, about | measure_lesion(maps, mask) | more))

    for lesion in exam.lesions or ():
        add(lesion.name, "drawn", lesion.mask, lesion_grade=str(lesion.grade) if lesion.grade else None)
    for number, point in enumerate(np.reshape(settings.seed, (-1, 3)).tolist(), 1):
        add(f"Point {number}", "clicked", grow_lesion(maps, point))
    if found:
        source = "drawn"
        found.sort(key=lambda one: (-(one.row["pi_rads"] or 0), -one.row["volume_ml"]))
    elif exam.lesions is None:
        source = "candidates"
        # All are sought even if fewer are measured, since a PET can move a later one to the front.
        for number, candidate in enumerate(candidates_of(maps, settings.candidates)[:most_candidates], 1):
            add(f"Candidate {number}", "candidate", candidate.mask, position_lps_mm=list(candidate.position_lps_mm))
    else:
        source = "none"
    names = [one.row["lesion"] for one in found]
    if unknown := [name for name in scores if name not in names]:
        raise InputError(f"--pi-rads names {unknown[0]!r}. The lesions are: {', '.join(names) or 'none'}.")
    for rank, one in enumerate(found, 1):
        one.row["rank"] = rank
    return source, found


def _units(figures: Mapping[str, Any]) -> dict[str, str]:
    units = {key: key[-2:] for key in (*figures, "craniocaudal_mm", "mask_moved_mm") if key.endswith(("_ml", "_mm"))}
    units |= {column.key: column.unit for column in COLUMNS if column.unit}
    units |= {"psa": "ng/ml", "psa_density": "ng/ml per ml"}
    if "ktrans_unit" in figures:
        units["ktrans"] = figures["ktrans_unit"]
    return units


def _write_lesions(result: Result, masks: Sequence[Volume], exam: Exam, folder: Path) -> None:
    """The table, the targets, and the label map on the most anatomical image's grid."""
    image = exam.anatomy
    assert image is not None
    labels = np.zeros(image.grid.shape, np.uint8)
    for label, mask in enumerate(masks, 1):
        if overlap(mask, image) >= MIN_OVERLAP:  # a PET's lymph node may lie beyond the MRI
            labels[place_mask(mask, image, "lesion") & (labels == 0)] = label
    write_volume(Volume(labels, image.grid), folder / "lesions.nii.gz")
    write_csv(folder / "lesions.csv", lesion_rows(result), ["lesion"])
    targets = []
    for row in result["lesions"]:
        point = dict(zip(POINT_COLUMNS, row["position_lps_mm"], strict=True))
        targets.append({"lesion": row["lesion"], **point, "side": row["side"], "sector": row["sector"]})
    write_csv(folder / TARGETS_FILE, targets, ["lesion", *POINT_COLUMNS, "side", "sector"])
