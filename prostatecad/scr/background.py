"""The normal gland as a Gaussian, and what is measured against it: ACE and the signal-to-clutter ratios.

Spectra are (channel, ...) arrays. Equation numbers are those of the appendix of Mayer et al.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from prostatecad.errors import InputError
from prostatecad.scr.settings import CHANNEL_TITLES

MIN_VOXELS_PER_CHANNEL = 50
_MIN_OWN_VARIANCE = 1e-4  # share of a channel's variance that the others must leave unexplained
_GAMMAS = np.concatenate([[0.0], np.geomspace(1e-5, 1, 501)])
_FOLDS = 5
_CHUNK = 8192  # voxels at a time, so that the temporaries stay in cache


class Background:
    """From finite `spectra` (channel, voxel) in slice order. Refuses too few voxels and redundant channels."""

    def __init__(self, spectra: np.ndarray, channels: Sequence[str] | None = None) -> None:
        size, self.count = spectra.shape
        self.channels = tuple(channels or (f"channel {number + 1}" for number in range(size)))
        if self.count < MIN_VOXELS_PER_CHANNEL * size:
            raise InputError(
                f"The background is too small: {self.count} voxels of the gland lie clear of the tumour and have "
                f"every channel, and {MIN_VOXELS_PER_CHANNEL * size} are needed. Give a mask of the whole gland."
            )
        self.mean = spectra.mean(axis=1, dtype=float)
        self._level = np.abs(spectra).mean(axis=1, dtype=float)
        self._centred = spectra - self.mean[:, None]
        self.covariance = self._centred @ self._centred.T / (self.count - 1)
        self.sd = np.sqrt(np.diag(self.covariance))
        for name in np.array(self.channels)[self.sd <= 1e-5 * self._level]:
            raise InputError(f"The {_title(name)} channel is constant in the gland. Check that image, or leave it out.")
        self.correlation = self.covariance / np.outer(self.sd, self.sd)
        self._refuse_duplicates()
        self.whitening = matrix_power(self.correlation, -0.5) / self.sd

    def whiten(self, spectrum: np.ndarray) -> np.ndarray:
        """Of all whitenings, the one that is free of units and keeps each axis nearest to its channel."""
        return self.whitening @ (spectrum - self.mean)

    def dewhiten(self, whitened: np.ndarray) -> np.ndarray:
        return self.mean + np.linalg.solve(self.whitening, whitened)

    def ace(self, spectra: np.ndarray, signature: np.ndarray, *, squared: bool = True) -> np.ndarray:
        """The cosine between each whitened spectrum and the signature, squared with its sign kept. NaN stays NaN."""
        target = self.whiten(signature)
        if not target @ target > 1e-12:
            raise InputError("The signature is the same as the background's mean. Mark tissue that stands out.")
        rows = np.vstack([self.whitening, target @ self.whitening / np.linalg.norm(target)]).astype(np.float32)
        mean = self.mean.astype(np.result_type(spectra, np.float32))[:, None]
        flat = spectra.reshape(len(mean), -1)
        scores = np.empty(flat.shape[1], np.float32)
        for at in range(0, len(scores), _CHUNK):
            z = rows @ (flat[:, at : at + _CHUNK] - mean).astype(np.float32, copy=False)
            length2 = np.einsum("cn,cn->n", z[:-1], z[:-1]) + np.float32(1e-30)
            scores[at : at + _CHUNK] = z[-1] * np.abs(z[-1]) / length2 if squared else z[-1] / np.sqrt(length2)
        return np.clip(scores, -1, 1, out=scores).reshape(spectra.shape[1:])

    def scr(self, signature: np.ndarray) -> float:
        """Equation 1."""
        return float(np.sum(self.whiten(signature) ** 2))

    def filtered_scr(self, signature: np.ndarray, removed: int, *, as_published: bool = False) -> float | None:
        """Equations 2 to 4, without the `removed` weakest components. None if that leaves none.

        Components are those of the standardised channels; as published, they depend on the channels' units.
        """
        if removed >= len(self.mean):
            return None
        scale = np.ones_like(self.sd) if as_published else self.sd
        variances, axes = np.linalg.eigh(self.covariance / np.outer(scale, scale))
        return float(np.sum((((signature - self.mean) / scale @ axes) ** 2 / variances)[removed:]))

    def regularised_scr(
        self, signature: np.ndarray, *, modified: bool, as_published: bool = False
    ) -> tuple[float, float]:
        """SCR and gamma, with the covariance shrunk to its diagonal (modified, equation 6) or a sphere (9).

        The sphere is that of channels relative to their mean magnitude, and gamma is the value under which
        held-out slabs of the gland are most likely. As published: raw units, and equations 8 and 11 as printed.
        """
        level2 = np.ones_like(self.sd) if as_published else self._level**2

        def spectrum(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Axes in which the target is the identity and the covariance diagonal; that diagonal at each gamma."""
            variances = np.maximum(np.diag(covariance), 1e-12 * self.sd**2)
            scale = np.sqrt(variances if modified else level2 * np.mean(variances / level2))
            values, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
            return axes / scale[:, None], np.outer(1 - _GAMMAS, np.maximum(values, 1e-30)) + _GAMMAS[:, None]

        def cost(covariance: np.ndarray, scatter: np.ndarray, count: int) -> np.ndarray:
            axes, shrunk = spectrum(covariance)
            return (np.diag(axes.T @ scatter @ axes) / shrunk + count * np.log(shrunk)).sum(axis=1)

        in_sample = [(self.covariance, self.covariance * (self.count - 1), 1)]
        best = int(np.argmin(sum(cost(*fold) for fold in (in_sample if as_published else self._folds))))
        axes, shrunk = spectrum(self.covariance)
        return float(np.sum(((signature - self.mean) @ axes) ** 2 / shrunk[best])), float(_GAMMAS[best])

    @cached_property
    def _folds(self) -> list[tuple[np.ndarray, np.ndarray, int]]:
        """Per slab: the covariance of the rest, the slab's scatter about the rest's mean, and its size."""
        folds = []
        for slab in np.array_split(self._centred, _FOLDS, axis=1):
            count, rest = slab.shape[1], self.count - slab.shape[1]
            total, scatter = slab.sum(axis=1), slab @ slab.T
            offset = np.outer(total, total) / rest  # the rest's mean is -total / rest
            covariance = (self.covariance * (self.count - 1) - scatter - offset) / (rest - 1)
            folds.append((covariance, scatter + offset * (2 + count / rest), count))
        return folds

    def _refuse_duplicates(self) -> None:
        variances, axes = np.linalg.eigh(self.correlation)
        if variances[0] < _MIN_OWN_VARIANCE:
            names = " and ".join(_title(name) for name in np.array(self.channels)[np.abs(axes[:, 0]) > 0.05])
            raise InputError(f"The {names} channels duplicate each other. Check those images, or leave one out.")


def matrix_power(symmetric: np.ndarray, power: float) -> np.ndarray:
    values, axes = np.linalg.eigh(symmetric)
    return axes * values**power @ axes.T


def _title(channel: str) -> str:
    return CHANNEL_TITLES.get(channel, channel)
