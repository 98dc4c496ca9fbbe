"""The files and the result.json of `dce maps`."""

import dataclasses
from pathlib import Path

import numpy as np

from prostatecad.dce.analysis import DceMaps
from prostatecad.dce.enhancement import blocks
from prostatecad.dce.model_free import CURVE_TYPES
from prostatecad.dce.status import Status, counts
from prostatecad.dce.summary import SegmentSummary
from prostatecad.imaging.io.files import write_volume
from prostatecad.imaging.io.large_nifti import write_noisy_map, write_series_by_slice
from prostatecad.progress import Progress
from prostatecad.results import Result
from prostatecad.tables.write import write_csv


def write_maps(maps: DceMaps, segments: list[SegmentSummary], folder: Path, progress: Progress) -> None:
    curves, artery = maps.enhancement, maps.input.artery
    fills_the_image = curves.mask.mean() > 0.25
    for n, name in enumerate(maps.values):
        progress(n / len(maps.values), f"Writing {name}")
        is_category = name.endswith(("status", "curve_type"))
        write_map = write_noisy_map if fills_the_image and not is_category else write_volume
        write_map(maps[name], folder / f"{name}.nii.gz")
    _write_concentration(maps, folder / "concentration.nii")  # noise does not compress
    write_csv(folder / "segments.csv", [segment.row for segment in segments])
    _write_columns(folder / "aif.csv", {"time_s": maps.aif.times_s, "plasma_mm": maps.aif.plasma_mm})

    columns = {"time_s": curves.times_s, "aif_plasma_mm": maps.aif.at(curves.times_s)}
    if artery is not None:
        write_volume(curves.series.with_array(artery.voxels, ""), folder / "artery.nii.gz")
        columns["artery_enhancement"] = artery.enhancement
    if curves.motion_mm is not None:
        columns["motion_mm"] = curves.motion_mm
    for segment in segments:
        columns |= {
            f"{segment.name} {kind}": getattr(segment, kind) for kind in ("enhancement", "concentration", "fit")
        }
    _write_columns(folder / "curves.csv", columns)
    shapes = {f"pc{n}": curve for n, curve in enumerate(maps.components.curves, 1)}
    _write_columns(folder / "components.csv", {"time_s": curves.times_s, "mean": maps.components.mean, **shapes})


def _write_concentration(maps: DceMaps, path: Path) -> None:
    """The curves that were fitted, as a 4D file cropped to the mask."""
    curves = maps.enhancement
    box = curves.series.grid.box_around(curves.mask)
    mask = curves.series.with_array(curves.mask).cropped(box)
    first_rows = np.concatenate([[0], np.cumsum(mask.array.sum(axis=(1, 2)))])  # of each slice

    def frames_of_slice(k: int) -> np.ndarray:
        rows = np.arange(first_rows[k], first_rows[k + 1])
        by_frame = np.empty((len(curves.times_s), len(rows)), np.float32)
        for part in blocks(len(rows)):
            by_frame[:, part] = maps.concentration.curves_of(rows[part]).T
        frames = np.full((len(by_frame), *mask.array[k].shape), np.nan, np.float32)
        for frame, values in zip(frames, by_frame, strict=True):
            frame[mask.array[k]] = values
        return frames

    facts = dataclasses.replace(curves.series.acquisition, times_s=tuple(curves.times_s.tolist()), description=None)
    write_series_by_slice(path, mask.grid, maps.concentration_unit, facts, frames_of_slice)


def result_of(maps: DceMaps, segments: list[SegmentSummary]) -> Result:
    curves, artery, whole = maps.enhancement, maps.input.artery, segments[0].row
    medians = {
        key: whole[key] for name in ("ktrans", "kep", "ve", "vp", "r2", "t10") if (key := f"{name}_median") in whole
    }
    sequence = maps.concentration.sequence
    found = f"Fitted {whole['fitted_voxels']:,} of {whole['voxels']:,} voxels. Arrival: {curves.arrival.time_s:.1f} s."
    typical = (
        f"Median Ktrans {whole['ktrans_median'] or 0:.3g} ({maps.units['ktrans']}), R2 {whole['r2_median'] or 0:.2f}."
    )
    summary = [found, typical] if whole["fitted_voxels"] else [found]
    if medians.get("t10_median"):
        summary.append(f"Median T1 {medians['t10_median']:.0f} ms, by {maps.concentration.t1_method}.")
    figures = {
        **medians,
        "signal": "absolute" if maps.absolute else "relative",
        "voxels": whole["voxels"],
        "fitted_voxels": whole["fitted_voxels"],
        "status_counts": counts(maps.values["status"]),
        "frame_times_s": curves.times_s,
        "arrival_s": curves.arrival.time_s,
        "baseline_frames": list(range(curves.arrival.baseline.stop))[curves.arrival.baseline],
        "injection_s": maps.injection_s,
        "delay_s": maps.delay_s,
        "sequence": sequence and dataclasses.asdict(sequence),
        "t1_method": maps.concentration.t1_method,
        "aif_source": maps.input.source,
        "dose_mmol_per_kg": maps.input.dose_mmol_per_kg,
        "artery": artery
        and {
            "voxels": int(artery.voxels.sum()),
            "problem": artery.problem,
            "inflow_factor": artery.inflow_factor,
            "tail_level": artery.tail_level,
        },
        "max_motion_mm": None if curves.motion_mm is None else curves.motion_mm.max(),
        "explained_variance": maps.components.explained,
        "maps": list(maps.values),
        "codes": {"status": {code.value: code.name.lower() for code in Status}, "curve_type": CURVE_TYPES},
    }
    units = {
        **maps.units,
        **{key: maps.units[key.removesuffix("_median")] for key in medians},
        "concentration": maps.concentration_unit,
    }
    return Result(figures=figures, units=units, summary=summary, assumed=maps.assumed)


def _write_columns(path: Path, columns: dict[str, np.ndarray]) -> None:
    write_csv(path, (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)))
