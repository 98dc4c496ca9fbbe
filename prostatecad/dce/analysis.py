"""DCE maps of one exam: the job behind `dce maps`."""

from dataclasses import dataclass

import numpy as np

from prostatecad.dce import model_free
from prostatecad.dce.aif import Aif
from prostatecad.dce.conversion import Concentration, concentration_of
from prostatecad.dce.enhancement import Enhancement, blocks, enhancement_of
from prostatecad.dce.input_function import InputFunction, input_function
from prostatecad.dce.kinetics import DELAY_RANGE_S, MODELS, ExtendedTofts, KineticFit, delay_keys, delay_sample
from prostatecad.dce.projection import KEP_LIMITS_PER_MIN, KTRANS_LIMIT_PER_MIN
from prostatecad.dce.settings import DceSettings
from prostatecad.dce.status import Status, flag
from prostatecad.errors import InputError
from prostatecad.exam.model import Exam
from prostatecad.imaging.volume import Volume
from prostatecad.progress import Progress, silent, span

RELATIVE = "relative"
_AUGC_S = 90.0
_VOXEL_DELAY_S = 8.0  # either side of the exam's delay
_BLOCK = 8192  # curves that are fitted and described at a time
_VOXEL_DELAY_BLOCK = 131_072  # these are fitted in groups of one delay, which must not be small
Maps = dict[str, tuple[np.ndarray, str]]  # values and unit, by name


@dataclass(frozen=True, eq=False)
class DceMaps:
    """`maps["ktrans"]` is a Volume on the series' grid. `values` holds its numbers for the voxels of the mask."""

    enhancement: Enhancement
    concentration: Concentration
    input: InputFunction
    aif: Aif  # as fitted: `input.aif` after the exam's delay
    delay_s: float
    injection_s: float
    components: model_free.Components
    values: dict[str, np.ndarray]
    units: dict[str, str]
    assumed: list[str]

    @property
    def absolute(self) -> bool:
        return self.concentration.sequence is not None

    @property
    def concentration_unit(self) -> str:
        return "mM" if self.absolute else RELATIVE

    def __getitem__(self, name: str) -> Volume:
        outside = Status.OUTSIDE_MASK if name.endswith("status") else np.nan
        return self.enhancement.volume(self.values[name], self.units[name], outside)


def dce_maps(
    exam: Exam, settings: DceSettings | None = None, progress: Progress = silent, *, aif: Aif | None = None
) -> DceMaps:
    """Model-free and pharmacokinetic maps in the gland, or in all tissue if the exam has no mask.

    It reads the roles dce, gland, artery and b1, and one of t1_map, vfa and pd. `aif` replaces Parker's curve.
    """
    settings = settings or DceSettings()
    progress(0.0, "Finding the bolus")
    curves = enhancement_of(exam.require("dce"), exam.gland, settings, span(progress, 0.0, 0.6))
    start = 0.6 if settings.motion_correction else 0.15
    progress(start, "Converting signal to concentration")
    concentration = concentration_of(exam, curves, settings)
    source = input_function(exam, curves, concentration.sequence, settings, aif)

    times, arrival_s = curves.times_s, curves.arrival.time_s
    assumed = [*concentration.assumed, *source.assumed]
    if not _lasts_for_augc(curves):
        assumed.append(
            f"There is no AUGC90 or curve type: the series ends {times[-1] - arrival_s:.0f} s after arrival."
        )
    injection_s = settings.injection_s
    if injection_s is None:
        injection_s = arrival_s - model_free.INJECTION_LEAD_S
        assumed.append(f"The injection began {model_free.INJECTION_LEAD_S:.0f} s before arrival.")
    elif injection_s > arrival_s:
        raise InputError(
            f"--injection is {injection_s:g} s, but contrast arrives at {arrival_s:.0f} s. It must come first."
        )

    model = MODELS[settings.model](times, source.aif)
    delay_s, components = _shared_by_all_voxels(concentration, model, settings.components)
    per_voxel, count = settings.delay == "voxel", len(curves.status)
    values: dict[str, np.ndarray] = {}
    units = {}
    for rows in blocks(count, _VOXEL_DELAY_BLOCK if per_voxel else _BLOCK):
        progress(start + (1 - start) * (0.2 + 0.8 * rows.start / count), "Fitting the model")
        relative = curves.relative_of(rows)
        maps = _kinetic_maps(concentration, rows, relative, model, delay_s, per_voxel=per_voxel)
        maps |= _model_free_maps(curves, rows, relative, injection_s, components)
        for name, (block, unit) in maps.items():
            if name not in values:
                kind = np.float32 if block.dtype.kind == "f" else block.dtype  # as the maps are saved
                values[name], units[name] = np.empty(count, kind), unit
            values[name][rows] = block
    return DceMaps(
        curves,
        concentration,
        source,
        source.aif.shifted(delay_s),
        delay_s,
        injection_s,
        components,
        values,
        units,
        assumed,
    )


