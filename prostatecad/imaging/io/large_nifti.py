"""Writing large NIfTI files in less time and memory than ITK takes."""

import struct
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from prostatecad.imaging.io.files import write_volume
from prostatecad.imaging.io.nifti import HEADER_BYTES
from prostatecad.imaging.io.sidecar import write_sidecar
from prostatecad.imaging.volume import Acquisition, Grid, Volume

_GZIP_WBITS = 31  # zlib's code for a gzip wrapper
_FEW_BLANKS = 0.25
_FRAME_COUNT_AT = 48  # bytes into the header: dim[4] of nifti1.h


def write_noisy_map(volume: Volume, path: Path) -> None:
    """Write a .nii.gz whose voxels are mostly noisy floats. Searching those for repeats takes long and finds none.

    Only runs of blanks shrink much, so a map with few blanks is not compressed at all.
    """
    level = zlib.Z_BEST_SPEED if np.isnan(volume.array).mean() > _FEW_BLANKS else zlib.Z_NO_COMPRESSION
    plain = path.with_suffix("")
    write_volume(volume, plain)
    packer = zlib.compressobj(level, wbits=_GZIP_WBITS, strategy=zlib.Z_RLE)
    path.write_bytes(packer.compress(plain.read_bytes()) + packer.flush())
    plain.unlink()


def write_series_by_slice(
    path: Path, grid: Grid, unit: str, acquisition: Acquisition, frames_of_slice: Callable[[int], np.ndarray]
) -> None:
    """Write an uncompressed .nii and its sidecar. `frames_of_slice(k)` is (frame, j, i), of two frames or more."""
    # ITK writes the header, for the shortest series that it keeps as 4D.
    write_volume(Volume(np.zeros((2, *grid.shape), np.float32), grid, unit), path)
    with path.open("r+b") as file:
        for k in range(grid.shape[0]):
            frames = np.ascontiguousarray(frames_of_slice(k), np.float32)
            for number, pixels in enumerate(frames):
                file.seek(HEADER_BYTES + (number * grid.shape[0] + k) * pixels.nbytes)
                file.write(pixels.data)
        file.seek(_FRAME_COUNT_AT)
        file.write(struct.pack("=h", len(frames)))
    write_sidecar(path, acquisition)
