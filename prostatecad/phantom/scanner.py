"""The images of a synthetic patient, each on its own grid, with noise and movement between the series."""

from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from prostatecad.dce import constants
from prostatecad.dce.aif import Aif, parker_aif
from prostatecad.imaging.diffusion import ADC_UNIT, HIGH_B, dwi_signal, fit_adc
from prostatecad.imaging.resample import resample
from prostatecad.imaging.volume import Acquisition, Grid, Volume
from prostatecad.phantom.anatomy import Anatomy
from prostatecad.phantom.dce import HAEMATOCRIT, dce_signal, with_rician_noise
from prostatecad.phantom.settings import SyntheticSettings

B_VALUES = (50.0, 400.0, 800.0)
ECHO_TIMES_MS = (30.0, 60.0, 90.0, 120.0, 160.0, 200.0)
_EXTENT_MM = (108.0, 108.0, 60.0)
_SPACINGS_MM = {
    "small": {"t2": (1.5, 1.5, 3), "dwi": (2, 2, 3), "dce": (2.25, 2.25, 4), "pet": (3, 3, 3)},
    "full": {"t2": (0.5, 0.5, 3), "dwi": (1.5, 1.5, 3), "dce": (1.5, 1.5, 3), "pet": (2, 2, 2)},
}
_PET_FWHM_MM = 5.0


def grid_for(series: str, size: str) -> Grid:
    spacing = np.array(_SPACINGS_MM[size][series], float)
    counts = np.rint(_EXTENT_MM / spacing).astype(int)
    return Grid(tuple(counts[::-1]), tuple(spacing), tuple(-(counts - 1) * spacing / 2))


def images_of(body: Anatomy, settings: SyntheticSettings, random: np.random.Generator) -> dict[str, Volume]:
    """By role. An image does not depend on which others were asked for."""
    makers = {("t2",): _t2, ("t2_echoes",): _echoes, ("dwi", "adc", "hbv"): _diffusion}
    makers |= {("dce",): _dce, ("ktrans",): _ktrans, ("pet",): _pet}
    images: dict[str, Volume] = {}
    for (roles, make), own in zip(makers.items(), random.spawn(len(makers)), strict=True):
        if set(roles) & set(settings.sequences):
            images |= zip(roles, make(body, settings, own), strict=True)
    return {role: image for role, image in images.items() if role in settings.sequences}


def _t2(body: Anatomy, settings: SyntheticSettings, random: np.random.Generator) -> list[Volume]:
    """The masks' grid, with a gain of its own and the shading of a surface coil."""
    shading = np.exp(body.grid.positions() @ random.normal((0, 0.002, 0), 0.0012))
    gain = 0.08 * random.lognormal(0, 0.25)
    signal = gain * shading * body.properties["m0"] * np.exp(-100 / body.properties["t2_ms"])
    array = with_rician_noise(signal, gain * 200 * settings.noise, random)
    return [_mr(array, body.grid, "t2_tse_tra", tr_ms=5000.0, flip_angle_deg=160.0, echo_times_ms=(100.0,))]


def _echoes(body: Anatomy, settings: SyntheticSettings, random: np.random.Generator) -> list[Volume]:
    decay = np.exp(-np.reshape(ECHO_TIMES_MS, (-1, 1, 1, 1)) / body.properties["t2_ms"])
    array = with_rician_noise(0.1 * body.properties["m0"] * decay, 12 * settings.noise, random)
    return [_mr(array, body.grid, "t2_multi_echo_tra", tr_ms=4000.0, flip_angle_deg=180.0, echo_times_ms=ECHO_TIMES_MS)]


def _diffusion(body: Anatomy, settings: SyntheticSettings, random: np.random.Generator) -> list[Volume]:
    grid = grid_for("dwi", settings.size)
    m0, t1_ms, t2_ms, adc = _moved(body, ("m0", "t1_ms", "t2_ms", "adc"), grid, settings, random)
    gain = 0.1 * random.lognormal(0, 0.25)
    s0 = gain * m0 * np.exp(-60 / t2_ms) * _fat_suppression(t1_ms)
    signal = np.stack([dwi_signal(s0, adc, b) for b in (*B_VALUES, HIGH_B)])
    array = with_rician_noise(signal, gain * 70 * settings.noise, random)
    facts: dict[str, Any] = {"tr_ms": 3000.0, "flip_angle_deg": 90.0}
    return [
        _mr(array[:-1], grid, "ep2d_diff_tra", b_values=B_VALUES, **facts),
        _mr(fit_adc(array[:-1], np.array(B_VALUES))[1], grid, "ep2d_diff_tra_ADC", ADC_UNIT, **facts),
        _mr(array[-1], grid, "ep2d_diff_tra_high_b", b_values=(HIGH_B,), **facts),
    ]


