"""The forest kernel against scikit-learn's, and feature selection."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.estimator_checks import check_estimator

from prostatecad.errors import InputError
from prostatecad.learning.forest import SmallForestClassifier
from prostatecad.learning.selection import prune_correlated, r_squared, unit_columns
from prostatecad.learning.trees import Forests, Shape, grow_forests


def sample(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=rows) > 0
    X[:, 3], X[:, 4] = X[:, 3].round(), 1  # ties, and a constant
    return X, y.astype(int)


def test_it_passes_scikit_learns_estimator_checks():
    results = check_estimator(SmallForestClassifier(10), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("shape", [{}, {"max_depth": 3, "max_features": 1}, {"min_samples_leaf": 6, "max_features": 3}])
def test_it_differs_from_scikit_learn_no_more_than_reseeding_does(shape):
    (X, y), (new, _) = sample(110, 0), sample(300, 1)

    def scores(kind, seeds):
        return [kind(150, random_state=seed, **shape).fit(X, y).predict_proba(new)[:, 1] for seed in seeds]

    theirs, ours = scores(RandomForestClassifier, range(4)), scores(SmallForestClassifier, range(4))
    reseeded = np.mean([np.mean((a - b) ** 2) for n, a in enumerate(theirs) for b in theirs[:n]])
    assert np.mean([np.mean((a - b) ** 2) for a in theirs for b in ours]) < 1.3**2 * reseeded


@pytest.mark.parametrize("wrong", [{"max_depth": 0}, {"max_features": 0.5}])
def test_parameters_that_it_cannot_honour_are_refused(wrong):
    with pytest.raises(ValueError, match="whole numbers"):
        SmallForestClassifier(**wrong).fit(*sample(20, 0))


def test_neighbouring_floats_are_split():
    X = np.repeat([[np.nextafter(1.0, 0)], [1.0]], 20, axis=0)
    y = np.repeat([0, 1], 20)
    assert (SmallForestClassifier(5, random_state=0).fit(X, y).predict(X) == y).all()


@pytest.mark.parametrize(
    ("part", "value"), [("child", 0), ("child", 10**6), ("feature", 5), ("root", -1), ("trees", 9)]
)
def test_stored_trees_come_back_and_damaged_ones_are_refused(part, value):
    X, y = sample(40, 0)
    forests = grow_forests(X, y, [Shape(3, 4, 2), Shape(2, 2, 1)], 0)
    arrays = {name: array.copy() for name, array in forests.arrays("f").items()}
    assert np.array_equal(Forests.from_arrays(arrays, "f", 5).probabilities(X), forests.probabilities(X))
    arrays[f"f.{part}"][0] = value
    with pytest.raises(InputError, match="damaged"):
        Forests.from_arrays(arrays, "f", 5)


@given(st.integers(0, 1000), st.floats(0.3, 0.95))
def test_pruning_leaves_no_redundant_pair_and_drops_only_for_a_better_feature(seed, limit):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 3)) @ rng.normal(size=(3, 12)) + 0.4 * rng.normal(size=(30, 12))
    y = rng.permutation(np.arange(30) % 2)
    r = np.abs(np.corrcoef(X, y, rowvar=False))
    unit = unit_columns(np.column_stack([X * 10.0 ** rng.integers(-9, 9, 12), np.full(30, 0.1)]))
    merit = r_squared(unit, y)
    assert merit == pytest.approx([*r[12, :12] ** 2, 0])
    kept = prune_correlated(unit, merit, limit=limit)
    assert 12 not in kept and (np.triu(r[np.ix_(kept, kept)], 1) <= limit).all()
    assert all(((r[kept, n] > limit) & (merit[kept] >= merit[n])).any() for n in range(12))
    assert list(prune_correlated(unit, merit, limit=limit, count=2)) == list(kept[:2])
