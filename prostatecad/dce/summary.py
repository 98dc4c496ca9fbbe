"""Statistics and mean curves per segment."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from prostatecad.dce.analysis import DceMaps
from prostatecad.dce.convolution import LeakageCurves
from prostatecad.dce.enhancement import blocks
from prostatecad.dce.model_free import CURVE_TYPES
from prostatecad.dce.status import Status
from prostatecad.exam.model import Exam
from prostatecad.imaging.masks import Segment, place_mask, share_cut_off, volume_ml
from prostatecad.imaging.volume import Volume


@dataclass(frozen=True, eq=False)
class SegmentSummary:
    name: str  # unique among the exam's segments
    row: dict[str, Any]
    enhancement: np.ndarray  # mean curves; NaN if no voxel was fitted
    concentration: np.ndarray
    fit: np.ndarray


def summarise(exam: Exam, maps: DceMaps, segments: Sequence[Segment] = ()) -> list[SegmentSummary]:
    """The analysed region first, then each segment. Only a segment's voxels inside that region have values."""
    curves = maps.enhancement
    regions = [("tissue" if exam.gland is None else "gland", exam.gland, curves.mask)]
    regions += [(one.name, one.mask, place_mask(one.mask, curves.series, one.name)) for one in segments]
    seen: Counter[str] = Counter()
    summaries = []
    for name, drawn, mask in regions:
        seen[name] += 1
        unique = name if seen[name] == 1 else f"{name} ({seen[name]})"
        summaries.append(_summary(unique, drawn or curves.series.with_array(mask), mask, maps))
    return summaries


def mean_fit(maps: DceMaps, rows: np.ndarray) -> np.ndarray:
    """The mean of the model's curves over voxels that have a Ktrans."""
    ktrans, kep, vp, delay = (
        np.nan_to_num(maps.values[name][rows].astype(float)) if name in maps.values else np.zeros(len(rows))
        for name in ("ktrans", "kep", "vp", "delay")
    )
    # The model is linear in Ktrans and vp, so voxels whose kep agrees to 1% share one curve.
    rates, which = np.unique(np.where(kep > 0, np.exp(np.log(kep + 1e-30).round(2)), 0), return_inverse=True)
    leakage = LeakageCurves(maps.aif, rates)
    total = np.zeros(len(maps.enhancement.times_s))
    for lag in np.unique(delay):
        some, times = delay == lag, maps.enhancement.times_s - lag
        total += leakage.at(times) @ np.bincount(which[some], ktrans[some], len(rates)) + vp[some].sum() * maps.aif.at(
            times
        )
    return total / len(rows)


def _summary(name: str, drawn: Volume, mask: np.ndarray, maps: DceMaps) -> SegmentSummary:
    """`mask` is the drawing on the series' grid, whose voxels are too coarse to measure a lesion's volume."""
    curves = maps.enhancement
    inside = mask[curves.mask]
    fitted = np.flatnonzero(inside & np.isfinite(maps.values["ktrans"]))
    row: dict[str, Any] = {
        "segment": name,
        "voxels": int(mask.sum()),
        "volume_ml": volume_ml(drawn),
        "outside_image_share": share_cut_off(drawn, curves.series) if mask.any() else None,
        "outside_gland_share": 1 - inside.sum() / mask.sum() if mask.any() else None,
        "fitted_voxels": len(fitted),
        "note": _note(mask, inside, maps.values["status"]) if not len(fitted) else None,
    }
    for key, values in maps.values.items():
        if key.endswith("status"):
            continue
        # Sorting first is several times as fast as the selection that np.percentile would make.
        known = np.sort(values[inside & np.isfinite(values)]).astype(float)
        if key == "curve_type":
            row |= {
                f"{kind}_share": (known == code).mean() if known.size else None for code, kind in CURVE_TYPES.items()
            }
        else:
            low, median, high = np.percentile(known, (25, 50, 75)) if known.size else (None,) * 3
            mean, sd = known.mean() if known.size else None, known.std(ddof=1) if known.size > 1 else None
            statistics = {"median": median, "q1": low, "q3": high, "mean": mean, "sd": sd, "unit": maps.units[key]}
            row |= {f"{key}_{statistic}": value for statistic, value in statistics.items()}
    if not len(fitted):
        return SegmentSummary(name, row, *np.full((3, len(curves.times_s)), np.nan))
    enhancement, concentration = np.zeros((2, len(curves.times_s)))
    for part in blocks(len(fitted)):
        relative = curves.relative_of(fitted[part])
        enhancement += np.ones(len(relative)) @ relative
        concentration += np.ones(len(relative)) @ maps.concentration.of(fitted[part], relative)
    return SegmentSummary(name, row, enhancement / len(fitted), concentration / len(fitted), mean_fit(maps, fitted))


def _note(mask: np.ndarray, inside: np.ndarray, status: np.ndarray) -> str:
    if not mask.any():
        return "The segment is empty."
    if not inside.any():
        return "The segment lies outside the analysed region."
    commonest = Status(int(np.bincount(status[inside]).argmax()))
    return f"No voxel could be fitted; the commonest reason is {commonest.name.lower()}."
