"""A synthetic whole-mount section, cut from a T2 slice and deformed as fixation and mounting would."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_PIXEL_MM = 0.12
_GLASS, _PALE, _DARK = np.array([(244, 243, 245), (236, 190, 215), (140, 70, 150)], float)


@dataclass(frozen=True, eq=False)
class SyntheticSection:
    rgb: np.ndarray  # uint8, (row, column, 3)
    tissue: np.ndarray
    tumour: np.ndarray


def synthetic_section(
    t2: np.ndarray,
    gland: np.ndarray,
    tumour: np.ndarray,
    pixel_mm: float,
    *,
    seed: int = 0,
    rotation_deg: float = 0.0,
    warp_mm: float = 1.5,
    likeness: float = 0.7,
) -> SyntheticSection:
    """From 2D arrays. The section shrinks by 8 to 20% along each axis, and turning it clockwise would set it upright.

    `warp_mm` is the RMS size of a smooth random warp. `likeness` is the correlation of the stain with T2 darkness; the
    rest of the stain is unrelated texture.
    """
    random = np.random.default_rng(seed)
    side = int(1.35 * np.ptp(np.argwhere(gland), axis=0).max() * pixel_mm / _PIXEL_MM) + 40
    at = (np.moveaxis(np.indices((side, side)), 0, -1) - side / 2 + random.uniform(-8, 8, 2)) * _PIXEL_MM
    cos, sin = np.cos(np.radians(rotation_deg)), np.sin(np.radians(rotation_deg))
    at = at @ np.array([[cos, -sin], [sin, cos]]) / random.uniform(0.8, 0.92, 2)
    waves = random.normal(0, 2 * np.pi / 90, (6, 2))
    warp = np.sin(at @ waves.T + random.uniform(0, 2 * np.pi, 6)) @ random.normal(size=(6, 2))
    warp -= warp.mean(axis=(0, 1))
    at += warp * warp_mm / np.sqrt(np.mean(np.sum(warp**2, axis=-1)))
    index = np.moveaxis(at / pixel_mm + np.argwhere(gland).mean(axis=0), -1, 0)
    signal, inside, lesion = (ndimage.map_coordinates(part * 1.0, index, order=1) for part in (t2, gland, tumour))
    tissue = inside > 0.5

    def standard(values: np.ndarray) -> np.ndarray:
        return (values - values[tissue].mean()) / (values[tissue].std() or 1)

    fine, coarse = (standard(ndimage.gaussian_filter(random.normal(size=tissue.shape), size)) for size in (1, 8))
    stain = -likeness * standard(signal) + np.sqrt(1 - likeness**2) * standard(fine + coarse)
    colour = _PALE + (_DARK - _PALE) * (1 + np.tanh(stain / 1.5))[..., None] / 2
    rgb = np.where(tissue[..., None], colour, _GLASS) + random.normal(0, 2, colour.shape)
    return SyntheticSection(rgb.clip(0, 255).astype(np.uint8), tissue, tissue & (lesion > 0.5))
