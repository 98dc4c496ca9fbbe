import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learning_support import gaussian_cohort
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from prostatecad import InputError
from prostatecad.learning import (
    FixedPatientSplit,
    HeldOut,
    LeaveOnePatientOut,
    LogisticModel,
    MonteCarloPatients,
    RepeatedPatientKFold,
    auc,
    bootstrap_optimism,
    calibration,
    compare,
    delong,
    patient_mean,
    performance,
    permutation_test,
    roc,
    validate,
)
from prostatecad.learning.labels import permute_labels
from prostatecad.learning.logistic import all_combinations
from prostatecad.learning.metrics import plain_auc
from prostatecad.learning.validation import sham_labels

SPLITTERS = [
    LeaveOnePatientOut(),
    RepeatedPatientKFold(4, 2),
    MonteCarloPatients(12, 3),
    FixedPatientSplit(["p0", "p1", "p4", "p5"]),
]


def lesions(patients=16, each=3):
    """Every other patient is positive in all rows."""
    number = np.repeat(np.arange(patients), each)
    return np.random.default_rng(0).normal(size=(len(number), 2)), number % 2, np.array([f"p{n}" for n in number])


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_folds_never_part_a_patient_and_cannot_do_without_groups(splitter):
    X, y, patients = lesions()
    folds = list(splitter.split(X, y, patients))
    assert len(folds) == splitter.get_n_splits(X, y, patients) > 0
    for train, test in folds:
        assert not set(patients[train]) & set(patients[test])
        assert np.isin(patients, patients[test]).sum() == len(test)
    with pytest.raises(TypeError, match="groups"):
        list(splitter.split(X, y))


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=40), st.integers(2, 8))
def test_k_fold_holds_out_each_row_once_and_trains_on_both_classes(rows, folds):
    patients, y = np.array([*rows, (10, 1), (11, 1), (12, 0), (13, 0)]).T
    made = list(RepeatedPatientKFold(folds, 1).split(y, y, patients))
    assert sorted(np.concatenate([test for _, test in made])) == list(range(len(y)))
    assert all(set(y[train]) == {0, 1} for train, _ in made)


def test_monte_carlo_folds_are_unique_and_stop_when_all_are_used():
    X, y, patients = lesions(8, 1)
    for asked, expected in ((20, 20), (1000, 28)):
        tests = [tuple(test) for _, test in MonteCarloPatients(asked, 2).split(X, y, patients)]
        assert len(tests) == len(set(tests)) == expected


@pytest.mark.parametrize(
    ("splitter", "y", "message"),
    [
        (RepeatedPatientKFold(), [1, 0, 0, 0, 0, 0], "1 patients are positive"),
        (MonteCarloPatients(5, 5), [1, 1, 1, 0, 0, 0], "Hold out fewer"),
        (FixedPatientSplit([0, 1]), [1, 1, 1, 0, 0, 0], "both outcomes"),
        (FixedPatientSplit([0, 1, 2, 3]), [1, 1, 1, 0, 0, 0], "same outcome"),
    ],
)
def test_impossible_folds_are_refused(splitter, y, message):
    with pytest.raises(InputError, match=message):
        list(splitter.split(y, y, np.arange(6)))


def test_ungrouped_folds_are_refused_outside_and_inside():
    X, y, patients = lesions()
    with pytest.raises(TypeError, match="grouped by patient"):
        validate(DummyClassifier(), X, y, patients, KFold())
    with pytest.raises(TypeError, match="Inner folds"):
        validate(GridSearchCV(DummyClassifier(), {}, cv=3), X, y, patients, SPLITTERS[1])


class RemembersPatients(ClassifierMixin, BaseEstimator):
    """Its first column is the patient, and it fails on any that it has seen."""

    def fit(self, X, y):
        self.seen_, self.classes_ = set(X[:, 0]), np.array([0, 1])
        return self

    def decision_function(self, X):
        assert not self.seen_ & set(X[:, 0])
        return X[:, 1]


@pytest.mark.parametrize("inner", SPLITTERS[:3])
def test_inner_folds_are_grouped_too(inner):
    X, y, patients = lesions(12)
    X[:, 0] = np.unique(patients, return_inverse=True)[1]
    search = GridSearchCV(
        RemembersPatients(), {}, cv=inner, scoring=lambda m, X, y: m.decision_function(X).mean(), error_score="raise"
    )
    held = validate(make_pipeline(StandardScaler(), search), X, y, patients, RepeatedPatientKFold(2, 1))
    assert len(held.row) == len(y)


