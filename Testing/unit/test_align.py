import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from prostatecad.imaging.align import align
from prostatecad.imaging.volume import Grid
from prostatecad.phantom.scr_exam import synthetic_images

IMAGES = synthetic_images()
GLAND = IMAGES["gland"].array > 0


@pytest.mark.parametrize("shift", [(3, 0, 0), (0, -3, 0), (0, 0, 3), (1.7, 1.7, -1.8)])
def test_a_shift_of_3_mm_is_recovered(shift):
    moving = synthetic_images(shift)["adc"]
    found = align(IMAGES["t2"], moving, GLAND)
    assert np.linalg.norm(np.subtract(found.shift_lps_mm, shift)) < 0.5
    moved = (found.applied(moving).grid.positions() - moving.grid.positions())[GLAND]
    assert np.linalg.norm(moved + shift, axis=1).max() < 0.5


def test_a_rotation_is_undone():
    grid, turn = IMAGES["adc"].grid, Rotation.from_euler("z", 5, degrees=True).as_matrix()
    moving = dataclasses.replace(IMAGES["adc"], grid=Grid(grid.shape, grid.spacing_mm, turn @ grid.origin_mm, turn))
    corrected = align(IMAGES["t2"], moving, GLAND).applied(moving)
    assert np.linalg.norm(corrected.grid.positions() - grid.positions(), axis=-1)[GLAND].max() < 0.5  # from 2.1 mm


def elsewhere(volume):
    return dataclasses.replace(volume, grid=dataclasses.replace(volume.grid, origin_mm=(500, 0, 0)))


@pytest.mark.parametrize(
    ("moving", "reason"),
    [
        (IMAGES["adc"], "no correction improves"),
        (synthetic_images((9, 5, 0))["adc"], "not a plausible movement"),
        (IMAGES["adc"].with_array(np.random.default_rng(0).random(GLAND.shape)), "too little in common"),
        (elsewhere(IMAGES["adc"]), "too little in common"),
    ],
)
def test_the_headers_stand_without_good_evidence(moving, reason):
    found = align(IMAGES["t2"], moving, GLAND)
    assert found.applied(moving) is moving
    assert reason in found.reason