def _lasts_for_augc(curves: Enhancement) -> bool:
    return bool(curves.times_s[-1] >= curves.arrival.time_s + _AUGC_S)


def _shared_by_all_voxels(
    concentration: Concentration, model: ExtendedTofts, component_count: int
) -> tuple[float, model_free.Components]:
    """The exam's arterial delay in seconds, and the principal components of its enhancement."""
    curves = concentration.enhancement
    keys, covariance = np.empty(len(curves.status)), model_free.Covariance(len(curves.times_s))
    for rows in blocks(len(keys)):
        relative = curves.relative_of(rows)
        keys[rows] = delay_keys(concentration.of(rows, relative))
        covariance.add(relative[curves.status[rows] == Status.OK])
    frame_s = float(np.median(np.diff(curves.times_s)))
    limits_s = DELAY_RANGE_S[0] - frame_s, DELAY_RANGE_S[1] + frame_s
    delay_s = model.common_delay_s(concentration.curves_of(delay_sample(keys)), limits_s)
    return delay_s, covariance.components(component_count)


def _kinetic_maps(
    concentration: Concentration,
    rows: slice,
    relative: np.ndarray,
    model: ExtendedTofts,
    delay_s: float,
    *,
    per_voxel: bool,
) -> Maps:
    curves, values = concentration.enhancement, concentration.of(rows, relative)
    fit = model.fit(values, delay_s=(delay_s - _VOXEL_DELAY_S, delay_s + _VOXEL_DELAY_S) if per_voxel else delay_s)
    absolute = concentration.sequence is not None
    maps = _parameter_maps(fit, model, concentration.status[rows].copy(), absolute=absolute)
    if isinstance(concentration.t1_ms, np.ndarray):
        maps["t10"] = concentration.t1_ms[rows], "ms"
    if per_voxel:
        maps["delay"] = fit.delay_s - delay_s, "s"
    if _lasts_for_augc(curves):
        weights = model_free.area_weights(curves.times_s, curves.arrival.time_s, curves.arrival.time_s + _AUGC_S)
        maps["augc90"] = values @ weights, "mM s" if absolute else RELATIVE
    return maps


def _parameter_maps(fit: KineticFit, model: ExtendedTofts, status: np.ndarray, *, absolute: bool) -> Maps:
    """The fit's parameters, without those that met a limit. `status` gains the reasons."""
    ktrans, near = fit.ktrans_per_min, 0.999
    flag(status, ktrans <= 0, Status.NO_LEAKAGE)
    flag(
        status,
        (ktrans >= near * KTRANS_LIMIT_PER_MIN) | (fit.kep_per_min >= near * KEP_LIMITS_PER_MIN[1]),
        Status.TOO_FAST,
    )
    flag(status, fit.ve >= near, Status.NO_WASHOUT)

    def without(values: np.ndarray, *reasons: Status) -> np.ndarray:
        return np.where(np.isin(status, (Status.TOO_FAST, *reasons)), np.nan, values)

    # kep sets the curve's shape and not its height, so it keeps its unit when the others are relative.
    rate, fraction = ("1/min", "1") if absolute else (RELATIVE, RELATIVE)
    maps = {"ktrans": (without(ktrans), rate)}
    if model.has_backflow:
        maps["kep"] = without(fit.kep_per_min, Status.NO_LEAKAGE), "1/min"
        maps["ve"] = without(fit.ve, Status.NO_LEAKAGE, Status.NO_WASHOUT), fraction
    if model.has_vp:
        maps["vp"] = without(fit.vp), fraction
    maps |= {"ktrans_se": (without(fit.ktrans_se_per_min), rate), "r2": (fit.r2, "1"), "status": (status, "")}
    return maps


def _model_free_maps(
    curves: Enhancement, rows: slice, relative: np.ndarray, injection_s: float, components: model_free.Components
) -> Maps:
    status = curves.status[rows].copy()
    usable = status == Status.OK
    relative = relative[usable]
    found = model_free.empirical_parameters(curves.times_s, relative, curves.arrival.baseline.stop, injection_s)
    if _lasts_for_augc(curves):
        found["curve_type"] = model_free.curve_type(curves.times_s, relative, curves.arrival.time_s)
    found |= {f"pc{n}": scores for n, scores in enumerate(components.scores(relative), 1)}
    maps: Maps = {}
    for name, values in found.items():
        everywhere = np.full(len(status), np.nan)
        everywhere[usable] = values
        maps[name] = everywhere, model_free.PARAMETER_UNITS.get(name, "" if name == "curve_type" else "1")
    flag(status, maps["washout_gradient"][0] == 0, Status.STILL_RISING)
    maps["curve_status"] = status, ""
    return maps
