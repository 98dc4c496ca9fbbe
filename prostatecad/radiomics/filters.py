"""The Laplacian of Gaussian, as pyradiomics and as IBSI define it."""

import math
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from prostatecad.errors import InputError
from prostatecad.imaging.itk import to_itk
from prostatecad.imaging.volume import Volume

TRUNCATE = 4  # standard deviations
_RECURSIVE_MINIMUM = 4  # voxels along each axis


def laplacian_of_gaussian(
    image: Volume, sigma_mm: float, *, axes: Sequence[int] = (0, 1, 2), padding: str = "reflect"
) -> Volume:
    """IBSI's filter (L6PA) along some array axes. `padding` is a mode of scipy.ndimage. NaN voxels stay NaN.

    Derivatives are per voxel, as in IBSI's references. Where voxels are not cubes, that is the shortest side.
    """
    from scipy import ndimage

    array, spacing = _filled(image), image.spacing_mm[::-1]
    finest = min(spacing[axis] for axis in axes)
    total = np.zeros(array.shape)
    for derived in axes:
        term = array
        for axis in axes:
            sigma = sigma_mm / spacing[axis]
            reach = math.floor(TRUNCATE * sigma + 0.5) or 1
            squares = np.arange(-reach, reach + 1.0) ** 2
            weights = np.exp(-squares / (2 * sigma**2)) + 1e-30
            weights /= weights.sum()
            if axis == derived:
                # Sampled moments in place of sigma^2 and sigma^4: across thick slices the textbook kernel would
                # answer to a constant. This one gives 0 for a constant and 2 for x^2 at any sigma.
                weights = weights * (squares - weights @ squares)
                weights *= 2 / (weights @ squares) * (finest / spacing[axis]) ** 2
            term = ndimage.correlate1d(term, weights, axis, mode=padding)
        total += term
    return image.with_array(np.where(np.isfinite(image.array), total, np.nan), "")


def recursive_laplacian(image: Volume, sigma_mm: float) -> Volume:
    """pyradiomics' filter: ITK's, in 3D, per mm and times sigma squared. NaN voxels stay NaN."""
    if min(image.grid.shape) < _RECURSIVE_MINIMUM:
        raise InputError(
            f"The image is {min(image.grid.shape)} voxels thick, and pyradiomics' Laplacian of Gaussian needs "
            f"{_RECURSIVE_MINIMUM}. Use --names ibsi --dimensions 2."
        )
    filtered = sitk.LaplacianRecursiveGaussian(to_itk(image.with_array(_filled(image))), sigma_mm, True)
    return image.with_array(np.where(np.isfinite(image.array), sitk.GetArrayViewFromImage(filtered), np.nan), "")


def _filled(image: Volume) -> np.ndarray:
    """The voxels as floats, each hole filled from its nearest neighbour so that it does not spread."""
    array = np.asarray(image.array, float)
    unknown = ~np.isfinite(array)
    if not unknown.any():
        return array
    from scipy import ndimage

    nearest = ndimage.distance_transform_edt(
        unknown, image.spacing_mm[::-1], return_distances=False, return_indices=True
    )
    return array[tuple(nearest)]
