"""Discretisation into grey levels, numbered from 1."""

import math

import numpy as np

from prostatecad.compiled import kernel
from prostatecad.errors import InputError
from prostatecad.radiomics.settings import DEFAULT_BIN_WIDTH, MAX_LEVELS, MAX_TOP_LEVEL, ORIGINAL, Extraction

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
    """The level of each value among evenly spaced edges. Never 0, however the first edge was rounded."""
    levels = np.ones(len(values), np.intp)
    if len(lower_edges) and lower_edges[-1] > lower_edges[0]:
        _find_levels(lower_edges, values, levels)
    elif len(lower_edges):  # the values are so large that the edges are one number
        levels[:] = len(lower_edges)
    return levels


@kernel(_nrt=False)
def _find_levels(lower_edges: np.ndarray, values: np.ndarray, levels: np.ndarray) -> None:
    """Division finds nearly the right bin, and the edges as they were rounded have the last word."""
    last = len(lower_edges) - 1
    per_unit = last / (lower_edges[last] - lower_edges[0])
    for index in range(len(values)):
        value = values[index]
        below = min(max(int((value - lower_edges[0]) * per_unit), 0), last)
        while value < lower_edges[np.uint64(below)] and below > 0:
            below -= 1
        while below < last and value >= lower_edges[np.uint64(below + 1)]:
            below += 1
        levels[index] = below + 1


def coarseness_note(census: np.ndarray, image_name: str, settings: Extraction) -> tuple[str, ...]:
    """A remark if a bin width leaves a sizeable region so few levels that it was probably meant for other units."""
    count = len(census) - int(census.nonzero()[0][0])
    if settings.bin_count or count > _FEW_LEVELS or census.sum() <= _MAY_BE_FLAT:
        return ()
    if image_name != ORIGINAL:
        levels = "one grey level" if count == 1 else f"only {count} grey levels"
        return (f"The bin width leaves {levels} in {image_name}. Give that image its own, or give --bin-count.",)
    if count == 1:  # a constant region, or else it was refused
        return ()
    return (f"The bin width leaves only {count} grey levels. Give a smaller --bin-width, or --bin-count.",)


def grey_levels(
    stored: np.ndarray, settings: Extraction, filtered: bool, refuse_flat: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The level of each intensity of a region, and the number of voxels of each level.

    Refuses bins that are far too narrow or too wide for the region.
    """
    values = stored.astype(float)
    low, high = float(stored.min()), float(stored.max())
    if settings.bin_count is not None:
        if settings.ibsi:
            levels = by_count(values, settings.bin_count).astype(np.intp)
        else:
            widening = 0.5 if low == high else 0.0
            edges = np.linspace(low - widening, high + widening, settings.bin_count + 1)[:-1]
            if stored.dtype == np.float32:  # pyradiomics' edges are then no more precise
                edges = edges.astype(np.float32).astype(float)
            levels = _between(edges, values)
        return levels, np.bincount(levels)

    width = settings.bin_width or DEFAULT_BIN_WIDTH

    def refusal(outcome: str) -> InputError:
        intensities = "filtered intensities" if filtered else "intensities"
        suggested = float(f"{(high - low) / 32:.1g}") or abs(high)
        return InputError(
            f"A bin width of {width:g} on {intensities} from {low:g} to {high:g} gives {outcome}. "
            f"Try --bin-width {suggested:g}, or --bin-count 32."
        )

    exact_start = settings.ibsi or (settings.bin_start is not None and not filtered)
    start = first_edge(values, settings, filtered) if exact_start else low - low % width
    if (top := (high - start) / width + 1) > MAX_TOP_LEVEL:
        raise refusal(f"{math.floor(top):,} grey levels. The limit is {MAX_LEVELS:,}")
    if exact_start:
        levels = by_width(values, width, start).astype(np.intp)
    else:  # the very edges that pyradiomics uses, so that a value on one falls the same way
        levels = _between(np.arange(start, high + 2 * width, width), values)
    census = np.bincount(levels)
    present = np.count_nonzero(census)
    if present > MAX_LEVELS:
        raise refusal(f"{present:,} grey levels. The limit is {MAX_LEVELS:,}")
    if refuse_flat and present == 1 and low < high and (len(values) > _MAY_BE_FLAT or max(-low, high) < width):
        raise refusal("one grey level, and so no texture")
    # Intensities that start near zero and fill so few default bins are in another unit, such as SUV.
    is_unasked = settings.bin_width is None and not filtered and refuse_flat
    if is_unasked and 1 < present <= _FEW_LEVELS and abs(low) < width and len(values) > _MAY_BE_FLAT:
        raise refusal(f"only {present} grey levels")
    return levels, census
