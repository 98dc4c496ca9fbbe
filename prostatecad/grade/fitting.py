"""What both stages do with their training rows: rank, prune and eliminate features, then tune and fit an SVM."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import sklearn
from scipy.special import expit
from sklearn.svm import LinearSVC

from prostatecad.errors import InputError
from prostatecad.grade.model import Classifier
from prostatecad.learning.metrics import plain_auc
from prostatecad.learning.selection import prune_correlated, r_squared, unit_columns
from prostatecad.learning.svm import Scaling
from prostatecad.learning.svm_training import Point, Trials, Tuned, fit_svm, inner_folds, tune, untuned

COUNTS = (16, 8, 4, 2, 1)
MIN_GAIN = 0.02
"""What more features, or other C and gamma than the usual, must add to the inner score. Less is sampling noise."""
EVENTS_PER_FEATURE = 10  # the usual rule of thumb
_UNVALIDATED_COUNT = 4  # where too few patients leave no inner folds
TUNING_ROWS = 2000
# log2 of C, and of gamma over its usual value. Rows of a few dozen tumours cannot tell rougher models apart.
_SMOOTH_MODELS = ((-1, -1), (-3, -1), (-1, -3), (1, -3), (1, -1), (-1, 1))


@dataclass(frozen=True, eq=False)
class Rows:
    """Sampled voxels or regions, in random order."""

    table: np.ndarray
    y: np.ndarray
    patients: np.ndarray
    names: Sequence[str]

    @cached_property
    def medians(self) -> np.ndarray:
        medians = np.median(np.sort(self.table, axis=0), axis=0)  # sorting first is faster than its own selection
        gaps = ~np.isfinite(self.table).all(axis=0)
        if gaps.any():
            medians[gaps] = np.ma.median(np.ma.masked_invalid(self.table[:, gaps]), axis=0).filled(0)
        return medians.astype(float)

    @cached_property
    def complete(self) -> np.ndarray:
        return np.where(np.isfinite(self.table), self.table, self.medians)

    @property
    def feature_limit(self) -> int:
        """How many features the patients of the rarer class support; at least one."""
        events = min(len(set(self.patients[self.y])), len(set(self.patients[~self.y])))
        return max(events // EVENTS_PER_FEATURE, 1)


@dataclass(frozen=True, eq=False)
class Choice:
    columns: np.ndarray
    tuned: Tuned | None


def sensitivity_at(specificity: float, y: np.ndarray, scores: np.ndarray) -> float:
    return float(np.mean(scores[y] > np.quantile(scores[~y], specificity)))


def eliminate(table: np.ndarray, y: np.ndarray) -> dict[int, np.ndarray]:
    """For 0 and each of COUNTS, the columns that remain after pruning and recursive elimination."""
    unit = unit_columns(Scaling.of(table)(table)) if table.size else table
    # Student's t rises with the squared correlation with the label, so this is the order of the t-test's p-values.
    left = prune_correlated(unit, r_squared(unit, y)) if table.size else np.arange(0)
    found = {0: left[:0]}
    for count in COUNTS:
        step = max((len(left) - count) // 4, 1)
        while len(left) > count:
            weakest_first = np.argsort(_linear_weights(unit[:, left] * np.sqrt(len(y)), y) ** 2, kind="stable")
            left = np.delete(left, weakest_first[: min(step, len(left) - count)])
        found[count] = left
    return found


def _linear_weights(table: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of a linear SVM. Through scikit-learn's RFE, checking the input takes longer than these small fits do."""
    class_weight = {label: len(y) / (2 * np.count_nonzero(y == label)) for label in (False, True)}
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return LinearSVC(C=0.01, dual=False, class_weight=class_weight).fit(table, y).coef_[0]


def choose(
    rows: Rows,
    free: np.ndarray,
    fixed: np.ndarray,
    *,
    specificity: float | None,
    as_published: bool,
    seed: int,
    limit: int = COUNTS[0],
) -> Choice:
    """Select among the `free` columns, to go with the `fixed` ones, and tune. Inner folds select for themselves.

    The aim is sensitivity at `specificity`, or without one the AUC. At most `limit` free columns are taken.
    """
    table, y = rows.complete[:TUNING_ROWS], rows.y[:TUNING_ROWS]
    final = eliminate(rows.complete[:, free], rows.y)
    if not len(final[1]) + len(fixed):
        raise InputError("No feature varies among the training rows. Are the images blank?")

    def columns(selected: dict[int, np.ndarray], count: int) -> np.ndarray:
        return np.concatenate([fixed, free[selected[count]]])

    folds = inner_folds(y, rows.patients[:TUNING_ROWS], seed)
    if not folds:
        return Choice(columns(final, max(count for count in COUNTS if count <= min(limit, _UNVALIDATED_COUNT))), None)
    inner = [eliminate(table[np.ix_(train, free)], y[train]) for train, _ in folds]
    score = partial(sensitivity_at, specificity) if specificity else plain_auc

    def tried(count: int) -> tuple[Trials, list[Point]]:
        usual = untuned(len(columns(final, count)))[1]
        trials = Trials([table[:, columns(selected, count)] for selected in inner], y, folds, score)
        return trials, [(c, usual + gamma) for c, gamma in _SMOOTH_MODELS]

    def first_score(count: int) -> float:
        trials, points = tried(count)
        return trials.scores[trials.run(points[:1])]

    allowed = [count for count in (*COUNTS, 0) if count <= limit and len(columns(final, count))]
    counts = sorted({len(final[count]): count for count in allowed}.values())
    count = counts[first_near_best(list(map(first_score, counts)), 0 if as_published else MIN_GAIN)]
    trials, points = tried(count)
    if as_published:
        return Choice(columns(final, count), tune(trials))
    trials.run(points)
    point = points[first_near_best([trials.scores[point] for point in points], MIN_GAIN)]
    return Choice(columns(final, count), Tuned(point, trials.y, trials.decisions[point]))


def first_near_best(scores: list[float], margin: float) -> int:
    return next(at for at, score in enumerate(scores) if score >= max(scores) - margin)


def fit(rows: Rows, choice: Choice, prevalence: float, specificity: float | None) -> Classifier:
    """With a `specificity`, the threshold is set there, on the inner folds' held-out values if there are any."""
    table, tuned = rows.complete[:, choice.columns], choice.tuned
    svm = fit_svm(table, rows.y, tuned, prevalence=prevalence)
    if specificity:
        negative = tuned.decisions[~tuned.y] if tuned else svm.decision(table[~rows.y])
        svm = dataclasses.replace(
            svm, threshold=float(expit(svm.slope * np.quantile(negative, specificity) + svm.offset))
        )
    return Classifier(tuple(rows.names[column] for column in choice.columns), rows.medians[choice.columns], svm)
