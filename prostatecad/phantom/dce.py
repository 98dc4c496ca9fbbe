"""A synthetic DCE exam with known parameters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from prostatecad.dce import constants
from prostatecad.dce.aif import Aif, parker_aif
from prostatecad.dce.kinetics import tissue_concentration
from prostatecad.dce.relaxation import spgr_signal
from prostatecad.imaging.volume import Acquisition, Grid, Volume

HAEMATOCRIT = 0.42
RELAXIVITY = constants.relaxivity_of(constants.USUAL_AGENT, 3.0)
PROSTATE_T1_MS = constants.PROSTATE_T1_MS[1]


@dataclass(frozen=True)
class Tissue:
    m0: float
    t1_ms: float
    ktrans_per_min: float
    ve: float
    vp: float


TISSUES = {
    "muscle": Tissue(9000, 1400, 0.03, 0.12, 0.005),
    "fat": Tissue(7000, 380, 0.005, 0.05, 0.0),
    "peripheral": Tissue(11000, PROSTATE_T1_MS, 0.10, 0.30, 0.01),
    "transition": Tissue(10000, PROSTATE_T1_MS, 0.22, 0.35, 0.02),
    "lesion": Tissue(10000, PROSTATE_T1_MS, 0.55, 0.28, 0.04),
    "artery": Tissue(11000, constants.BLOOD_T1_MS[1], 0.0, 1.0, 1 - HAEMATOCRIT),
}


@dataclass(frozen=True, eq=False)
class DcePhantom:
    series: Volume
    masks: dict[str, Volume]  # each tissue, and "gland"
    truth: dict[str, Volume]  # each field of Tissue


def dce_signal(
    times_s: np.ndarray,
    aif: Aif,
    m0: ArrayLike,
    t1_ms: ArrayLike,
    ktrans_per_min: ArrayLike,
    ve: ArrayLike,
    vp: ArrayLike,
    *,
    tr_ms: float,
    flip_angle_deg: float,
) -> np.ndarray:
    """Noise-free spoiled gradient echo signal of extended Tofts tissue, with time on a new last axis."""
    concentration_mm = tissue_concentration(times_s, aif, ktrans_per_min, np.divide(ktrans_per_min, ve), vp)
    r1_per_ms = 1 / np.asarray(t1_ms)[..., None] + RELAXIVITY * concentration_mm / 1000
    return np.asarray(m0)[..., None] * spgr_signal(1 / r1_per_ms, tr_ms, flip_angle_deg)


def dce_acquisition(
    times_s: np.ndarray, tr_ms: float, flip_angle_deg: float, modality: str | None = None
) -> Acquisition:
    """The header of a series made by `dce_signal`, whose relaxivity is this agent's at this field."""
    return Acquisition(
        modality=modality,
        description="synthetic dce",
        times_s=tuple(times_s.tolist()),
        tr_ms=tr_ms,
        flip_angle_deg=flip_angle_deg,
        field_strength_t=3.0,
        contrast_agent=constants.USUAL_AGENT,
    )


def with_rician_noise(signal: np.ndarray, sd: float, random: np.random.Generator) -> np.ndarray:
    real, imaginary = sd * random.standard_normal((2, *signal.shape), dtype=np.float32)
    return np.hypot(signal.astype(np.float32) + real, imaginary)


def dce_phantom(
    *,
    shape: tuple[int, int, int] = (14, 64, 72),
    frames: int = 50,
    frame_s: float = 5.0,
    bolus_s: float = 25.0,
    noise_sd: float = 6.0,
    tr_ms: float = 4.0,
    flip_angle_deg: float = 15.0,
    seed: int = 0,
) -> DcePhantom:
    """A pelvis of 108 x 96 x 49 mm with a two-zone gland, a lesion and an artery. Parker's AIF starts at `bolus_s`."""
    extent = np.array((108.0, 96.0, 49.0))
    spacing = extent / shape[::-1]
    grid = Grid(shape, tuple(spacing), tuple((spacing - extent) / 2))
    positions = grid.positions()

    def ellipsoid(centre: tuple[float, ...], radii: tuple[float, ...]) -> np.ndarray:
        return (((positions - centre) / radii) ** 2).sum(axis=-1) <= 1

    gland = ellipsoid((-8, 8, 0), (24, 19, 19))
    labels = np.zeros(shape, int)
    regions = ellipsoid((-6, 6, 2), (34, 30, 26)), gland, ellipsoid((-8, 3, 1), (16, 12, 14))
    for label, region in enumerate(
        (*regions, gland & ellipsoid((4, 19, 0), (7, 6, 7)), ellipsoid((40, -32, 0), (4.5, 4.5, 500))), 1
    ):
        labels[region] = label

    times = np.arange(frames) * frame_s
    columns = {name: np.array([getattr(tissue, name) for tissue in TISSUES.values()]) for name in vars(TISSUES["fat"])}
    aif = parker_aif(times[-1], HAEMATOCRIT).shifted(bolus_s)
    curves = dce_signal(times, aif, **columns, tr_ms=tr_ms, flip_angle_deg=flip_angle_deg).astype(np.float32)
    facts = dce_acquisition(times, tr_ms, flip_angle_deg, modality="MR")
    masks = {name: Volume(labels == label, grid) for label, name in enumerate(TISSUES)}
    return DcePhantom(
        Volume(with_rician_noise(curves.T[:, labels], noise_sd, np.random.default_rng(seed)), grid, "", facts),
        {**masks, "gland": Volume(gland, grid)},
        {name: Volume(values[labels], grid) for name, values in columns.items()},
    )
