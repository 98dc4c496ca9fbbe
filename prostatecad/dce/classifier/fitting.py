"""Everything that is learned from one set of training tiles: PCA, selection, tuning and the SVM."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from prostatecad.dce.classifier.feature_sets import FIRST_COMPONENTS, FeatureSet
from prostatecad.dce.classifier.model import Projection, ZoneModel
from prostatecad.dce.classifier.selection import Selection, select_components
from prostatecad.dce.classifier.settings import TrainSettings
from prostatecad.dce.classifier.table import TileTable
from prostatecad.dce.model_free import Components, principal_components
from prostatecad.learning.splitters import LeaveOnePatientOut
from prostatecad.learning.svm_training import Trials, fit_svm, inner_folds, tune

MAX_TUNING_TILES, MAX_FITTING_TILES = 1000, 4000  # the SVM's time and memory grow as the square


@dataclass(frozen=True, eq=False)
class Fit:
    model: ZoneModel
    components: Components  # all of them
    selection: Selection
    tuning_probabilities: np.ndarray | None  # as published: of each tile, from the folds that chose everything


def fit_zone(table: TileTable, feature_set: FeatureSet, settings: TrainSettings, prevalence: float) -> Fit:
    """From all rows of `table`, which must have both classes."""
    if settings.as_published:
        tuning = table
        folds = list(LeaveOnePatientOut(rebalance=False).split(table.cancer, table.cancer, table.patient))
    else:
        table = thinned(table, MAX_FITTING_TILES, settings.seed)
        tuning = thinned(table, MAX_TUNING_TILES, settings.seed)
        folds = inner_folds(tuning.cancer, tuning.patient, settings.seed)
    curves = table.features.curves
    pca = principal_components(curves, curves.shape[1])

    def projection(columns: np.ndarray) -> Projection:
        return Projection(feature_set.named, pca.mean, pca.curves[columns])

    first = np.arange(min(FIRST_COMPONENTS, len(pca.curves)) if feature_set.components == "first" else 0)
    selection = Selection(first, [first] * len(folds), [])
    if feature_set.components == "lasso":
        scores, named = pca.scores(tuning.features.curves).T, projection(first)(tuning.features)
        selection = select_components(
            scores, named, tuning.cancer, folds, as_published=settings.as_published, seed=settings.seed
        )
    tuned = probabilities = None
    if folds:
        trials = Trials([projection(own)(tuning.features) for own in selection.fold_columns], tuning.cancer, folds)
        tuned = tune(trials, exhaustive=settings.exhaustive)
    chosen = projection(selection.columns)
    svm = fit_svm(chosen(table.features), table.cancer, tuned, prevalence=prevalence)
    if tuned and settings.as_published:
        probabilities = expit(svm.slope * tuned.decisions + svm.offset)[np.argsort(trials.rows)]
    return Fit(ZoneModel(chosen, svm), pca, selection, probabilities)


def thinned(table: TileTable, limit: int, seed: int) -> TileTable:
    """At most `limit` tiles, drawn in turn from each patient of each class, so that a rare class stays whole."""
    if len(table.cancer) <= limit:
        return table
    shuffled = np.random.default_rng(seed).permutation(len(table.cancer))
    patient, cancer = np.unique(table.patient, return_inverse=True)[1][shuffled], table.cancer[shuffled]
    turn = _places(2 * patient + cancer)
    order = np.argsort(turn, kind="stable")
    return table[np.sort(shuffled[order[np.argsort(_places(cancer[order]), kind="stable")[:limit]]])]


def _places(groups: np.ndarray) -> np.ndarray:
    """How many earlier entries each one's group has."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), int)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places
