"""The shared SVM, against scikit-learn used the ordinary way."""

import itertools

import numpy as np
import pytest
from sklearn.svm import SVC

from prostatecad.errors import InputError
from prostatecad.learning.metrics import plain_auc
from prostatecad.learning.svm import Svm
from prostatecad.learning.svm_training import LOG2_GRID, Trials, Tuned, fit_svm, inner_folds, tune


def sample(rows=160, seed=0, shift=1.5, share=0.4):
    random = np.random.default_rng(seed)
    y = random.random(rows) < share
    features = random.normal(size=(rows, 3))
    features[:, 0] += shift * y
    return features * (1, 1000, 0.001), y, random.integers(8, size=rows)


def trained(features, y, patients, **options):
    return fit_svm(features, y, tune(Trials(features, y, inner_folds(y, patients))), **options)


def test_decisions_are_those_of_scikit_learns_rbf_machine():
    features, y, _ = sample()
    svm = fit_svm(features, y, Tuned((2.0, -1.0), y, features[:, 0]))
    theirs = SVC(C=4, gamma=0.5, class_weight="balanced").fit(svm.scaling(features), y)
    new = sample(seed=1)[0]
    assert np.corrcoef(svm.decision(new), theirs.decision_function(svm.scaling(new)))[0, 1] > 0.99999


def test_the_search_comes_within_a_hundredth_of_a_grid_that_it_did_not_try():
    features, y, patients = sample(100)
    trials = Trials(features, y, inner_folds(y, patients))
    found = trials.scores[trials.search()]
    assert len(trials.scores) < 60
    assert trials.scores[trials.run(itertools.product(LOG2_GRID[::3], repeat=2))] < found + 0.01


def test_another_score_steers_the_search():
    features, y, patients = sample(80)
    worst = tune(Trials(features, y, inner_folds(y, patients), lambda y, values: -plain_auc(y, values)))
    assert plain_auc(worst.y, worst.decisions) < 0.75


def test_probabilities_are_calibrated_on_new_rows():
    svm = trained(*sample(400, share=0.25))
    features, y, _ = sample(20_000, seed=1, share=0.25)
    risk = svm.probability(features)
    for rows in np.array_split(np.argsort(risk), 5):
        assert risk[rows].mean() == pytest.approx(y[rows].mean(), abs=0.08)
    called = risk >= svm.threshold
    assert min(called[y].mean(), 1 - called[~y].mean()) > 0.65


def test_a_stated_prevalence_moves_the_odds_and_nothing_else():
    features, y, _ = sample()
    even, rare = (fit_svm(features, y, None, prevalence=share) for share in (0.5, 0.1))
    one, other = even.probability(features), rare.probability(features)
    np.testing.assert_allclose(one / (1 - one), 9 * other / (1 - other))
    assert np.array_equal(one >= even.threshold, other >= rare.threshold)


def test_held_out_values_that_run_backwards_do_not_reverse_the_ranking():
    features, y, _ = sample()
    svm = fit_svm(features, y, Tuned((0.0, -2.0), y, -features[:, 0]))
    assert plain_auc(y, svm.probability(features)) > 0.8 and np.ptp(svm.probability(features)) < 0.05


def test_a_class_with_one_patient_has_no_inner_folds():
    patients = np.repeat(range(4), 5)
    assert inner_folds(patients == 0, patients) == []


def test_arrays_restore_the_machine_and_damage_is_refused():
    features, y, _ = sample()
    svm = fit_svm(features, y, None)
    features[3, 1] = np.nan
    restored = Svm.from_arrays(svm.arrays("a_"), "a_").probability(features)
    np.testing.assert_array_equal(restored, svm.probability(features))
    assert np.flatnonzero(np.isnan(restored)).tolist() == [3]
    for damage in ({"weights": svm.weights[1:]}, {"support": svm.support[:, 1:]}, {"weights": svm.weights * np.nan}):
        with pytest.raises(InputError, match="damaged"):
            Svm.from_arrays(svm.arrays("") | damage, "")
