"""Outlining on PET: iso-count lesions from a click or found automatically, and the reference region."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from prostatecad.errors import InputError
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.risk.settings import ISO_PERCENT
from prostatecad.risk.uptake import around, placed

MAX_CANDIDATES = 5
REFERENCE_RADIUS_MM = 10.0
_REACH_MM = 40.0  # from the click, where there is no gland to keep to
_RIM_MM = 12.0  # around the gland: enough to see that uptake is still rising towards the bladder
_STEP_MM = 4.0  # a peak is the hottest voxel this far around, and may lie this far outside the gland
_SAME_FOCUS = 0.85  # two peaks are one focus if uptake between them stays above this share of the lower
_NORMAL_SUV = 4.0  # a gland's median above this is tumour, not background
_FOCAL, _CANDIDATE = 1.1, 1.5  # times the background
_SMALLEST_ML = 0.1
_Index = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Grown:
    mask: Volume  # on a part of the PET's grid
    peak_suv: float
    level_suv: float
    raised: bool  # whether the level was raised above the percentage, to stay clear of the background


class _Uptake:
    """The PET around the gland, or around a click."""

    def __init__(self, suv: Volume, gland: Volume | None, lps_mm: Sequence[float] = ()) -> None:
        if gland is None:
            self.part = around(suv, np.array([lps_mm]), _REACH_MM)
            self.gland = np.ones(self.part.grid.shape, bool)
        else:
            self.part, self.gland = placed(suv, gland, "gland", _RIM_MM)
        self.values = np.nan_to_num(self.part.array)
        self._reach = np.maximum(np.round(_STEP_MM / np.array(suv.spacing_mm[::-1])).astype(int), 1)
        self.near_gland = ndimage.maximum_filter(self.gland, 2 * self._reach + 1)
        self.background = min(float(np.median(self.values[self.gland])), _NORMAL_SUV)

    def peaks(self) -> list[_Index]:
        """Those that stand out from the background, hottest first."""
        highest = self.values == ndimage.maximum_filter(self.values, 2 * self._reach + 1)
        found = highest & self.near_gland & (self.values > _CANDIDATE * self.background)
        return list(map(tuple, np.argwhere(found)[np.argsort(-self.values[found], kind="stable")].tolist()))

    def summit(self, at: _Index) -> _Index:
        """Uphill from a voxel, and on over any shallow saddle in the gland."""
        while True:
            low = np.maximum(at - self._reach, 0)
            window = self.values[tuple(map(slice, low, at + self._reach + 1))]
            best = tuple((low + np.unravel_index(window.argmax(), window.shape)).tolist())
            if self.values[best] <= self.values[at] and self.values[at] > _CANDIDATE * self.background:
                joined = _joined(self.gland & (self.values >= _SAME_FOCUS * self.values[at]), at)
                best = np.unravel_index(np.where(joined, self.values, 0).argmax(), joined.shape)
            if self.values[best] <= self.values[at]:
                return at
            at = best

    def grow(self, peak: _Index, percent: float) -> Grown:
        top, share = float(self.values[peak]), percent / 100
        if not self.near_gland[peak]:
            raise InputError("This uptake has its peak outside the gland, as the bladder's does. Click elsewhere.")
        if top <= max(_FOCAL * self.background, 0):
            raise InputError(
                f"Nothing here stands out from the background SUV of {self.background:.1f}. Click a focus."
            )
        # 40% of a faint focus lies below normal prostate, and would take in the whole gland.
        floor = self.background + share * min(top - self.background, self.background)
        level = max(share * top, floor)
        inside = _joined(self.values >= level, peak)
        rivals = inside & ((self.values > top) | ~self.near_gland)
        if (self.values[inside] > top).any():
            inside &= _own_side(self.values, inside, peak, rivals, self.part.grid)
        inside = _joined(inside & self.near_gland, peak) & self.gland
        if not inside.any():
            raise InputError("This focus lies outside the gland. Correct the gland, or draw the lesion by hand.")
        mask = self.part.with_array(inside, "").with_acquisition(modality=None)
        return Grown(mask, top, level, floor > share * top)


def grow_lesion(
    suv: Volume, lps_mm: Sequence[float], gland: Volume | None = None, percent: float = ISO_PERCENT
) -> Grown:
    """The iso-count volume of the focus at a position: inside the gland, and short of any hotter neighbour."""
    if not suv.grid.contains(lps_mm):
        raise InputError("The click is outside the PET.")
    uptake = _Uptake(suv, gland, lps_mm)
    at = tuple(uptake.part.grid.to_index(lps_mm).round().astype(int).tolist())
    if not uptake.part.grid.contains(lps_mm) or not uptake.near_gland[at]:
        raise InputError("The click is outside the gland. Click a focus in it, or choose no gland.")
    grown = uptake.grow(uptake.summit(at), percent)
    outline = grown.mask.grid.to_lps(np.argwhere(grown.mask.array))
    if np.linalg.norm(outline - lps_mm, axis=1).min() > _STEP_MM + max(suv.spacing_mm):
        raise InputError("There is no focus here, only the fringe of another. Click a focus, or draw the lesion.")
    return grown


def find_candidates(suv: Volume, gland: Volume, percent: float = ISO_PERCENT) -> list[Grown]:
    """The hottest foci in the gland, which do not overlap. They are places to look at, not findings."""
    uptake = _Uptake(suv, gland)
    found: list[Grown] = []
    taken = np.zeros(uptake.values.shape, bool)
    for peak in uptake.peaks():
        if taken[peak] or uptake.summit(peak) != peak:
            continue
        try:
            grown = uptake.grow(peak, percent)
        except InputError:
            continue
        own = grown.mask.array & ~taken
        if np.count_nonzero(own) * suv.grid.voxel_ml >= _SMALLEST_ML:
            found.append(Grown(grown.mask.with_array(own), grown.peak_suv, grown.level_suv, grown.raised))
            taken |= own
        if len(found) == MAX_CANDIDATES:
            break
    return found


def reference_sphere(lps_mm: Sequence[float]) -> Volume:
    """A ball of 4 ml around a click in the gluteus muscle."""
    reach = int(REFERENCE_RADIUS_MM) + 1
    grid = Grid((2 * reach + 1,) * 3, origin_mm=tuple(np.subtract(lps_mm, reach)))
    return Volume(np.linalg.norm(grid.positions() - lps_mm, axis=-1) <= REFERENCE_RADIUS_MM, grid)


def _joined(mask: np.ndarray, at: _Index) -> np.ndarray:
    labels = ndimage.label(mask)[0]
    return (labels == labels[at]) & mask & mask[at]


def _own_side(values: np.ndarray, inside: np.ndarray, peak: _Index, rivals: np.ndarray, grid: Grid) -> np.ndarray:
    """The watershed between a peak and its rivals."""
    box, markers, own = grid.box_around(inside), 2 * rivals.astype(np.uint8), np.zeros_like(inside)
    markers[peak] = 1
    images = (sitk.GetImageFromArray(array[box]) for array in (-values.astype(np.float32), markers))
    own[box] = sitk.GetArrayFromImage(sitk.MorphologicalWatershedFromMarkers(*images, markWatershedLine=False)) == 1
    return own
