"""One patient's labelled tiles."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage, sparse

from prostatecad.dce.aif import Aif
from prostatecad.dce.classifier.gland import ZONES, ClassifierExam, Gland, from_onset, gland_of
from prostatecad.dce.classifier.settings import TileSettings, TrainSettings
from prostatecad.dce.classifier.tiles import Tiles, divide, tiles_at
from prostatecad.dce.conversion import Concentration, concentration_of
from prostatecad.dce.input_function import input_function
from prostatecad.errors import InputError
from prostatecad.imaging.volume import Grid, Volume

_MARGIN_MM = 3.0  # outlines and registration are not good enough to call tissue this near a tumour normal
_TILES_PER_PATIENT, _PAPER_PATIENTS = 20, 16


@dataclass(frozen=True, eq=False)
class Truth:
    tumours: tuple[Volume, ...]
    examined: Volume | None = None  # where pathology is known, if not in the whole gland


@dataclass(frozen=True, eq=False)
class PatientTiles:
    """Arrays have an entry per tile. Every tumour tile is scored, but only `trains` ones are learned from."""

    tiles: Tiles
    cancer: np.ndarray
    trains: np.ndarray
    zone: np.ndarray
    slice: np.ndarray
    lps_mm: np.ndarray
    aif: Aif | None  # from the bolus, if an artery could be measured
    sequence: dict[str, float | None]  # tr_ms and flip_angle_deg, as the headers have them
    shift_mm: float  # by which the masks were moved
    small_sections: int  # tumour cross-sections below the minimum area
    assumed: list[str]

    def save(self, path: Path) -> None:
        """As .npz, to pass from the process that read the exam to the one that trains."""
        weights = self.tiles.weights
        parts = {**vars(self.tiles), **vars(self), "tiles": None, "sequence": json.dumps(self.sequence)}
        parts |= {"weights": weights.data, "columns": weights.indices, "starts": weights.indptr}
        parts["aif"] = self.aif and (self.aif.times_s, self.aif.plasma_mm)
        np.savez(path, **{name: value for name, value in parts.items() if value is not None})

    @classmethod
    def load(cls, path: Path) -> "PatientTiles":
        with np.load(path) as file:
            parts: dict[str, Any] = {name: file[name] for name in file}
        parts |= {name: parts[name].tolist() for name in ("shift_mm", "small_sections", "assumed")}
        parts["sequence"] = json.loads(parts["sequence"].item())
        shape = len(parts["cancer"]), len(parts["relative"])
        parts["weights"] = sparse.csr_array((parts["weights"], parts["columns"], parts["starts"]), shape=shape)
        parts["aif"] = Aif(*parts["aif"]) if "aif" in parts else None

        def made(kind: Any) -> Any:
            return kind(*(parts.get(field.name) for field in fields(kind)))

        parts["tiles"] = made(Tiles)
        return made(cls)


def tile_cap(settings: TrainSettings, patients: int) -> int:
    return settings.tiles_per_patient or max(_TILES_PER_PATIENT, _TILES_PER_PATIENT * _PAPER_PATIENTS // patients)


def patient_tiles(exam: ClassifierExam, truth: Truth, settings: TileSettings, cap: int) -> PatientTiles:
    """At most `cap` training tiles of each class in each zone."""
    gland = gland_of(exam, settings)
    grid = gland.curves.series.grid
    tumour, normal, small = _regions(gland, truth, settings.min_tumour_cm2)
    random = np.random.default_rng(settings.seed)
    parts = []
    for code in ZONES.values():
        for cancer, region in ((True, tumour), (False, normal)):
            found = divide(region, gland.zone == code, grid, settings.tile_mm, pure=not cancer)
            trains = random.permutation(len(found)) < cap
            parts.append(np.column_stack([found, np.full(len(found), cancer), trains])[trains | cancer])
    table = np.concatenate(parts)
    if not len(table):
        raise InputError(f"No tile of {settings.tile_mm:g} mm fits in the labelled part of the gland.")
    centres = table[:, :3]
    concentration = concentration_of(gland.exam, gland.curves, settings.for_maps())
    return PatientTiles(
        tiles_at(gland, centres, settings.tile_mm, concentration),
        table[:, 3] == 1,
        table[:, 4] == 1,
        gland.zone[tuple(centres.T)],
        centres[:, 0],
        grid.to_lps(centres),
        _own_aif(gland, concentration, settings),
        gland.sequence,
        float(np.linalg.norm(gland.placement.alignment.shift_lps_mm)),
        small,
        concentration.assumed,
    )


def _regions(gland: Gland, truth: Truth, min_tumour_cm2: float) -> tuple[np.ndarray, np.ndarray, int]:
    """Tumour large enough to learn from, clearly normal tissue, and the number of cross-sections that are neither."""
    series, inside = gland.curves.series, gland.curves.mask
    tumour = np.zeros(inside.shape, bool)
    for mask in truth.tumours:
        # A lesion beyond the slab is simply not seen; the gland mask has shown that the masks belong to this exam.
        tumour |= gland.placement.place(mask, "lesion", partly=True)
    normal = inside.copy()
    if truth.examined is not None:
        normal &= gland.placement.place(truth.examined, "slides", partly=True)
    if not tumour.any():
        if any(mask.array.any() for mask in truth.tumours):
            raise InputError("The tumour lies outside the DCE series. Is the lesion mask from another exam?")
        return tumour, normal, 0
    if not (tumour & inside).any():
        raise InputError("The tumour lies wholly outside the gland mask. Check both masks.")
    box = series.grid.box_around(tumour, _MARGIN_MM + 1)
    normal[box] &= ndimage.distance_transform_edt(~tumour[box], sampling=series.spacing_mm[::-1]) > _MARGIN_MM + 1e-3
    large, small = _large_sections(tumour, series.grid, min_tumour_cm2)
    return large, normal, small


def _large_sections(tumour: np.ndarray, grid: Grid, min_cm2: float) -> tuple[np.ndarray, int]:
    in_plane = np.zeros((3, 3, 3), bool)
    in_plane[1] = True
    sections = ndimage.label(tumour, in_plane)[0]
    large = np.bincount(sections.ravel()) * grid.spacing_mm[0] * grid.spacing_mm[1] / 100 >= min_cm2
    return tumour & large[sections], int(np.count_nonzero(~large[1:]))


def _own_aif(gland: Gland, concentration: Concentration, settings: TileSettings) -> Aif | None:
    if settings.aif != "local" or concentration.sequence is None:
        return None
    options = settings.for_maps(aif="auto" if gland.exam.artery is None else "parker")
    source = input_function(gland.exam, gland.curves, concentration.sequence, options)
    return from_onset(source.aif) if source.source == "artery" else None
