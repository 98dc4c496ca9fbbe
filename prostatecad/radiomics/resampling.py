"""Bringing an image and its mask to another voxel size."""

import itertools
import math

import numpy as np

from prostatecad.errors import InputError
from prostatecad.imaging.resample import resample
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.radiomics.settings import Extraction

MAX_BOX_VOXELS = 40_000_000
_SPLINE_REACH = 14  # voxels; a cubic spline feels a voxel this far away by 1e-8
_KRIGING_NEIGHBOURS = np.array(list(itertools.product(range(-1, 3), repeat=3)))


def check_box(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_BOX_VOXELS:
        raise InputError(
            f"The box around the mask has {math.prod(shape):,} voxels. The limit is {MAX_BOX_VOXELS:,}: "
            "give a larger --spacing or a smaller mask."
        )


def resampled(
    image: Volume, mask: np.ndarray, spacing_mm: np.ndarray, margin_mm: float, settings: Extraction
) -> tuple[Volume, np.ndarray]:
    """The part of the image around a non-empty mask, and that mask, at a new spacing (k, j, i)."""
    old, size = np.array(image.spacing_mm[::-1]), np.array(image.grid.shape)
    box = image.grid.box_around(mask)
    low, high = np.array([[part.start, part.stop] for part in box]).T - 0.5
    corner = settings.alignment == "corner"
    if corner:
        spacing_mm = np.where(high - low > 1, spacing_mm, old)  # pyradiomics leaves a single slice as it is
    step = spacing_mm / old
    count = np.ceil(size / step - 1e-9)
    if corner and np.allclose(step, 1):
        step, start, first, last = np.ones(3), 0, low + 0.5 - settings.padding, high - 0.5 + settings.padding
    elif corner:
        start, ratio = (step - 1) / 2, old / spacing_mm
        first, last = np.floor(low * ratio - settings.padding), np.ceil(high * ratio + settings.padding)
    else:
        start, reach = (size - 1 - step * (count - 1)) / 2, margin_mm / old + 1
        first, last = np.floor((low - reach - start) / step), np.ceil((high + reach - start) / step)
    first, last = np.maximum(first, 0), np.minimum(last, count - 1)
    origin = image.grid.to_lps(start + first * step)
    grid = Grid(tuple(last - first + 1), tuple((step * old)[::-1]), tuple(origin), image.grid.direction)
    check_box(grid.shape)

    near = tuple(
        slice(max(math.floor(a) - _SPLINE_REACH, 0), math.ceil(b) + _SPLINE_REACH)
        for a, b in zip(start + first * step, start + last * step, strict=True)
    )
    source = image.cropped((near[0], near[1], near[2]))
    source = source.with_array(source.array.astype(float))
    shares = source.with_array(mask[near].astype(float))
    inside = resample(shares, grid, interpolation="nearest" if corner else "linear", outside=0).array >= 0.5 - 1e-6
    if settings.interpolation == "kriging":
        return kriged(source, grid), inside
    result = resample(source, grid, interpolation=settings.interpolation, outside=0 if corner else np.nan)
    if corner and image.array.dtype.kind in "iu":  # pyradiomics keeps the voxel type, and so truncates
        limits = np.iinfo(image.array.dtype)
        result = result.with_array(np.trunc(result.array).clip(limits.min, limits.max))
    elif corner:
        result = result.with_array(result.array.astype(image.array.dtype))
    return result, inside


def kriged(image: Volume, grid: Grid) -> Volume:
    """Ordinary kriging onto a grid with the same axes, from the 4 x 4 x 4 voxels around each point.

    The variogram is linear with no nugget, so it has no parameter to fit. Edge voxels are repeated outwards. Beside
    NaN voxels the value is interpolated linearly.
    """
    spacing = np.array(image.spacing_mm[::-1])
    count = len(_KRIGING_NEIGHBOURS)
    system = np.ones((count + 1, count + 1))
    system[:count, :count] = np.linalg.norm((_KRIGING_NEIGHBOURS[:, None] - _KRIGING_NEIGHBOURS) * spacing, axis=-1)
    system[count, count] = 0
    solver = np.linalg.inv(system)[:, :count]  # every neighbourhood has the same shape

    start, step = image.grid.to_index(grid.origin_mm), np.array(grid.spacing_mm[::-1]) / spacing
    indices, squares, kinds = [], [], []
    for axis in range(3):
        below, part = np.divmod(np.round(start[axis] + step[axis] * np.arange(grid.shape[axis]), 9), 1)
        offsets, kind = np.unique(part.round(9), return_inverse=True)
        indices.append((below[:, None] + np.arange(-1, 3)).astype(int).clip(0, image.grid.shape[axis] - 1))
        squares.append(((offsets[:, None] - np.arange(-1, 3)) * spacing[axis]) ** 2)
        kinds.append(kind)
    in_plane = squares[1][:, None, None, :, None] + squares[2][None, :, None, None, :]
    array = np.empty(grid.shape)
    for number, across in enumerate(squares[0]):
        distances = np.sqrt(across[:, None, None] + in_plane).reshape(*in_plane.shape[:2], count)
        weights = (distances @ solver[:count] + solver[count])[np.ix_(kinds[1], kinds[2])]
        for k in np.flatnonzero(kinds[0] == number):
            around = image.array[
                indices[0][k][:, None, None], indices[1][:, None, None, :, None], indices[2][None, :, None, None, :]
            ]
            array[k] = np.einsum("jin,jin->ji", weights, around.reshape(weights.shape))
    if not np.isfinite(array).all():
        array = np.where(np.isfinite(array), array, resample(image, grid).array)
    return Volume(array, grid, image.unit, image.acquisition)
