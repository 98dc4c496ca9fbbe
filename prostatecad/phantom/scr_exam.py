"""A small synthetic biparametric exam with a known lesion."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from prostatecad.imaging.volume import Grid, Volume

LESION_MM = (10.0, 8.0, 0.0)
_ELLIPSOIDS = (((0, 0, 0), (24, 19, 19)), ((-1, -6, 2), (14, 10, 13)), (LESION_MM, (7, 7, 7)))  # centres and radii
_LEVELS = {  # outside, peripheral zone, transition zone, lesion, noise
    "t2": (120, 420, 300, 150, 30),
    "adc": (900, 1700, 1350, 700, 90),
    "dwi": (15, 45, 55, 120, 6),
}


def synthetic_images(shift_mm: ArrayLike = (0, 0, 0), seed: int = 0) -> dict[str, Volume]:
    """t2, adc and dwi, and the masks gland, zones and lesion. The anatomy of adc and dwi is displaced by `shift_mm`."""
    grid, random = Grid((18, 64, 72), (1, 1, 3), (-36, -32, -27)), np.random.default_rng(seed)

    def radii(shift: ArrayLike) -> list[np.ndarray]:
        positions = grid.positions() - np.asarray(shift)
        return [np.linalg.norm((positions - centre) / size, axis=-1) for centre, size in _ELLIPSOIDS]

    images = {}
    for name, (outside, *levels, noise) in _LEVELS.items():
        array = np.full(grid.shape, float(outside))
        for radius, level in zip(radii(0 if name == "t2" else shift_mm), levels, strict=True):
            array += (level - array) * special.expit(25 * (1 - radius))
        grain = ndimage.gaussian_filter(random.standard_normal(grid.shape), (0, 0.6, 0.6))
        images[name] = Volume(np.abs(array + noise * grain / grain.std()).astype(np.float32), grid)
    gland, transition, lesion = (radius <= 1 for radius in radii(0))
    masks = {"gland": gland, "zones": gland * (1 + transition), "lesion": lesion}
    return images | {name: Volume(mask.astype(np.uint8), grid) for name, mask in masks.items()}
