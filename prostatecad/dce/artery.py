"""Finding an artery, and deciding whether its curve can serve as the AIF."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prostatecad.dce import constants
from prostatecad.dce.aif import PARKER, parker_blood_mm
from prostatecad.dce.arrival import noise_sd
from prostatecad.dce.conversion import Sequence
from prostatecad.dce.enhancement import Enhancement
from prostatecad.dce.relaxation import concentration_from_enhancement, saturation

_FIRST_PASS_S = (-15.0, 15.0)  # around the tissue's arrival
_TAIL_FROM_S = 45.0  # after the peak, when the agent has mixed with all blood
_MIN_VOLUME_ML = 0.15
_TAIL_LIMITS = (0.5, 2.0)  # as a multiple of the population's
_MAX_INFLOW = 8.0
_PEAK_TO_TAIL = (2.0, 25.0)
_MAX_NOISE = 0.25  # of the tail


@dataclass(frozen=True, eq=False)
class ArterialCurve:
    voxels: np.ndarray  # boolean, on the series' grid
    enhancement: np.ndarray
    blood_mm: np.ndarray | None = None  # None if the curve is unusable
    problem: str | None = None
    inflow_factor: float | None = None  # by which the enhancement was raised, if it was


def find_artery(curves: Enhancement) -> np.ndarray | None:
    """The core of the largest body that fills as the bolus arrives and then empties, outside the slab's ends."""
    series, times = curves.series, curves.times_s
    reach = float(np.median(np.diff(times)))
    window = (times >= curves.arrival.time_s + _FIRST_PASS_S[0]) & (
        times <= curves.arrival.time_s + max(_FIRST_PASS_S[1], reach)
    )
    early = times < max(curves.arrival.time_s + _FIRST_PASS_S[0], times[1])
    before, late = (series.array[frames].mean(axis=0, dtype=np.float32) for frames in (early, times >= times[-3]))
    peak = series.array[window].max(axis=0).astype(np.float32)
    score = np.nan_to_num(np.where(peak - before > 1.3 * (late - before), peak - np.maximum(before, late), 0))
    smooth = ndimage.gaussian_filter(score, 1.0 / np.array(series.spacing_mm[::-1]))
    bodies, count = ndimage.label(smooth > 0.3 * smooth.max(), np.ones((3, 3, 3)))
    if not count:
        return None
    body = bodies == np.argmax(np.bincount(bodies.ravel(), smooth.ravel())[1:]) + 1
    if body.sum() * series.grid.voxel_ml < _MIN_VOLUME_ML:
        return None
    # The rim holds partial volumes. Of the core, the half with most enhancement has least inflow.
    core = body & (peak - before >= 0.7 * np.percentile((peak - before)[body], 95)) & (before > 0)
    if not core.any():
        return None
    gain = np.divide(peak, before, out=np.zeros_like(peak), where=core)
    return core & (gain >= np.median(gain[core]))


def measure_artery(
    curves: Enhancement, voxels: np.ndarray, sequence: Sequence | None, dose_scale: float
) -> ArterialCurve:
    """Blood concentration in the voxels, or the reason why their curve cannot be trusted.

    Unsaturated blood flowing into the slab adds a constant to the signal, which scales the enhancement down. A tail
    far below the population's reveals that, and gives the factor to undo it.
    """
    times = curves.times_s
    signal = np.nanmean(curves.series.array[:, voxels], axis=1, dtype=float)
    peak = int(signal.argmax())
    # The artery fills before the tissue does.
    before = signal[curves.arrival.baseline]
    before = before[before <= np.percentile(before, 25) + max(4 * noise_sd(signal), 0.002 * signal[peak])]
    enhancement = signal / max(before.mean(), 1e-12) - 1
    tail = times >= times[peak] + _TAIL_FROM_S

    def unusable(problem: str) -> ArterialCurve:
        return ArterialCurve(voxels, enhancement, problem=problem)

    if sequence is None:
        return unusable("its signal cannot be turned into concentration while the maps are relative")
    if tail.sum() < 3 or times[peak] > curves.arrival.time_s + 30:
        return unusable(f"it peaks at {times[peak]:.0f} s, too late for an artery or for this scan's length")
    late = enhancement[tail].mean()
    if not noise_sd(enhancement) < _MAX_NOISE * late:
        return unusable("it is too noisy")

    t1_ms = constants.at_field(constants.BLOOD_T1_MS, sequence.field_t)
    acquisition = sequence.tr_ms, sequence.flip_angle_deg

    def blood(factor: float) -> np.ndarray:
        return concentration_from_enhancement(factor * enhancement, t1_ms, *acquisition, sequence.relaxivity)

    usual_mm = dose_scale * parker_blood_mm(times[tail] - times[peak] + 60 * PARKER[2])
    level, factor = np.mean(blood(1)[tail]) / usual_mm.mean(), None
    if level < _TAIL_LIMITS[0]:
        shortened_ms = 1 / (1 / t1_ms + sequence.relaxivity * usual_mm / 1000)
        factor = float(np.mean(saturation(shortened_ms, *acquisition) / saturation(t1_ms, *acquisition) - 1) / late)
    if level > _TAIL_LIMITS[1] or (factor or 1) > _MAX_INFLOW:
        return unusable(f"its tail is {level:.2g} times the population's")
    blood_mm = blood(factor or 1)
    if np.isnan(blood_mm).any():
        return unusable("its peak is beyond the signal's range")
    ratio = blood_mm.max() / blood_mm[tail].mean()
    if not _PEAK_TO_TAIL[0] <= ratio <= _PEAK_TO_TAIL[1]:
        return unusable(f"its peak is {ratio:.1f} times its tail, which is not the shape of a first pass")
    return ArterialCurve(voxels, enhancement, blood_mm, inflow_factor=factor)
