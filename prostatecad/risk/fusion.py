"""Registering PET to MRI around the prostate."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prostatecad.errors import InputError
from prostatecad.imaging.align import Alignment, blurred
from prostatecad.imaging.register import register
from prostatecad.imaging.resample import resample
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.risk.uptake import around, corners

_SPACING_MM = 2.5
_PET_BLUR_MM = 2.0  # sigma; it brings the MRI to about the PET's resolution
_CONTEXT_MM = 20.0  # around the gland, to take in the bladder and the muscles
_MAX_SHIFT_MM = 25.0
_MIN_INFORMATION = 0.15  # nats
_MIN_GAIN = 0.03


@dataclass(frozen=True, eq=False)
class Fusion:
    """`matrix` takes LPS positions of the PET to where they are in the MRI."""

    matrix: np.ndarray
    shift_mm: float
    reason: str

    def moved(self, volume: Volume) -> Volume:
        """The same voxels in their new places. Nothing is interpolated."""
        return _moved(volume, self.matrix)


def register_pet(pet: Volume, mri: Volume, region: Volume, focus_lps: np.ndarray | None = None) -> Fusion:
    """A rigid fit around `region`, a mask in the MRI such as the gland. Refuses if none is plausible.

    The search starts from the headers, and also from `focus_lps`, a place in the PET's prostate, if it is far off.
    """
    part = around(mri, corners(region), _CONTEXT_MM + 10)
    size = np.array(part.grid.shape) * part.spacing_mm[::-1]
    grid = Grid(tuple(np.ceil(size / _SPACING_MM)), (_SPACING_MM,) * 3, part.grid.origin_mm, part.grid.direction)
    fixed = resample(blurred(part, _PET_BLUR_MM / np.array(part.spacing_mm[::-1])), grid)
    mask = ndimage.binary_dilation(resample(region, grid, outside=0).array > 0.1)
    centre = grid.to_lps(np.argwhere(mask).mean(axis=0))
    starts = [np.eye(4)]
    if focus_lps is not None and np.linalg.norm(centre - focus_lps) > _MAX_SHIFT_MM:
        starts.append(np.eye(4))
        starts[1][:3, 3] = centre - focus_lps
    fits = [fit for start in starts if (fit := _fit(fixed, mask, pet, start))]
    if not fits:
        raise InputError(
            "The PET and the MRI have too little in common to be registered. Align them in Slicer, harden the "
            "transform, and give --register never."
        )
    matrix = max(fits, key=lambda fit: fit[0])[1]
    shift_mm = float(np.linalg.norm(np.linalg.solve(matrix, [*centre, 1])[:3] - centre))
    reason = (
        f"The PET was moved {shift_mm:.1f} mm onto the MRI." if shift_mm > 1e-6 else "The PET fits the MRI as it is."
    )
    return Fusion(matrix, shift_mm, reason)


def drawn_on_pet(mask: Volume, pet: Volume, mris: Sequence[Volume], *, default: bool) -> bool:
    """Whether a mask was drawn on the PET, and so moves with it: by its frame of reference, or else its voxels."""
    frame = mask.acquisition.frame_of_reference
    tests = (
        lambda image: frame is not None and image.acquisition.frame_of_reference == frame,
        lambda image: np.allclose(sorted(image.spacing_mm), sorted(mask.spacing_mm), rtol=1e-3),
    )
    return next((bool(test(pet)) for test in tests if test(pet) != any(map(test, mris))), default)


def _fit(fixed: Volume, mask: np.ndarray, pet: Volume, start: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The mutual information reached from this start, and the matrix."""
    moving = around(_moved(pet, start), corners(fixed.with_array(mask)), _CONTEXT_MM + _MAX_SHIFT_MM).canonical()
    # Urine and tumour are many times hotter than all else, and would take up the whole histogram.
    moving = moving.with_array(np.log(moving.array.clip(0) + 0.3))
    try:
        coarse = register(fixed, moving, mask, "translation", margin_mm=_CONTEXT_MM, blur_mm=(8.0, 4.0, 0.0))
        shifted = Alignment("", coarse.transform).applied(moving)
        fine = register(fixed, shifted, mask, "rigid", margin_mm=_CONTEXT_MM, blur_mm=(0.0,))
    except InputError:
        return None
    if coarse.max_shift_mm > _MAX_SHIFT_MM or coarse.information_after < _MIN_INFORMATION:
        return None
    placed, information = moving, coarse.information_before
    if coarse.gain > _MIN_GAIN:
        placed, information = shifted, coarse.information_after
    if fine.information_after > (1 + _MIN_GAIN) * coarse.information_after and fine.max_shift_mm < _MAX_SHIFT_MM / 3:
        placed, information = Alignment("", fine.transform).applied(shifted), fine.information_after
    return information, placed.grid.affine @ np.linalg.inv(moving.grid.affine) @ start


def _moved(volume: Volume, matrix: np.ndarray) -> Volume:
    return dataclasses.replace(volume, grid=Grid.from_affine(volume.grid.shape, matrix @ volume.grid.affine))
