"""Training on synthetic exams without files."""

import numpy as np
from scipy import ndimage

from prostatecad import read_volume
from prostatecad.dce.classifier.gland import ClassifierExam
from prostatecad.dce.classifier.settings import TrainSettings
from prostatecad.dce.classifier.table import tiled_cohort
from prostatecad.dce.classifier.truth import Truth, patient_tiles
from prostatecad.dce.exam import DceExam


def exam_of(tiled):
    return ClassifierExam(DceExam(tiled.series, tiled.gland))


def cohort_of(exams, settings=None):
    settings = settings or TrainSettings()
    patients = {
        f"P{n:02}": patient_tiles(exam_of(exam), Truth((exam.tumour,)), settings, 20) for n, exam in enumerate(exams)
    }
    return tiled_cohort(patients, {name: name for name in patients}, settings)


def outline_distance_mm(one, other, pixel_mm):
    """The mean distance from each outline to the other."""
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (one, other)]
    distances = [ndimage.distance_transform_edt(~edge)[rest] for edge, rest in (edges, edges[::-1])]
    return np.concatenate(distances).mean() * pixel_mm


def real_slice(data, case, offset=0):
    """T2, gland and pixel size of a mid-gland slice."""
    folder = data / "images/prostatex-mpmri" / f"ProstateX-{case}"
    t2, gland = (read_volume(folder / f"{name}.nii.gz").canonical() for name in ("t2", "gland"))
    k = (gland.array > 0).sum(axis=(1, 2)).argmax() + offset
    return t2.array[k].astype(float), gland.array[k] > 0, t2.spacing_mm[0]


def placed_tumour(gland, pixel_mm, seed):
    """A disc of 7 mm radius at a random place, cut by the capsule."""
    centre = np.random.default_rng(seed).choice(np.argwhere(ndimage.distance_transform_edt(gland) * pixel_mm > 3))
    return gland & (np.hypot(*(np.indices(gland.shape) - centre[:, None, None])) * pixel_mm < 7)