def _dce(body: Anatomy, settings: SyntheticSettings, random: np.random.Generator) -> list[Volume]:
    grid = grid_for("dce", settings.size)
    m0, t1_ms, ktrans, ve, vp = _moved(body, ("m0", "t1_ms", "ktrans_per_min", "ve", "vp"), grid, settings, random)
    m0 *= _fat_suppression(t1_ms)
    times = np.arange(settings.frames) * settings.frame_s
    parker = parker_aif(times[-1], HAEMATOCRIT).shifted(max(3 * settings.frame_s, 20) + random.uniform(0, 10))
    aif = Aif(parker.times_s, parker.plasma_mm * random.lognormal(0, 0.1))
    # Rates on a 2% lattice share their convolutions.
    kep = np.exp(np.round(np.log(ktrans / ve, dtype=float) * 50) / 50)
    sequence = {"tr_ms": 4.0, "flip_angle_deg": 15.0}
    signal = np.moveaxis(dce_signal(times, aif, m0, t1_ms, ktrans, ktrans / kep, vp, **sequence), -1, 0)
    facts: dict[str, Any] = {"times_s": tuple(times.tolist()), "contrast_agent": constants.USUAL_AGENT, **sequence}
    return [_mr(with_rician_noise(signal, 6 * settings.noise, random), grid, "t1_dyn_tra", **facts)]


def _ktrans(body: Anatomy, settings: SyntheticSettings, random: np.random.Generator) -> list[Volume]:
    """As a workstation would export it: the truth, with the scatter of a fit."""
    grid = grid_for("dce", settings.size)
    (ktrans,) = _moved(body, ("ktrans_per_min",), grid, settings, random)
    return [_mr(ktrans * random.lognormal(0, 0.12 * settings.noise, grid.shape), grid, "Ktrans", "1/min")]


def _pet(body: Anatomy, settings: SyntheticSettings, random: np.random.Generator) -> list[Volume]:
    grid = grid_for("pet", settings.size)
    (suv,) = _moved(body, ("suv",), grid, settings, random)
    counted = suv + 0.7 * settings.noise * np.sqrt(suv) * random.standard_normal(grid.shape)
    blurred = ndimage.gaussian_filter(counted, _PET_FWHM_MM / 2.355 / np.array(grid.spacing_mm[::-1]))
    facts = Acquisition(modality="PT", description="synthetic PSMA PET AC")
    return [Volume(np.maximum(blurred, 0).astype(np.float32), grid, "SUV", facts)]


def _fat_suppression(t1_ms: np.ndarray) -> np.ndarray:
    return np.clip((t1_ms - 250) / 1000, 0.1, 1)


def _moved(
    body: Anatomy, names: tuple[str, ...], grid: Grid, settings: SyntheticSettings, random: np.random.Generator
) -> list[np.ndarray]:
    """Tissue properties on `grid`, after a rigid movement that the headers know nothing of."""
    shift, angles = random.normal(0, settings.misalignment_mm, 3), random.normal(0, settings.misalignment_mm / 100, 3)
    transform = sitk.Euler3DTransform((0, 0, 0), *angles, shift.tolist())
    fields = (body.properties[name] for name in names)
    return [
        resample(Volume(field, body.grid), grid, transform=transform, outside=float(np.median(field[0]))).array
        for field in fields
    ]


def _mr(array: np.ndarray, grid: Grid, description: str, unit: str = "", **facts: Any) -> Volume:
    acquisition = Acquisition(modality="MR", description=f"synthetic {description}", field_strength_t=3.0, **facts)
    stored = array.astype(np.float32) if unit == "1/min" else np.rint(np.nan_to_num(array)).astype(np.int16)
    return Volume(stored, grid, unit, acquisition)
