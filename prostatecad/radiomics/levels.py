"""Discretisation into grey levels, numbered from 1."""

import math

import numpy as np

from prostatecad.errors import InputError
from prostatecad.radiomics.settings import DEFAULT_BIN_WIDTH, MAX_LEVELS, MAX_TOP_LEVEL, Extraction

_MAY_BE_FLAT = 27  # so few voxels can share one well-chosen bin by chance
_FEW_LEVELS = 3
_ON_EDGE = 1e-9  # in bins: 0.15 / 0.05 is 2.9999999999999996


def first_edge(values: np.ndarray, settings: Extraction, filtered: bool) -> float:
    """IBSI starts bins of fixed width at the bound of re-segmentation, or else at the region's minimum."""
    given = () if filtered else (settings.bin_start, settings.min_intensity)
    return next((edge for edge in given if edge is not None), float(values.min()))


def by_count(values: np.ndarray, count: int) -> np.ndarray:
    span = np.ptp(values) or 1
    return np.minimum(np.floor(count * (values - values.min()) / span + _ON_EDGE) + 1, count)


def by_width(values: np.ndarray, width: float, start: float) -> np.ndarray:
    if values.min() < start:
        raise InputError(
            f"The region goes down to {values.min():g}, below --bin-start {start:g}. "
            f"Lower it, or leave those voxels out with --min-intensity {start:g}."
        )
    return np.floor((values - start) / width + _ON_EDGE) + 1


def _between(lower_edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Never 0, which means outside, however the first edge was rounded."""
    return np.searchsorted(lower_edges[1:], values, "right").astype(np.uint32) + np.uint32(1)


def coarseness_note(levels: np.ndarray, settings: Extraction) -> tuple[str, ...]:
    """A remark if a bin width leaves a sizeable region so few levels that it was probably meant for other units."""
    count = int(np.ptp(levels)) + 1
    if settings.bin_count or len(levels) <= _MAY_BE_FLAT or not 1 < count <= _FEW_LEVELS:
        return ()
    return (f"The bin width leaves only {count} grey levels. Give a smaller --bin-width, or --bin-count.",)


def grey_levels(stored: np.ndarray, settings: Extraction, filtered: bool, refuse_flat: bool) -> np.ndarray:
    """The level of each intensity of a region. Refuses bins that are far too narrow or too wide for it."""
    values = stored.astype(float)
    low, high = float(values.min()), float(values.max())
    if settings.bin_count is not None:
        if settings.ibsi:
            return by_count(values, settings.bin_count).astype(np.uint32)
        widening = 0.5 * (low == high)
        edges = np.linspace(low - widening, high + widening, settings.bin_count + 1)[:-1]
        if stored.dtype == np.float32:  # pyradiomics' edges are then no more precise
            edges = edges.astype(np.float32)
        return _between(edges, values)

    width = settings.bin_width or DEFAULT_BIN_WIDTH
    exact_start = settings.ibsi or (settings.bin_start is not None and not filtered)
    start = first_edge(values, settings, filtered) if exact_start else low - low % width
    found = f"A bin width of {width:g} on {'filtered ' * filtered}intensities from {low:g} to {high:g} gives"
    advice = f"Try --bin-width {float(f'{(high - low) / 32:.1g}') or abs(high):g}, or --bin-count 32."
    if (top := (high - start) / width + 1) > MAX_TOP_LEVEL:
        raise InputError(f"{found} {math.floor(top):,} grey levels. The limit is {MAX_LEVELS:,}. {advice}")
    if exact_start:
        levels = by_width(values, width, start).astype(np.uint32)
    else:  # the very edges that pyradiomics uses, so that a value on one falls the same way
        levels = _between(np.arange(start, high + 2 * width, width), values)
    present = np.count_nonzero(np.bincount(levels))
    if present > MAX_LEVELS:
        raise InputError(f"{found} {present:,} grey levels. The limit is {MAX_LEVELS:,}. {advice}")
    if refuse_flat and present == 1 and low < high and (len(values) > _MAY_BE_FLAT or max(-low, high) < width):
        raise InputError(f"{found} one grey level, and so no texture. {advice}")
    return levels
