"""Quantitative T2, and the intensity correction of T2-weighted images."""

import numpy as np

from prostatecad.errors import InputError
from prostatecad.imaging.diffusion import fit_adc
from prostatecad.imaging.volume import Volume

MAX_T2_MS = 2000.0  # urine; a signal that hardly decays gives anything above


def fit_t2_ms(echoes: Volume) -> Volume:
    """A mono-exponential fit to each voxel of a multi-echo series. NaN where a signal is not positive."""
    times = np.array(echoes.acquisition.echo_times_ms or ())
    if len(times) != echoes.frame_count or len(set(times)) < 2:
        raise InputError(
            f"The multi-echo T2 has {echoes.frame_count} frames and {len(set(times))} known echo times. It needs two "
            "or more echoes, with their times in the DICOM headers or as EchoTime in a .json beside the file."
        )
    rate_per_ms = fit_adc(echoes.array.astype(np.float32), times)[1] * 1e-6  # the same decay, with TE for b
    return echoes.with_array(1 / np.maximum(rate_per_ms, 1 / MAX_T2_MS), "ms")


def standard_t2(t2_map: Volume) -> Volume:
    """A ready-made map in ms, whether it was stored in ms or s."""
    positive = t2_map.array[t2_map.array > 0]
    factor = 1000 if positive.size and np.median(positive) < 5 else 1
    return t2_map.with_array(np.minimum(t2_map.array.astype(np.float32) * factor, MAX_T2_MS), "ms")


def without_shading(t2w: Volume) -> Volume:
    """Divided by an exponential ramp, which is how a surface coil shades a few centimetres of tissue.

    The slope on each axis in plane is the median ratio of neighbours. Shading tilts every such ratio, whereas the
    border of a zone or a tumour changes few of them. Slices are too far apart for that to hold between them.
    """
    log, ramp = np.log(np.where(t2w.array > 0, t2w.array, np.nan)), np.zeros(t2w.grid.shape)
    for axis, index in enumerate(np.indices(t2w.grid.shape, sparse=True)[1:], 1):
        steps = np.diff(log, axis=axis)
        if (known := steps[np.isfinite(steps)]).size:
            ramp += np.median(known) * (index - index.mean())
    return t2w.with_array(t2w.array / np.exp(ramp))
