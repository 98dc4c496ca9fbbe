"""Finding the acquisition that is meant among the DICOM files at a path."""

import warnings
from pathlib import Path
from typing import Literal

from prostatecad.errors import InputError
from prostatecad.imaging.dicom_series import Stack, arrange, describe, group_slices, stack_volume
from prostatecad.imaging.dicom_slices import FILE_LIST_SUFFIX, Slice, dicom_paths, read_slices
from prostatecad.imaging.volume import Volume

_DYNAMIC_FRAMES = 5  # more than a repeated scan or the usual b-values


def dicom_volumes(path: Path, which: Literal["only", "dynamic", "all"]) -> list[Volume]:
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote header values
        if which == "all":
            return [stack_volume(arrange(group)) for group in _groups(path)]
        return [stack_volume(read_stack(path) if which == "only" else read_dynamic_stack(path))]


def read_stack(path: Path) -> Stack:
    """The slices of the one DICOM acquisition at a path, with their headers."""
    return arrange(_only(_groups(path), path))


def read_dynamic_stack(path: Path) -> Stack:
    """As `read_stack`, but among several acquisitions it takes the dynamic one."""
    groups = _groups(path)
    dynamic = [group for group in groups if _is_dynamic(group)]
    original = [group for group in dynamic if group[0].image_type[:1] == ("ORIGINAL",)]
    water = [group for group in dynamic if group[0].component == "water"]
    return arrange(_only(water or original or dynamic or groups, path))


def _groups(path: Path) -> list[list[Slice]]:
    slices = read_slices(dicom_paths(path))
    if not slices:
        raise InputError(
            f"{path.name} holds no image. Give a NIfTI, NRRD or MetaImage file, or a folder of DICOM files."
        )
    if len(slices) == 1 and path.is_file() and path.suffix.lower() != FILE_LIST_SUFFIX:
        series = slices[0].text("SeriesInstanceUID")
        beside = read_slices(other for other in dicom_paths(path.parent) if other.parent == path.parent)
        slices = [piece for piece in beside if piece.text("SeriesInstanceUID") == series]
    return group_slices(slices)


def _is_dynamic(group: list[Slice]) -> bool:
    here = [piece for piece in group if abs(piece.position - group[0].position).max() < 0.1]
    contrasts = {(piece.b_value or 0, round(piece.echo_ms or 0)) for piece in here}
    return len(here) >= _DYNAMIC_FRAMES and len(contrasts) == 1


def _only(groups: list[list[Slice]], path: Path) -> list[Slice]:
    if len(groups) > 1:
        names = "; ".join(describe(group[0]) for group in groups[:6]) + ("; ..." if len(groups) > 6 else "")
        raise InputError(f"{path.name} holds {len(groups)} acquisitions: {names}. Give a folder with just one.")
    return groups[0]
