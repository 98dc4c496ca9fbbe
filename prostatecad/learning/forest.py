"""The forest kernel as a scikit-learn estimator."""

import math
import numbers
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from prostatecad.learning.trees import Shape, grow_forests


class SmallForestClassifier(ClassifierMixin, BaseEstimator):
    """`RandomForestClassifier` for two classes and small tables. The parameters mean what they do there."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        max_features: int | None = None,
        min_samples_leaf: int = 1,
        random_state: Any = None,
    ) -> None:
        """`max_features` defaults to the square root of the number of columns."""
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any) -> "SmallForestClassifier":
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise ValueError("Only binary classification is supported.")
        sizes = (
            self.n_estimators,
            len(X) if self.max_depth is None else self.max_depth,
            math.isqrt(X.shape[1]) if self.max_features is None else self.max_features,
            self.min_samples_leaf,
        )
        if not all(isinstance(size, numbers.Integral) and size > 0 for size in sizes):
            raise ValueError(
                "n_estimators, max_depth, max_features and min_samples_leaf must be whole numbers above 0."
            )
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        self.forests_ = grow_forests(X, labels, [Shape(*map(int, sizes))], seed)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        positive = self.forests_.probabilities(validate_data(self, X, dtype=float, reset=False))[:, 0]
        return np.column_stack([1 - positive, positive])[:, : len(self.classes_)]

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
