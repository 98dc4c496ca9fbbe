"""Which principal components to use: LASSO ranks them, and a forward search decides how many."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import KFold

from prostatecad.dce.classifier.feature_sets import FIRST_COMPONENTS
from prostatecad.learning.splitters import Fold
from prostatecad.learning.svm_training import Trials, untuned

MAX_COMPONENTS = 32  # as many as LASSO kept in the paper
_PENALTIES = np.geomspace(1, 0.01, 25)  # as a share of the one that keeps nothing
_WORTHWHILE_AUC = 0.002  # a longer list must gain this much
_PATIENCE = 6


@dataclass(frozen=True, eq=False)
class Selection:
    """Columns are numbers of components from 0, best first."""

    columns: np.ndarray
    fold_columns: list[np.ndarray]  # what each fold chose without its held-out patients
    aucs: list[float]  # of the first 1, 2, ... components


def select_components(
    scores: np.ndarray, named: np.ndarray, y: np.ndarray, folds: Sequence[Fold], *, as_published: bool, seed: int
) -> Selection:
    """`scores` is (tile, component). `named` holds the features that the SVM gets in any case.

    Scores are standardised, or the penalty would fall hardest on the small components that this step is meant to find.
    Each fold ranks anew; otherwise the search would reward components that merely fit the noise of its held-out tiles.
    """
    z, target = (scores - scores.mean(axis=0)) / scores.std(axis=0), y.astype(float)
    if not folds:
        return Selection(np.argsort(-np.abs(target @ z))[:FIRST_COMPONENTS], [], [])
    splits = KFold(min(10, len(y)), shuffle=True, random_state=seed) if as_published else folds
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # at the smallest penalties, with few tiles
        lasso = LassoCV(alphas=_PENALTIES * np.abs(target @ z).max() / len(y), cv=splits).fit(z, target)
        order = _ranking(lasso.coef_, z, target)
        orders = [
            order if as_published else _ranking(Lasso(lasso.alpha_).fit(z[rows], target[rows]).coef_, z[rows], y[rows])
            for rows, _ in folds
        ]
    aucs: list[float] = []
    best = 1
    for count in range(1, int(np.clip(np.count_nonzero(lasso.coef_), 1, MAX_COMPONENTS)) + 1):
        trials = Trials([np.hstack([named, scores[:, own[:count]]]) for own in orders], y, folds)
        aucs.append(trials.scores[trials.run([untuned(count + named.shape[1])])])
        if aucs[-1] > aucs[best - 1] + (0 if as_published else _WORTHWHILE_AUC):
            best = count
        if count >= best + _PATIENCE and not as_published:
            break
    return Selection(order[:best], [own[:best] for own in orders], aucs)


def _ranking(coefficients: np.ndarray, z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Those that LASSO drops follow in the order of their correlation with the label."""
    return np.lexsort((-np.abs((y - y.mean()) @ z), -np.abs(coefficients)))
