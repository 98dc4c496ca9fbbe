"""The same image with its axes stored another way."""

import dataclasses

import numpy as np

from prostatecad import Grid


def reoriented(volume, order=(2, 0, 1), flips=(True, False, True)):
    """Flip the array axes (k, j, i) marked in `flips`, then permute them. No voxel moves in the patient."""
    array, affine, lead = volume.array, volume.grid.affine, volume.array.ndim - 3
    for axis in np.flatnonzero(flips):
        array = np.flip(array, lead + axis)
        affine[:, 3] += affine[:, 2 - axis] * (volume.grid.shape[axis] - 1)
        affine[:, 2 - axis] *= -1
    array = np.ascontiguousarray(array.transpose(*range(lead), *(lead + axis for axis in order)))
    grid = Grid.from_affine(array.shape[-3:], affine[:, [*(2 - axis for axis in order[::-1]), 3]])
    return dataclasses.replace(volume, array=array, grid=grid)
