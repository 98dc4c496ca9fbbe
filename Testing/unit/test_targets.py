"""Candidates and biopsy targets."""

import csv

import numpy as np
import pytest

from prostatecad import read_volume
from prostatecad.imaging.targets import POINT_COLUMNS, find_candidates
from prostatecad.imaging.volume import Grid, Volume

GRID = Grid((9, 40, 40), (1, 1, 3), (30, -20, 5), np.diag([-1, 1, 1]))


def blob(centre, height, width_mm=4.0):
    return height * np.exp(-((GRID.positions() - centre) ** 2).sum(axis=-1) / (2 * width_mm**2))


def points(found):
    return [[row[column] for column in POINT_COLUMNS] for row in found.rows]


def test_lesions_are_ranked_measured_and_aimed_at_and_a_bright_speck_comes_last():
    values = np.maximum(blob((20, -10, 14), 0.7), blob((2, 8, 20), 0.9))
    values[0, 0, 0], values[-1] = 1, np.nan
    found = find_candidates(Volume(values, GRID), 0.4)
    assert points(found) == [[2, 8, 20], [20, -10, 14], [30, -20, 5]]
    radius_mm = 4 * np.sqrt(2 * np.log(0.9 / 0.4))
    assert found.rows[0]["volume_ml"] == pytest.approx(4 / 3 * np.pi * radius_mm**3 / 1000, rel=0.1)
    assert found.rows[0]["peak_probability"] == 0.9 and values[found.labels.array == 2].max() == 0.7
    assert len(find_candidates(Volume(values, GRID), 0.4, min_volume_ml=0.1).rows) == 2
    assert find_candidates(Volume(values, GRID), 0.4, max_count=1).labels.array.max() == 1


def test_the_target_of_a_ring_is_not_in_its_hole():
    ring = np.abs(np.linalg.norm(GRID.positions()[..., :2] - (10, 0), axis=-1) - 10) < 2
    (point,) = points(find_candidates(Volume(ring * 0.8, GRID), 0.5))
    assert ring[tuple(GRID.to_index(point).round().astype(int))]


def test_half_height_parts_foci_that_a_low_threshold_merges():
    values = Volume(np.maximum(blob((17, 0, 17), 0.9), blob((3, 0, 17), 0.8)), GRID)
    assert [len(find_candidates(values, 0.05, peak_share=share).rows) for share in (0, 0.5)] == [1, 2]


def test_a_map_without_candidates_still_writes_its_files(tmp_path):
    find_candidates(Volume(blob((10, 0, 17), 0.3), GRID), 0.5).write(tmp_path)
    (header,) = csv.reader((tmp_path / "targets.csv").read_text().splitlines())
    assert "target_s_mm" in header and not read_volume(tmp_path / "candidates.nii.gz").array.any()
