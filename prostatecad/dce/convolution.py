"""The Tofts integral of a piecewise-linear AIF, exact at any time."""

import numpy as np

from prostatecad.dce.aif import Aif


class LeakageCurves:
    """The integral of Cp(u) exp(-kep (t - u)) du in mM min, for each of several rates, which may be zero."""

    def __init__(self, aif: Aif, kep_per_min: np.ndarray) -> None:
        self._aif, self._kep = aif, np.asarray(kep_per_min, dtype=float)
        decay, gain = self._step(np.diff(aif.times_s), aif.plasma_mm[:-1], aif.plasma_mm[1:])
        self._at_samples = np.zeros((len(aif.times_s), len(self._kep)))
        for n in range(len(decay)):
            self._at_samples[n + 1] = self._at_samples[n] * decay[n] + gain[n]

    def at(self, times_s: np.ndarray) -> np.ndarray:
        """(time, rate)."""
        aif = self._aif
        times = np.maximum(times_s, aif.times_s[0])
        last = np.searchsorted(aif.times_s, times, side="right") - 1
        decay, gain = self._step(times - aif.times_s[last], aif.plasma_mm[last], aif.at(times))
        return self._at_samples[last] * decay + gain

    def _step(self, seconds: np.ndarray, start_mm: np.ndarray, end_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        minutes = seconds[:, None] / 60
        x = minutes * self._kep
        small = x < 1e-4  # where the closed forms cancel
        safe = np.where(small, 1.0, x)
        flat = np.where(small, 1 - x / 2, -np.expm1(-safe) / safe)
        ramp = np.where(small, 0.5 - x / 6, (1 - flat) / safe)
        return np.exp(-x), minutes * (start_mm[:, None] * flat + (end_mm - start_mm)[:, None] * ramp)
