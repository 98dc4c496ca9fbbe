"""Ranking features and removing redundant ones. Call these on training rows only."""

import numpy as np

REDUNDANT = 0.75


def unit_columns(X: np.ndarray) -> np.ndarray:
    """Each column centred and of length 1, so that products are Pearson correlations. A constant one becomes zero."""
    centred = X - X.mean(axis=0, dtype=float)
    length = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    # Centring a constant leaves rounding errors, which would otherwise be scaled up into a feature.
    varies = np.ptp(X, axis=0) > 1e-12 * np.abs(X).max(axis=0)
    centred *= np.divide(1, length, out=np.zeros_like(length), where=varies & (length > 0))
    return centred


def r_squared(unit: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The share of the labels' variance that each of the `unit_columns` explains."""
    return (unit_columns(np.asarray(y, float)[:, None])[:, 0] @ unit) ** 2


def prune_correlated(
    unit: np.ndarray, merit: np.ndarray, *, limit: float = REDUNDANT, count: int | None = None
) -> np.ndarray:
    """Indices of `unit_columns`, best first, of which no two have an absolute correlation above `limit`.

    Of two redundant columns the one with less `merit` goes; at equal merit, the later. Constant columns and those
    with NaN merit always go. `count` stops the search early, and gives the first entries of the full answer.
    """
    correlations = None if count else unit.T @ unit
    free = unit.any(axis=0) & ~np.isnan(merit)
    kept: list[int] = []
    for column in np.argsort(-merit, kind="stable").tolist():
        if free[column]:
            kept.append(column)
            if len(kept) == count:
                break
            row = unit[:, column] @ unit if correlations is None else correlations[column]
            free &= np.abs(row) <= limit + 1e-12
    return np.array(kept, np.intp)
