"""The lesion pipeline written again with scikit-learn alone."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import r_regression
from sklearn.impute import SimpleImputer

from prostatecad.learning.held_out import HeldOut
from prostatecad.learning.splitters import MonteCarloPatients
from prostatecad.risk.fitting import nine_shapes

FAE = "reference/fae-prostate-mri-radiomics/numeric_feature.csv"


def sklearn_forests(rows, tree_share=1.0):
    return [
        RandomForestClassifier(
            round(shape.trees * tree_share),
            max_depth=shape.depth,
            max_features=shape.features_per_split,
            min_samples_leaf=shape.leaf,
            random_state=seed,
        )
        for seed, shape in enumerate(nine_shapes(rows))
    ]


def sklearn_features(X, y):
    kept = []
    for column in np.argsort(-(r_regression(X, y) ** 2), kind="stable"):
        if np.ptp(X[:, column]) and all(abs(np.corrcoef(X[:, column], X[:, other])[0, 1]) <= 0.75 for other in kept):
            kept.append(column)
        if len(kept) == 5:
            break
    return kept


def sklearn_held_out(table, folds, held_out, tree_share=1.0):
    rows, scores = [], []
    for train, test in MonteCarloPatients(folds, held_out).split(table.X, table.y, table.patients):
        X = SimpleImputer(strategy="median").fit(table.X[train]).transform(table.X)
        X = X[:, sklearn_features(X[train], table.y[train])]
        forests = [forest.fit(X[train], table.y[train]) for forest in sklearn_forests(len(train), tree_share)]
        rows.append(test)
        scores.append(np.mean([forest.predict_proba(X[test])[:, 1] for forest in forests], axis=0))
    return HeldOut.from_folds(table.y, table.patients, rows, scores)
