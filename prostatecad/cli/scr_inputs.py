"""Reading the files of an SCR exam."""

import re
from pathlib import Path

import numpy as np

from prostatecad.errors import InputError
from prostatecad.imaging.diffusion import read_dwi
from prostatecad.imaging.masks import place_mask
from prostatecad.imaging.read import read_image, read_series
from prostatecad.imaging.read_masks import read_mask, read_segments
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.scr.assembly import ScrExam
from prostatecad.scr.hypercube import Hypercube
from prostatecad.scr.settings import CHANNEL_TITLES, ScrInputs

_ZONE_NAMES = {1: r"periph|(?<![a-z])pz(?![a-z])", 2: r"transition|central|(?<![a-z])(tz|cg)(?![a-z])"}


def read_exam(inputs: ScrInputs) -> ScrExam:
    images = {name: read_image(path) for name in CHANNEL_TITLES if name != "dwi" and (path := getattr(inputs, name))}
    dwi, dce = tuple(read_dwi(inputs.dwi)), read_series(inputs.dce) if inputs.dce else None
    grid = _reference(images, dwi, dce).grid
    return ScrExam(_gland(inputs.gland, grid), images, dwi, dce, _zones(inputs.zones, grid) if inputs.zones else None)


def read_tumour(path: Path, exam: ScrExam, cube: Hypercube) -> np.ndarray:
    """A signature mask or an outline, on the hypercube's grid."""
    reference = _reference(exam.images, exam.dwi, exam.dce)
    mask = read_mask(path, "lesion", reference.grid)
    if not cube.grid.contains(mask.grid.to_lps(np.argwhere(mask.array))).mean() >= 0.5:
        raise InputError(f"Most of {path.name} lies outside the gland. Give a mask of this exam's tumour.")
    return place_mask(mask, Volume(cube.gland, cube.grid, "", reference.acquisition), "signature")


def _reference(images: dict[str, Volume], dwi: tuple[Volume, ...], dce: Volume | None) -> Volume:
    return next(volume for volume in (*images.values(), *dwi, dce) if volume)


def _gland(path: Path, grid: Grid) -> Volume:
    """A file that holds nothing but the zones, as segmentation models write, gives their union."""
    try:
        return read_mask(path, "gland", grid)
    except InputError:
        names = [segment.name for segment in read_segments(path, grid)]
        if len(names) < 2 or not all(re.search("|".join(_ZONE_NAMES.values()), name, re.IGNORECASE) for name in names):
            raise
    zones = _zones(path, grid)
    return zones.with_array(zones.array > 0)


def _zones(path: Path, grid: Grid) -> Volume:
    """Segments are known by their names, or else by their labels."""
    segments = read_segments(path, grid)
    named = [
        (code, segment)
        for segment in segments
        for code, pattern in _ZONE_NAMES.items()
        if re.search(pattern, segment.name, re.IGNORECASE)
    ]
    if not named or len({id(segment) for _, segment in named}) < len(named):  # as in a label map called pz_tz
        named = [(segment.label, segment) for segment in segments if segment.label in (1, 2)]
    if not named:
        raise InputError(f"{path.name} has no zones. It needs the label 1 for peripheral and 2 for transition.")
    first = named[0][1].mask
    masks = [place_mask(segment.mask, first, "zones") for _, segment in named]
    return first.with_array(np.select(masks, [code for code, _ in named]).astype(np.uint8))
