"""The features of one region."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from prostatecad.compiled import compilation_shown
from prostatecad.imaging.volume import Volume
from prostatecad.progress import Progress, silent, span
from prostatecad.radiomics import delegate
from prostatecad.radiomics.catalogue import Column, image_names, plan
from prostatecad.radiomics.cooccurrence import MAX_MCC_LEVELS
from prostatecad.radiomics.morphology import local_intensity, morphology
from prostatecad.radiomics.patch import GROUPS, empty_patch, flags, measure
from prostatecad.radiomics.processing import Mask, Region, prepare, settings_from
from prostatecad.radiomics.scene import Scene, scene_of
from prostatecad.radiomics.settings import RegionSettings
from prostatecad.radiomics.volume_histogram import volume_histogram

_WHY_UNDEFINED = {
    "aee": "the region is flat",
    "pca": "the region is one voxel",
    "morph_com": "the intensities sum to zero",
    "moran": "all voxels have one intensity",
    "geary": "all voxels have one intensity",
    "ivh": "all voxels have one intensity",
    "rmad": "no voxel lies between the 10th and 90th percentiles",
    "cov": "the mean is zero",
    "qcod": "the quartiles sum to zero",
    "grad": "there is one grey level",
    "MCC": f"no two voxels are neighbours, or there are over {MAX_MCC_LEVELS:,} grey levels",
}


@dataclass(frozen=True, eq=False)
class RegionFeatures(Mapping[str, float]):
    """Values by name. A value that is not defined is NaN, and `missing` says why."""

    by_name: dict[str, float]
    missing: dict[str, str]
    voxels: int  # that were measured, after resampling and re-segmentation
    notes: tuple[str, ...]

    def __getitem__(self, name: str) -> float:
        return self.by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_name)

    def __len__(self) -> int:
        return len(self.by_name)


def region_features(
    image: Volume,
    mask: Mask,
    settings: RegionSettings | None = None,
    *,
    reference: Mask | None = None,
    refuse_flat: bool = True,
    progress: Progress = silent,
    **options: Any,
) -> RegionFeatures:
    """The features of the mask's non-zero voxels. `options` are fields of RegionSettings.

    The image is divided by its mean in `reference`. Bins that leave one grey level are refused, unless `refuse_flat`
    is off, as it should be where a model has fixed them.
    """
    settings = settings_from(RegionSettings, settings, options)
    chosen, sigmas = plan(settings), image_names(settings)
    region = prepare(image, mask, settings, reference)
    values = {name: math.nan for columns in chosen.values() for name in columns}
    with compilation_shown(span(progress, 0, 0.9)):
        for prefix, columns in chosen.items():
            values |= _measured(region, sigmas[prefix], columns, settings, refuse_flat)
    missing = {
        name: region.empty_because or why_undefined(column)
        for columns in chosen.values()
        for name, column in columns.items()
        if math.isnan(values[name])
    }
    return RegionFeatures(values, missing, int(np.count_nonzero(region.inside)), region.notes)


def why_undefined(column: Column) -> str:
    word = column.feature.tag or column.name
    return next((why for part, why in _WHY_UNDEFINED.items() if part in word), "no two voxels are neighbours")


def _measured(
    region: Region, sigma_mm: float | None, columns: dict[str, Column], settings: RegionSettings, refuse_flat: bool
) -> dict[str, float]:
    found: dict[str, float] = {}
    shapes = {name: column for name, column in columns.items() if column.feature.group == "morph"}
    others = {name: column for name, column in columns.items() if name not in shapes}
    foreign = settings.engine == "pyradiomics"
    if shapes and region.shape.any():
        if foreign:
            found |= delegate.region_values(region.image, region.shape, region.slice_axis, shapes, settings)
        else:
            keys = {name: column.feature.tag or column.name for name, column in shapes.items()}
            measured = morphology(region, set(keys.values()), not settings.ibsi)
            found |= {name: float(measured.get(key, math.nan)) for name, key in keys.items()}
    if not others or region.empty_because:
        return found

    image = region.filtered(sigma_mm, settings)
    groups = {column.feature.group for column in others.values()}
    scene = scene_of(region, image, groups & set(GROUPS), settings, 1, refuse_flat)
    if foreign:
        return found | delegate.region_values(image, region.inside, region.slice_axis, others, settings)
    rows = _texture(scene, {_key(column) for column in others.values()}, settings.dimensions == 2)
    if "loc" in groups:
        rows[False, False, "loc"] = local_intensity(image, region.inside)
    if "ivh" in groups:
        rows[False, False, "ivh"] = volume_histogram(scene.values, settings, sigma_mm is not None)
    return found | {name: float(rows[_key(column)][column.feature.place]) for name, column in others.items()}


def _key(column: Column) -> tuple[bool, bool, str]:
    return column.by_slice, column.merged, column.feature.group


def _texture(
    scene: Scene, keys: set[tuple[bool, bool, str]], in_plane: bool
) -> dict[tuple[bool, bool, str], list[float]]:
    """The results of each group of features, for each way of aggregating it."""
    census = np.bincount(scene.levels)
    grey, voxels = np.flatnonzero(census), len(scene.spots)
    rules = scene.rules._replace(merged=any(merged for _, merged, _ in keys))
    patch = empty_patch(scene.shape, voxels, len(grey), in_plane, rules)
    patch.spots[:voxels], patch.grey[1:], patch.census[1:] = scene.spots, grey, census[grey]
    patch.cells[scene.spots] = np.cumsum(census > 0)[scene.levels]
    patch.ordered[:] = np.sort(scene.values), np.repeat(grey, census[grey])
    if scene.depths is not None:
        patch.depths[:] = scene.depths

    rows: dict[tuple[bool, bool, str], list[float]] = {}
    for by_slice, merged in {key[:2] for key in keys}:
        groups = [group for group in GROUPS if (by_slice, merged, group) in keys]
        wanted, ends = flags(groups), [0, voxels]
        if by_slice:
            starts = np.arange(scene.shape[0]) * scene.shape[1] * scene.shape[2]
            ends = np.unique(np.searchsorted(scene.spots, starts)).tolist()
        total, counted = np.zeros_like(patch.results), np.zeros_like(patch.results)
        for first, stop in itertools.pairwise(ends):
            measure(patch, first, stop, len(grey), wanted, rules._replace(merged=merged))
            # IBSI's 2D average is over every matrix of every slice, and some slices lack a direction.
            weight = ~np.isnan(patch.results) * (patch.matrices[:, None] if by_slice else 1)
            total += np.where(weight, patch.results, 0) * weight
            counted += weight
        means = np.divide(total, counted, out=np.full_like(total, np.nan), where=counted > 0).tolist()
        rows |= {(by_slice, merged, group): means[GROUPS.index(group)] for group in groups}
    return rows
