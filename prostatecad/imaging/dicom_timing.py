"""When each slice of a DICOM series was acquired."""

import re
from collections.abc import Sequence

import numpy as np

from prostatecad.imaging.dicom_slices import Slice

_DAY_S = 86_400
_TIME = re.compile(r"(\d\d):?(\d\d):?(\d\d(?:\.\d*)?)?")


def seconds_of_day(text: str | None, *, dated: bool = False) -> float | None:
    """The clock time in a DICOM TM value, or in a DT value if `dated`."""
    found = _TIME.match((text or "")[8 if dated else 0 :])
    return None if found is None else int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3] or 0)


def slice_times(slices: Sequence[Slice], location: np.ndarray) -> np.ndarray | None:
    """Seconds per slice, from the first clock that tells apart all slices at each location; else None.

    Content and series times are those of reconstruction or export, so they serve only where no time of
    acquisition is recorded at all.
    """
    acquired = False
    for key in (
        "FrameAcquisitionDateTime",
        "FrameReferenceDateTime",
        "AcquisitionTime",
        "AcquisitionDateTime",
        "TriggerTime",
        "TemporalPositionTimeOffset",
        "ContentTime",
        "SeriesTime",
    ):
        if acquired and key == "ContentTime":
            break
        times = _clock(slices, key)
        if times is not None:
            if len(set(zip(location.tolist(), times.tolist(), strict=True))) == len(slices):
                return times
            acquired = True
    return None


def _clock(slices: Sequence[Slice], key: str) -> np.ndarray | None:
    if key in ("TriggerTime", "TemporalPositionTimeOffset"):
        times = np.array([piece.number(key) for piece in slices], dtype=float)
        if key == "TriggerTime" and np.isfinite(times).any():
            times = np.nan_to_num(times) / 1000  # GE leaves it out of the first phase
    else:
        times = np.array([seconds_of_day(piece.text(key), dated="DateTime" in key) for piece in slices], dtype=float)
        # De-identification often flattens dates, so midnight is found from the clock alone.
        if np.ptp(times) > _DAY_S / 2:
            times[times < _DAY_S / 2] += _DAY_S
    return times if np.isfinite(times).all() else None
