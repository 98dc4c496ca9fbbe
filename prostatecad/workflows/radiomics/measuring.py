"""The features of every planned image in every planned region of one exam."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from prostatecad.drivers.cases import with_exam_notes
from prostatecad.errors import Excluded, InputError
from prostatecad.exam.automatic import with_automatic_masks
from prostatecad.exam.channels import ZONES
from prostatecad.exam.lesions import Lesion
from prostatecad.exam.model import Exam
from prostatecad.imaging.masks import volume_ml
from prostatecad.imaging.roles import ROLES
from prostatecad.imaging.volume import Volume
from prostatecad.job import Job
from prostatecad.radiomics.outlines import perturbed_outlines
from prostatecad.radiomics.reading import standard_adc
from prostatecad.radiomics.region import RegionFeatures, region_features
from prostatecad.radiomics.settings import RegionSettings
from prostatecad.results import Result
from prostatecad.workflows.radiomics.settings import Plan

OUTLINES_FILE = "outlines.npz"
"""For the region at place N of `regions`, the array "N IMAGE" is (outlines, features), in the order of its features."""


@dataclass(frozen=True)
class Region:
    kind: str  # a word of the setting `regions`
    name: str
    mask: Volume
    lesion: Lesion | None = None


@dataclass(frozen=True)
class Image:
    """An image of the exam, with all that says how to measure it."""

    volume: Volume
    settings: RegionSettings
    reference: Volume | None

    def features(self, mask: Volume, *, refuse_flat: bool = True) -> RegionFeatures:
        return region_features(self.volume, mask, self.settings, reference=self.reference, refuse_flat=refuse_flat)


def measure_exam(exam: Exam, plan: Plan, job: Job) -> Result:
    """A region that cannot be measured on an image gets blanks and a caution. If none can be, the exam fails."""
    exam = _with_masks(exam, plan)
    result = Result(units={"lengths": "mm"})
    images = _images(exam, plan, result)
    regions = [region for kind in plan.regions for region in _regions(exam, kind)]
    if not regions:
        raise Excluded(f"has none of the regions {', '.join(plan.regions)}")

    records, refusals = [], []
    on_outlines: dict[str, Any] = {}
    for number, region in enumerate(regions):
        job.progress(number / len(regions), f"Measuring region {number + 1} of {len(regions)}")
        record = _described(region)
        outlines = _outlines(region, exam.title, plan) if plan.robustness else []
        for name, image in images.items():
            where = f"{ROLES[name]}, {region.name}"
            try:
                found = image.features(region.mask)
            except InputError as error:
                refusals.append(f"{where} was not measured. {error}")
                continue
            record["features"][name], record["voxels"][name] = dict(found), found.voxels
            if found.slight_notes:  # the same words for every exam, so that the cohort says it once
                result.assumed.append(f"A few voxels of the {ROLES[name]} have no value, and are left out.")
            result.cautions += [f"{where}: {note}" for note in found.notes if note not in found.slight_notes]
            if found.missing:
                reasons = "; ".join(dict.fromkeys(found.missing.values()))
                result.cautions.append(f"{where}: {len(found.missing)} features are blank, because {reasons}.")
            if outlines:
                on_outlines[f"{number} {name}"] = _on_outlines(image, outlines, found)
        records.append(record)
    if not any(record["features"] for record in records):
        raise InputError(refusals[0])

    if on_outlines:
        np.savez(job.folder / OUTLINES_FILE, **on_outlines)
    if job.figures:
        from prostatecad.report.style import save_figure
        from prostatecad.workflows.radiomics.picture import regions_figure

        measured = [name for name in images if any(name in record["features"] for record in records)]
        volumes = {ROLES[name]: images[name].volume for name in measured}
        masks = [(region.kind, region.mask) for region in regions]
        save_figure(lambda: regions_figure(volumes, masks), job.folder / "overview", svg=False)
    result.cautions[:0] = refusals
    result.figures.update(
        regions=records,
        refusals=refusals,
        rows="lesions" if "lesion" in plan.regions else "regions",
        gland_position_lps_mm=_centre(exam.gland) if exam.gland else [],
    )
    result.summary.append(f"Measured {', '.join(region.name for region in regions)} on {', '.join(images)}.")
    return with_exam_notes(result, exam)


def _with_masks(exam: Exam, plan: Plan) -> Exam:
    """The exam with the gland and zones that the plan wants and nobody has drawn."""
    wanted = {*plan.regions, *(one.reference for one in plan.processing.values())}
    if wanted & ZONES.keys():
        return with_automatic_masks(exam, ("gland", "zones"))
    return with_automatic_masks(exam, ("gland",)) if "gland" in wanted else exam


def _images(exam: Exam, plan: Plan, result: Result) -> dict[str, Image]:
    """The planned images that the exam can give, with the ADC in 1e-6 mm2/s. Their units and notes go to `result`."""
    volumes = {name: getattr(exam, name) for name in plan.images}
    if exam.adc and "adc" in volumes:
        volumes["adc"], assumed = standard_adc(exam.adc, keep_zeros=plan.processing["adc"].from_file)
        result.assumed += assumed
    lacking = [name for name in ("adc", "hbv") if name in volumes and not exam.has(name)]
    if lacking and exam.dwi:
        diffusion = exam.without("hbv").diffusion()
        if "adc" in lacking:
            volumes["adc"] = diffusion.adc
            result.assumed += diffusion.assumed_of_adc
        if "hbv" in lacking:
            volumes["hbv"] = diffusion.high_b
            result.assumed += diffusion.assumed_of_high_b
    if exam.hbv and "hbv" in volumes and exam.hbv.acquisition.b_values:
        result.figures["high_b_value"] = exam.hbv.acquisition.b_values[0]

    images: dict[str, Image] = {}
    for name, volume in volumes.items():
        if volume is None:
            continue
        processing, reference = plan.processing[name], None
        unit = "z-score" if processing.settings.z_score else volume.unit or "as in the image"
        if processing.reference:
            found = _regions(exam, processing.reference)
            if not found:
                raise InputError(f"The exam has no {processing.reference} region, by which to divide its {name}.")
            reference, unit = found[0].mask, "ratio to the reference region"
        images[name] = Image(volume, processing.settings, reference)
        result.units[name] = unit
    if not images:
        raise Excluded(f"has none of the images {', '.join(plan.images)}")
    return images


def _regions(exam: Exam, kind: str) -> list[Region]:
    if kind == "lesion":
        return [Region(kind, lesion.name, lesion.mask, lesion) for lesion in exam.lesions or ()]
    if kind in ZONES:
        masks = [zones.with_array(zones.array == ZONES[kind]) for zones in exam.volumes("zones")]
    else:
        masks = list(exam.volumes(kind))
    return [Region(kind, kind, mask) for mask in masks if mask.array.any()]


def _described(region: Region) -> dict[str, Any]:
    """The region as result.json holds it, as yet without features."""
    record = {
        "kind": region.kind,
        "name": region.name,
        "volume_ml": volume_ml(region.mask),
        "position_lps_mm": _centre(region.mask),
    }
    if region.lesion:
        grade = region.lesion.grade
        record["isup"] = grade.low if grade and grade.low == grade.high else None
        record["pathology"] = region.lesion.pathology
    return record | {"voxels": {}, "features": {}}


def _centre(mask: Volume) -> list[float]:
    return mask.grid.to_lps(np.argwhere(mask.array).mean(axis=0)).tolist()


def _outlines(region: Region, exam_title: str, plan: Plan) -> list[Volume]:
    """The other outlines. They depend on which region this is, and not on its place in the cohort."""
    seed = zlib.crc32(f"{exam_title}/{region.name}".encode())
    outlines = perturbed_outlines(region.mask, shift_mm=plan.shift_mm, volume_change=plan.volume_change, seed=seed)
    return [mask for name, mask in outlines.items() if name != "original"]


def _on_outlines(image: Image, outlines: list[Volume], as_drawn: RegionFeatures) -> np.ndarray:
    """The values (outlines, features), with those of the drawn outline first."""
    values = np.full((1 + len(outlines), len(as_drawn)), np.nan)
    values[0] = list(as_drawn.values())
    for row, outline in enumerate(outlines, 1):
        try:
            values[row] = list(image.features(outline, refuse_flat=False).values())
        except InputError:  # it has moved off the image; the ICC then leaves this region out, and counts the rest
            break
    return values
