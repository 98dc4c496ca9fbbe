"""Segments from DICOM SEG and RTSTRUCT files."""

import math
import warnings
from pathlib import Path

from pydicom.dataset import Dataset

from prostatecad.errors import InputError
from prostatecad.imaging.dicom_slices import DAMAGE, damaged, dicom_paths, read_dataset
from prostatecad.imaging.masks import Segment, check_segments
from prostatecad.imaging.rtstruct import rtstruct_segments
from prostatecad.imaging.volume import Acquisition, Grid, Volume, check_size, check_stored


def dicom_segments(source: Path, reference: Grid | None) -> list[Segment] | None:
    """Of the one SEG or RTSTRUCT at a path. None if there is neither."""
    found = {
        dataset.get("SOPInstanceUID"): (path, dataset)
        for path in dicom_paths(source)
        if (dataset := read_dataset(path)) is not None and dataset.get("Modality") in ("SEG", "RTSTRUCT")
    }
    if len(found) > 1:
        raise InputError(f"{source.name} holds {len(found)} segmentation files. Give the one that you mean.")
    return _segments(*next(iter(found.values())), reference) if found else None


def _segments(path: Path, dataset: Dataset, reference: Grid | None) -> list[Segment]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return rtstruct_segments(dataset, reference) if dataset.Modality == "RTSTRUCT" else _seg(path, dataset)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, OverflowError, RuntimeError, *DAMAGE) as error:
        raise damaged(path) from error


def _seg(path: Path, dataset: Dataset) -> list[Segment]:
    import highdicom  # slow to import, and most runs have no SEG

    stored = int(dataset.get("NumberOfFrames", 1)), dataset.Rows, dataset.Columns
    check_size(path.name, stored)
    check_stored(path.name, math.prod(stored) // 8, path.stat().st_size)  # a voxel may be one bit
    segmentation = highdicom.seg.segread(path)
    # Empty slices are not stored, so two frames far apart stand for all those between them.
    if (geometry := segmentation.get_volume_geometry()) is not None:
        check_segments(path.name, len(segmentation.segment_numbers), geometry.spatial_shape)
    facts = Acquisition(frame_of_reference=dataset.get("FrameOfReferenceUID"))
    segments = []
    for number in segmentation.segment_numbers:
        volume = segmentation.get_volume(segment_numbers=[number])
        grid = Grid.from_affine(volume.spatial_shape, volume.affine[:, [2, 1, 0, 3]])
        name = segmentation.get_segment_description(number).segment_label
        segments.append(Segment(name, Volume(volume.array[..., 0] >= 0.5, grid, "", facts), number))
    return segments