def test_a_feature_that_only_identifies_the_patient_gains_nothing():
    patients = np.repeat(np.arange(120), 4)
    y = np.random.default_rng(0).permutation(120)[patients] % 2
    X, memory = patients[:, None].astype(float), KNeighborsClassifier(1)
    assert cross_val_score(memory, X, y, cv=KFold(shuffle=True, random_state=0), scoring="roc_auc").mean() > 0.95
    grouped = auc(validate(memory, X, y, patients, RepeatedPatientKFold(5, 2)))
    assert grouped.low < 0.5 < grouped.high < 0.7


def test_a_model_that_knows_only_the_prevalence_scores_exactly_chance():
    _, X, y, patients = gaussian_cohort(0)
    assert auc(validate(DummyClassifier(), X, y, patients, LeaveOnePatientOut(rebalance=False))).value == 0
    for splitter in (LeaveOnePatientOut(), RepeatedPatientKFold(5, 2), MonteCarloPatients(20, 5)):
        assert auc(validate(DummyClassifier(), X, y, patients, splitter)).value == 0.5


def test_a_search_among_noise_scores_chance_held_out_and_far_more_apparent():
    held_out, covered, apparent = [], [], []
    for seed in range(200):
        predictors, X, y, patients = gaussian_cohort(seed)
        model = LogisticModel(predictors, combinations=all_combinations(6, 3))
        estimate = auc(validate(model, X, y, patients, RepeatedPatientKFold(5, 2)))
        held_out.append(estimate.value)
        covered.append(estimate.low <= 0.5 <= estimate.high)
        apparent.append(plain_auc(y, model.fit(X, y).fit_.log_odds))
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.04)
    assert np.mean(covered) >= 0.9
    assert np.mean(apparent) > 0.7


def test_refitting_widens_the_interval_of_an_unstable_model_only():
    shares = []
    for shift in (0.0, 1.5):
        predictors, X, y, patients = gaussian_cohort(1, 400, 150, 4, shift)
        held = validate(LogisticModel(predictors), X, y, patients, RepeatedPatientKFold(5, 4))
        naive = delong(y, held.mean_scores(400), patients)
        shares.append(np.ptp(auc(held).interval) / np.ptp(naive.interval))
    assert shares[0] > 1.25
    assert 0.95 < shares[1] < 1.15
    assert validate(LogisticModel(predictors), X, y, patients, RepeatedPatientKFold(5, 1)).refit_share == 1


def test_results_are_the_same_on_any_number_of_cores_and_follow_the_seed():
    predictors, X, y, patients = gaussian_cohort(2)

    def scores(seed, **options):
        folds = RepeatedPatientKFold(5, 2, seed=seed)
        return validate(LogisticModel(predictors), X, y, patients, folds, sham=True, **options).score

    assert np.array_equal(scores(0), scores(0, jobs=2))
    assert np.array_equal(scores(0), scores(0, jobs=3, threads=True))
    assert not np.array_equal(scores(0), scores(1))


def test_sham_labels_are_fresh_in_each_fold_and_remove_a_real_signal():
    predictors, X, y, patients = gaussian_cohort(3, 60, 25, 2, shift=3)
    fold = np.arange(40), np.arange(40, 60)
    assert not np.array_equal(sham_labels(y, patients, fold, 0, 0), sham_labels(y, patients, fold, 0, 1))
    arguments = LogisticModel(predictors), X, y, patients, RepeatedPatientKFold(5, 20)
    assert auc(validate(*arguments)).value > 0.95
    assert auc(validate(*arguments, sham=True)).value == pytest.approx(0.5, abs=0.05)


def test_a_permutation_keeps_one_label_per_patient():
    _, y, patients = lesions()
    shuffled = permute_labels(y, patients, np.random.default_rng(0)).reshape(-1, 3)
    assert (shuffled == shuffled[:, :1]).all()
    assert shuffled.sum() == y.sum()
    assert not np.array_equal(shuffled.ravel(), y)


