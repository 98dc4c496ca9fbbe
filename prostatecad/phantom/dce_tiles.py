"""Synthetic exams made of 4.7 mm blocks whose kinetics follow Table 2 of Haq et al."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from prostatecad.dce.aif import Aif, parker_aif
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.learning.metrics import plain_auc
from prostatecad.phantom.dce import HAEMATOCRIT, PROSTATE_T1_MS, TISSUES, dce_acquisition, dce_signal, with_rician_noise

TABLE_2 = {
    False: ((0.053, 0.03), (0.187, 0.08), (0.022, 0.02)),
    True: ((0.104, 0.06), (0.214, 0.07), (0.018, 0.01)),
}
"""Mean and SD of Ktrans, ve and vp, in normal tissue and in cancer."""
_TR_MS, _FLIP_DEG, _BLOCK, _BLOCKS = 3.4, 15.0, 5, 7


@dataclass(frozen=True, eq=False)
class TiledExam:
    series: Volume
    gland: Volume
    tumour: Volume
    parameters: np.ndarray  # (block, 3)
    cancer: np.ndarray  # of each block


def _laws(cancer: bool) -> list[stats.rv_continuous]:
    """The paper gives two moments. Gamma laws are positive and skewed, as such parameters are."""
    return [stats.gamma((mean / sd) ** 2, scale=sd**2 / mean) for mean, sd in TABLE_2[cancer]]


def best_auc(exams: list[TiledExam]) -> float:
    """What the likelihood ratio of the true parameters reaches on these blocks. No classifier can expect more."""
    parameters = np.concatenate([exam.parameters for exam in exams]).T
    tumour, normal = (
        sum(law.logpdf(values) for law, values in zip(_laws(cancer), parameters, strict=True))
        for cancer in (True, False)
    )
    return plain_auc(np.concatenate([exam.cancer for exam in exams]), tumour - normal)


def tiled_exam(
    seed: int,
    *,
    frames: int = 75,
    frame_s: float = 10.6,
    bolus_s: float | None = None,
    kinetics_differ: bool = True,
    ripple: float = 0.0,
    aif: Aif | None = None,
) -> TiledExam:
    """Four slices of seven blocks, of which two slices are tumour: 16 exams have the paper's 450 tiles.

    Without `kinetics_differ`, tumour draws from the normal laws. `ripple` adds a slow wave of this relative height to
    the tumour's signal: a class difference with little variance. Giving an `aif` adds an artery that carries it.
    """
    random = np.random.default_rng(seed)
    cancer = np.repeat([True, True, False, False], _BLOCKS)
    draws = [np.array([law.rvs(len(cancer), random_state=random) for law in _laws(side)]).T for side in (False, True)]
    parameters = np.where((cancer & kinetics_differ)[:, None], draws[1], draws[0])
    usual_s = random.uniform(32, 48)
    times, start_s = np.arange(frames) * frame_s, usual_s if bolus_s is None else bolus_s
    plasma = (aif or parker_aif(times[-1], HAEMATOCRIT)).shifted(start_s)
    sequence = {"tr_ms": _TR_MS, "flip_angle_deg": _FLIP_DEG}
    curves = dce_signal(times, plasma, 10_000, PROSTATE_T1_MS, *parameters.T, **sequence)
    wave = np.sin(2 * np.pi * (times - start_s) / 70) * (times > start_s)
    curves += ripple * curves[:, :1] * cancer[:, None] * wave
    others = [dce_signal(times, plasma, **vars(TISSUES[name]), **sequence) for name in ("muscle", "artery")]

    labels = np.full((4, 4 * _BLOCK, (_BLOCKS + 2) * _BLOCK), len(cancer))
    blocks = np.arange(len(cancer)).reshape(4, 1, _BLOCKS)
    labels[:, _BLOCK : 2 * _BLOCK, _BLOCK:-_BLOCK] = blocks.repeat(_BLOCK, axis=2)
    if aif is not None:
        labels[:, -7:-1, 2:8] = len(cancer) + 1
    signal = with_rician_noise(np.vstack([curves, *others]).T[:, labels], 12.0, random)
    grid = Grid(labels.shape, (0.94, 0.94, 4.0))
    facts = dce_acquisition(times, _TR_MS, _FLIP_DEG)
    gland, tumour = labels < len(cancer), np.isin(labels, np.flatnonzero(cancer))
    return TiledExam(Volume(signal, grid, "", facts), Volume(gland, grid), Volume(tumour, grid), parameters, cancer)
