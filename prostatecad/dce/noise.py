"""The noise level of a curve."""

import numpy as np


def noise_sd(curves: np.ndarray) -> np.ndarray:
    """From second differences along the last axis, which a smooth curve hardly touches."""
    return np.median(np.abs(np.diff(curves, 2)), axis=-1) / (0.6745 * np.sqrt(6))
