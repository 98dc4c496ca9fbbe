"""Segments, and bringing them onto an image's grid."""

import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from prostatecad.errors import InputError
from prostatecad.imaging.resample import resample
from prostatecad.imaging.volume import MAX_VOXELS, Volume

MAX_LABELS = 255
MIN_OVERLAP = 0.5


@dataclass(frozen=True)
class Segment:
    """A named boolean mask on its own grid. `label` is its value in a label map, or its number in a DICOM file."""

    name: str
    mask: Volume
    label: int | None = None


def check_segments(name: str, count: int, shape: tuple[int, ...]) -> None:
    """Each segment becomes a mask of the whole grid, so the voxel limit holds for their sum."""
    if count * math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{name} has {count:,} segments of {math.prod(shape):,} voxels. The limit is {MAX_VOXELS:,} in all: "
            "crop it, or keep only the segments that you need."
        )


def segments_of_labels(labels: Volume, name: str, wanted: str | None = None) -> list[Segment]:
    """One segment per non-zero value, or only that of the value `wanted` if the map has it.

    A map with a single value takes `name`; an empty map gives none.
    """
    if labels.frame_count > 1:
        raise InputError(f"{name} has {labels.frame_count} frames. A mask must be a single 3D label map.")
    values = np.unique(labels.array[(labels.array != 0) & np.isfinite(labels.array)]).astype(float)
    if len(values) > MAX_LABELS or np.abs(values - values.round()).max(initial=0) > 1e-3:
        raise InputError(
            f"{name} has {len(values):,} different values, like an image. A mask needs whole-number labels."
        )
    kept = [value for value in values if str(round(value)) == wanted] or list(values)
    check_segments(name, len(kept), labels.grid.shape)
    return [
        Segment(
            name if len(values) == 1 else f"{name} {value:.0f}",
            labels.with_array(labels.array == value, ""),
            round(value),
        )
        for value in kept
    ]


def overlap(mask: Volume, image: Volume) -> float:
    """The share of a non-empty mask that lies inside the image."""
    voxels = np.argwhere(mask.array)
    return float(image.grid.contains(mask.grid.to_lps(voxels[:: len(voxels) // 200_000 + 1])).mean())


def place_mask(mask: Volume, image: Volume, name: str, *, transform: sitk.Transform | None = None) -> np.ndarray:
    """A mask (any non-zero voxel) as a boolean (k, j, i) array on the image's grid. An empty mask stays empty.

    Refuses a mask of another exam, or one that lies mostly outside the image. `transform` maps the image's voxels
    into the mask. A segment smaller than the image's voxels gets the voxel that holds its centre.
    """
    mask = mask.with_array(mask.array if mask.array.dtype == bool else np.nan_to_num(mask.array) != 0)
    if not mask.array.any():
        return np.zeros(image.grid.shape, bool)
    inside = overlap(mask, image)
    ours, theirs = mask.acquisition.frame_of_reference, image.acquisition.frame_of_reference
    if transform is None and ours and theirs and ours != theirs:
        raise InputError(
            f"The {name} mask was drawn on another exam: its frame of reference is not the image's "
            f"({inside:.0%} of it overlaps). Give the mask of this exam."
        )
    if transform is None and inside < MIN_OVERLAP:
        raise InputError(f"Only {inside:.0%} of the {name} mask lies inside the image. Is it from another exam?")
    part = mask.cropped(mask.grid.box_around(mask.array, max(mask.spacing_mm)))
    # The margin settles exact ties the same way whichever way the axes run.
    placed = resample(part, image.grid, transform=transform, outside=0).array > 0.5 - 1e-4
    if not placed.any() and transform is None:
        centre = image.grid.to_index(part.grid.to_lps(np.argwhere(part.array).mean(axis=0)))
        placed[tuple(np.clip(centre.round().astype(int), 0, np.array(placed.shape) - 1))] = True
    return placed


def dice(one: np.ndarray, other: np.ndarray) -> float:
    """Overlap of two boolean arrays. NaN if both are empty."""
    total = np.count_nonzero(one) + np.count_nonzero(other)
    return 2 * np.count_nonzero(one & other) / total if total else float("nan")
