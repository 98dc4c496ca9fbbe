"""Alignment within one exam: trust the headers, and correct them only on good evidence."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

from prostatecad.errors import InputError
from prostatecad.imaging.register import Registration, register
from prostatecad.imaging.volume import Grid, Volume

MAX_SHIFT_MM = 8.0  # rectal and bladder filling move a gland by a few millimetres between series
MAX_ROTATION_DEG = 6.0
_MIN_SHIFT_MM = 0.5  # the accuracy of the search; less would only add interpolation blur
_MIN_GAIN = 0.05
_MIN_INFORMATION = 0.1  # nats; with less in common, the best match wanders by centimetres
_UNRELATED = "the images have too little in common to check the headers"


@dataclass(frozen=True)
class Alignment:
    """`transform` is for `resample`, and None when the headers stand. The figures describe what is applied."""

    reason: str
    transform: sitk.Transform | None = None
    shift_lps_mm: tuple[float, ...] = (0.0, 0.0, 0.0)  # how far the image was displaced, at the mask's centre
    rotation_deg: float = 0.0
    gain: float = 0.0  # relative rise in mutual information

    def applied(self, moving: Volume) -> Volume:
        """The same voxels in their corrected places. Nothing is interpolated."""
        if self.transform is None:
            return moving
        back, grid = self.transform.GetInverse(), moving.grid
        axes = [back.TransformVector(axis, grid.origin_mm) for axis in grid.direction.T.tolist()]
        moved = Grid(grid.shape, grid.spacing_mm, back.TransformPoint(grid.origin_mm), np.transpose(axes))
        return dataclasses.replace(moving, grid=moved)

    def record(self) -> dict[str, Any]:
        """For result.json."""
        return {
            "corrected": self.transform is not None,
            "reason": self.reason,
            "shift_mm": math.hypot(*self.shift_lps_mm),
            "shift_lps_mm": self.shift_lps_mm,
            "rotation_deg": self.rotation_deg,
            "information_gain": self.gain,
        }


def align(fixed: Volume, moving: Volume, mask: np.ndarray, *, max_shift_mm: float = MAX_SHIFT_MM) -> Alignment:
    """The small rigid correction of a 3D `moving` image around `mask`, which is boolean and on the fixed grid.

    A translation is tried first. Rotation must earn its place, because a round gland hardly constrains it.
    """
    moving = moving.canonical()
    try:
        shifted, turned = (register(fixed, moving, mask, kind) for kind in ("translation", "rigid"))
    except InputError:
        return Alignment(_UNRELATED)
    objection = _objection(shifted, max_shift_mm)
    if _objection(turned, max_shift_mm) is None and turned.gain > shifted.gain + _MIN_GAIN * (1 + shifted.gain):
        best = turned
    elif objection is None:
        best = shifted
    else:
        return Alignment(objection)
    centre = fixed.grid.to_lps(np.argwhere(mask).mean(axis=0))
    shift = np.subtract(best.transform.TransformPoint(centre.tolist()), centre)
    reason = f"a correction of {np.linalg.norm(shift):.1f} mm improved the match by {best.gain:.0%}"
    return Alignment(reason, best.transform, tuple(shift.tolist()), _rotation_deg(best.transform), best.gain)


def _objection(found: Registration, max_shift_mm: float) -> str | None:
    if found.information_after < _MIN_INFORMATION:
        return _UNRELATED
    if found.max_shift_mm > max_shift_mm or _rotation_deg(found.transform) > MAX_ROTATION_DEG:
        return f"the best match, {found.max_shift_mm:.1f} mm away, is not a plausible movement"
    if found.mean_shift_mm < _MIN_SHIFT_MM or found.gain < _MIN_GAIN:
        return "no correction improves on the headers"
    return None


def _rotation_deg(transform: sitk.Transform) -> float:
    if not isinstance(transform, sitk.Euler3DTransform):
        return 0.0
    return math.degrees(math.acos(min((np.trace(np.reshape(transform.GetMatrix(), (3, 3))) - 1) / 2, 1.0)))
