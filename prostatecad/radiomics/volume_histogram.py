"""IBSI's intensity-volume histogram."""

import math

import numpy as np

from prostatecad.radiomics.levels import by_count, by_width, first_edge
from prostatecad.radiomics.settings import RegionSettings


def volume_histogram(values: np.ndarray, settings: RegionSettings, filtered: bool) -> list[float]:
    """V10, V90, I10, I90 and their two differences. Undiscretised whole numbers step by 1, and others not at all."""
    low = first_edge(values, settings, filtered)
    high = values.max() if filtered or settings.max_intensity is None else settings.max_intensity
    step = float((values == values.round()).all())
    if settings.ivh_bin_count is not None:
        values, low, high, step = by_count(values, settings.ivh_bin_count), 1, settings.ivh_bin_count, 1
    elif settings.ivh_bin_width is not None:
        step = settings.ivh_bin_width
        bins = max(math.ceil((high - low) / step - 1e-9), 1)
        values = low + (np.minimum(by_width(values, step, low), bins) - 0.5) * step
        low, high = low + step / 2, low + (bins - 0.5) * step
    ordered = np.sort(values)

    def volume_at(percent: int) -> float:
        return float((100 * (ordered - low) >= (percent - 1e-9) * (high - low)).mean()) if high > low else math.nan

    def intensity_at(percent: int) -> float:
        """The least intensity that at most this share of the voxels reach."""
        return min(ordered[len(ordered) - len(ordered) * percent // 100 - 1] + step, high)

    v10, v90, i10, i90 = volume_at(10), volume_at(90), intensity_at(10), intensity_at(90)
    return [v10, v90, i10, i90, v10 - v90, i10 - i90]