def test_permutation_and_bootstrap_tell_signal_from_noise():
    found = {}
    for shift in (0, 4):
        predictors, X, y, patients = gaussian_cohort(5, 30, 12, 4, shift)
        arguments = LogisticModel(predictors), X, y, patients
        test = permutation_test(*arguments, RepeatedPatientKFold(3, 1), permutations=19)
        found[shift] = test.p_value, bootstrap_optimism(*arguments, resamples=40)
    assert found[4][0] == 1 / 20 < found[0][0]
    assert found[4][1] < 0.03 < 0.08 < found[0][1]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_auc_agrees_with_scikit_learn_under_ties(rows):
    y, scores = np.array([*rows, (0, 2), (1, 3)]).T
    expected = pytest.approx(roc_auc_score(y, scores))
    held = HeldOut.from_scores(y, np.arange(len(y)), scores, refitted=False)
    curve = roc(held)
    assert plain_auc(y, scores) == expected
    assert (np.diff([point.low for point in curve.band]) >= 0).all()
    assert auc(held).value == expected
    assert np.trapezoid(curve.sensitivity, curve.false_positive_rate) == expected
    assert 0 <= auc(held).low <= auc(held).value <= auc(held).high <= 1


def test_rates_are_those_of_the_confusion_matrix():
    y, scores = [1] * 4 + [0] * 6, np.array([0.9, 0.8, 0.5, 0.1, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1])
    found = {
        name: e.value for name, e in performance(HeldOut.from_scores(y, range(10), scores, refitted=False)).items()
    }
    expected = {"sensitivity": 3 / 4, "specificity": 4 / 6, "ppv": 3 / 5, "npv": 4 / 5, "accuracy": 0.7}
    assert found == pytest.approx({**expected, "auc": roc_auc_score(y, scores), "brier": np.mean((scores - y) ** 2)})


def test_copies_of_a_patients_rows_do_not_narrow_intervals():
    _, X, y, patients = gaussian_cohort(4, 80, 35, 1, shift=1)
    risk = 1 / (1 + np.exp(-X[:, 0]))
    once, often = (
        HeldOut.from_scores(*(np.repeat(a, times) for a in (y, patients, risk)), refitted=False) for times in (1, 50)
    )
    for name, estimate in performance(once).items():
        assert performance(often)[name].interval == pytest.approx(estimate.interval, abs=0.012)
    assert calibration(often).slope.interval == pytest.approx(calibration(once).slope.interval, abs=1e-4)
    assert roc(often).sensitivity_at(0.8).interval == pytest.approx(roc(once).sensitivity_at(0.8).interval, abs=0.01)


def test_a_perfect_score_on_few_patients_keeps_a_wide_interval():
    y = np.arange(12) % 2
    figures = performance(HeldOut.from_scores(y, range(12), y, refitted=True))
    assert figures["auc"].value == figures["sensitivity"].value == 1
    assert max(figures["auc"].low, figures["sensitivity"].low) < 0.7
    assert str(patient_mean([], [])) == "not defined"


def test_calibration_recovers_a_known_distortion():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=8000)
    y = rng.random(8000) < 1 / (1 + np.exp(-log_odds))
    too_extreme, too_low = (
        calibration(HeldOut.from_scores(y, range(8000), 1 / (1 + np.exp(-distorted)), refitted=False))
        for distorted in (2 * log_odds, log_odds - 1)
    )
    assert too_extreme.slope.low < 0.5 < too_extreme.slope.high < 0.56
    assert too_low.intercept.low < 1 < too_low.intercept.high < 1.12


def test_a_comparison_finds_the_better_model_and_needs_the_same_folds():
    predictors, X, y, patients = gaussian_cohort(6, 120, 50, 2, shift=1.5)
    held = validate(LogisticModel(predictors), X, y, patients, RepeatedPatientKFold(5, 2))
    assert compare(held, held.with_marker(X[:, 1])).p_value < 0.001
    assert compare(held, held.with_marker(X[:, 0])).p_value > 0.05
    assert compare(held, held).p_value == 1
    with pytest.raises(ValueError, match="same folds"):
        compare(held, HeldOut.from_scores(y, patients, X[:, 0], refitted=False))
    with pytest.raises(ValueError, match="finite"):
        held.with_marker(np.full(120, np.nan))


@pytest.mark.parametrize(
    ("rows", "scores", "message"),
    [([0, 1], [0.5], "one score per"), ([0, 1], [0.5, np.nan], "finite"), ([0, 2], [0.1, 0.2], "same outcome")],
)
def test_unusable_scores_are_refused(rows, scores, message):
    with pytest.raises(ValueError, match=message):
        HeldOut.from_folds([0, 1, 0], [0, 1, 2], [np.array(rows)], [np.array(scores)])
