"""A trained RBF support vector machine with Platt's probabilities. Applying one needs only numpy and scipy."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from prostatecad.errors import InputError

_KERNEL_ENTRIES = 500_000  # per chunk, which then stays in the processor's cache
_CLIPPED_PERCENT = 0.5
_SCALARS = ("intercept", "c", "gamma", "slope", "offset", "threshold")


@dataclass(frozen=True, eq=False)
class Scaling:
    """Z-scores after clipping, so that one failed fit can neither flatten a feature nor fall outside the kernel."""

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray) -> "Scaling":
        ordered = np.sort(features, axis=0)  # with this, the percentiles take half the time
        low, high = np.percentile(ordered, (_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT), axis=0)
        clipped = np.clip(features, low, high)
        return cls(low, high, clipped.mean(axis=0), np.where(high > low, clipped.std(axis=0), 1.0))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (np.clip(features, self.low, self.high) - self.centre) / self.spread


def squared_distances(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    distances = one @ (-2 * other.T)
    distances += (one**2).sum(axis=1)[:, None]
    distances += (other**2).sum(axis=1)
    return distances


def rbf_kernel(distances: np.ndarray, gamma: float) -> np.ndarray:
    exponent = distances * -gamma
    return np.exp(np.maximum(exponent, -60, out=exponent), out=exponent)  # subnormal numbers are very slow


@dataclass(frozen=True, eq=False)
class Svm:
    """Features are (row, feature), unscaled. A row with a missing feature gets NaN."""

    scaling: Scaling
    support: np.ndarray  # scaled
    weights: np.ndarray
    intercept: float
    c: float
    gamma: float
    slope: float  # of Platt's sigmoid
    offset: float
    threshold: float  # the probability that best parted the classes in training

    def decision(self, features: np.ndarray) -> np.ndarray:
        chunks = np.array_split(features, len(features) * len(self.support) // _KERNEL_ENTRIES + 1)
        kernels = (rbf_kernel(squared_distances(self.scaling(chunk), self.support), self.gamma) for chunk in chunks)
        return np.concatenate([kernel @ self.weights for kernel in kernels]) + self.intercept

    def probability(self, features: np.ndarray) -> np.ndarray:
        return expit(self.slope * self.decision(features) + self.offset)

    def recalibrated(self, intercept: float, slope: float) -> "Svm":
        """The machine whose log-odds are intercept + slope * its own. The threshold moves with them."""
        threshold = float(expit(intercept + slope * logit(self.threshold)))
        offset = intercept + slope * self.offset
        return dataclasses.replace(self, slope=slope * self.slope, offset=offset, threshold=threshold)

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        """The machine as the arrays of a model file."""
        return {
            f"{prefix}scaling": np.array(list(vars(self.scaling).values())),
            f"{prefix}support": self.support,
            f"{prefix}weights": self.weights,
            f"{prefix}scalars": np.array([getattr(self, name) for name in _SCALARS]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "Svm":
        parts = [arrays[prefix + name] for name in ("scaling", "support", "weights", "scalars")]
        scaling, support, weights, scalars = parts
        shapes = [(4, *support.shape[1:]), (weights.size, *scaling.shape[-1:]), support.shape[:1], (len(_SCALARS),)]
        if [part.shape for part in parts] != shapes or not all(np.isfinite(part).all() for part in parts):
            raise InputError("The model file is damaged: the parts of its SVM do not fit together. Train it again.")
        return cls(Scaling(*scaling), support, weights, *scalars.tolist())
