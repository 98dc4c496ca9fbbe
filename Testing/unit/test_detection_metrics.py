"""FROC, average precision and patient AUROC, by hand and against picai_eval."""

import numpy as np
import picai_eval
import pytest
from scipy import ndimage

from prostatecad.learning.detection import Detections, Froc, components, match


def blobs(rng, share):
    field = ndimage.gaussian_filter(rng.standard_normal((6, 24, 24)), (0.7, 1.5, 1.5))
    return field > np.quantile(field, 1 - share)


@pytest.mark.parametrize("seed", range(3))
def test_every_figure_is_picai_evals(seed):
    rng, maps, truths = np.random.default_rng(seed), [], []
    for number in range(14):
        truth = blobs(rng, 0.04) & (number % 3 > 0)
        found, count = components((np.roll(truth, 1, 2) & blobs(rng, 0.6)) | blobs(rng, 0.02))
        confidences = rng.integers(1, 12, count) / 12 * (number % 7 > 0)  # with ties, and exams without candidates
        maps.append(np.append(0, confidences).astype(np.float32)[found])
        truths.append(truth.astype(np.int32))
    theirs = picai_eval.evaluate(maps, truths, num_parallel_calls=1, verbose=0)
    ours = Froc([match(*pair) for pair in zip(maps, truths, strict=True)], range(14))

    assert 0.1 < theirs.AP < 0.9 and ours.lesion_count == theirs.num_lesions
    assert ours.average_precision.value == pytest.approx(theirs.AP)
    assert ours.patient_auroc.value == pytest.approx(theirs.auroc)
    np.testing.assert_allclose(ours.sensitivity[1:], theirs.lesion_TPR[:-1], rtol=1e-6)
    np.testing.assert_allclose(ours.false_positives_per_exam[1:], theirs.lesion_FPR[:-1], rtol=1e-6)
    for rate in (0.9, 2.1):
        assert ours.sensitivity_at(rate).value == pytest.approx(theirs.lesion_TPR_at_FPR(rate))


def test_a_second_candidate_on_a_lesion_is_ignored_and_a_grazing_one_is_false():
    truth, detection = np.zeros((2, 1, 1, 60))
    truth[..., :20], truth[..., 40:50] = 1, 1
    detection[..., :8], detection[..., 12:16], detection[..., 49:] = 0.5, 0.9, 0.7
    found = match(detection, truth)
    assert found.lesions.tolist() == [0.5, 0] and found.false_positives.tolist() == [0.7] and found.confidence == 0.9


def test_figures_without_lesions_or_candidates():
    missed, empty = Detections(np.zeros(1), np.zeros(0), 0), Detections(np.zeros(0), np.zeros(0), 0)
    blind, healthy = Froc([missed, empty], [1, 2]), Froc([empty, empty], [1, 2])
    assert blind.average_precision.value == blind.sensitivity_at(1).value == 0 < blind.sensitivity_at(1).high
    assert np.isnan([healthy.average_precision.value, healthy.patient_auroc.value]).all()


def test_repeated_exams_of_a_patient_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    exams = [Detections(rng.random(1) * (n % 4 > 0), rng.random(2), 1) for n in range(30)]
    once, twice = Froc(exams, range(30)), Froc(exams * 2, [*range(30)] * 2)
    assert twice.average_precision.interval == pytest.approx(once.average_precision.interval)
    assert np.ptp(Froc(exams, range(30), refitted=False).average_precision.interval) < np.ptp(
        once.average_precision.interval
    )
