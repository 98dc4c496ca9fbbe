"""Synthetic inputs for the topic `interfaces`."""

import numpy as np
from dce_classifier_support import lesion_section, write_slide

import prostatecad
from prostatecad.imaging.resample import resample
from prostatecad.phantom.cohort import synthetic_exam, write_cohort
from prostatecad.phantom.dicom import write_series
from prostatecad.phantom.settings import SyntheticSettings
from prostatecad.tables.write import write_csv

MASKS = "gland", "zones", "lesion", "reference"
_SEED = 7  # no test, demo or training uses it
_DICOM_TAGS = {
    "t2": {},
    "adc": {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]},
    "hbv": {},
    "dce": {},
}


def write_exam(folder, times):
    """An exam at a scanner's resolution, with `times` as many pixels in each slice. Returns its paths by name."""
    exam = synthetic_exam(1, SyntheticSettings(size="full", seed=_SEED))
    paths = {name: folder / name for name in ("files", "export", "pet_dicom")}
    paths["files"].mkdir(parents=True)
    for role in ("t2", "adc", "hbv", "dce", "pet", *MASKS):
        volume = _finer(exam.masks[role] if role in MASKS else exam.images[role], times, is_mask=role in MASKS)
        paths[role] = paths["files"] / f"{role}.nii"
        prostatecad.write_volume(volume, paths[role], sidecar=role not in MASKS)
    for number, (role, tags) in enumerate(_DICOM_TAGS.items(), 1):
        write_series(prostatecad.read_volume(paths[role]), paths["export"] / role, "P1", number, **tags)
    pet = prostatecad.read_volume(paths["pet"])
    write_series(pet, paths["pet_dicom"], "P1", 9, Units="GML", CorrectedImage=["DECY", "ATTN"])

    slice_number, _, section = lesion_section(exam, rotation_deg=15)
    paths["slides"] = folder / "slides.csv"
    write_csv(paths["slides"], [{**write_slide(folder, section, "4+3"), "slice": slice_number}])
    return paths


def _finer(volume, times, *, is_mask):
    grid, factors = volume.grid, np.array([times**0.5, times**0.5, 1])
    shape, spacing_mm = tuple(np.floor(grid.shape * factors[::-1])), tuple(grid.spacing_mm / factors)
    finer = prostatecad.Grid(shape, spacing_mm, grid.origin_mm, grid.direction)
    copy = resample(volume, finer, interpolation="nearest" if is_mask else "linear", outside=0)
    return copy.with_array(copy.array.astype(volume.array.dtype))


def write_study(folder, patients):
    """Cohorts of small exams: with every image, with MRI alone, from another site, as DICOM, and a retest."""

    def cohort(name, *sequences, **settings):
        chosen = SyntheticSettings(patients=patients, sequences=sequences, **{"seed": _SEED, **settings})
        return write_cohort(folder / name, chosen).parent

    again = cohort("again", "t2", "adc", "hbv", seed=_SEED + 1)
    prostatecad.cohort_run(again, "radiomics", output=folder / "retest", figures=False)
    exports = cohort("exports", "t2", "adc", format="dicom")
    for mask in exports.glob("*/*.nii.gz"):  # as from a scanner, so that the glands must be segmented
        mask.unlink()
    return {
        "patients": patients,
        "retest": folder / "retest",
        "study": cohort("study", "t2", "adc", "hbv", "dce", "pet"),
        "mri": cohort("mri", "t2", "adc", "hbv"),
        "elsewhere": cohort("elsewhere", "t2", "adc", "pet", seed=_SEED + 1),
        "exports": exports,
    }


def write_tables(folder, rows):
    """Two sites' tables, each with three predictors, an outcome and a follow-up."""
    folder.mkdir(parents=True)
    paths = {name: folder / f"{name}.csv" for name in ("table", "other_table")}
    random = np.random.default_rng(_SEED)
    for path in paths.values():
        cells = []
        for a, b, c, noise in random.normal(size=(rows, 4)):
            recurs_at, leaves_at = random.exponential(60 * np.exp(-0.5 * (a + b))), random.uniform(6, 120)
            follow_up = {"bcr": int(recurs_at < leaves_at), "months": round(min(recurs_at, leaves_at), 1) + 0.1}
            cells.append({"a": a, "b": b, "c": c, "y": int(a + b + 2 * noise > 0), **follow_up})
        write_csv(path, cells)
    return paths
