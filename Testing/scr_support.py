"""The public exams as `scr analyze` takes them, and a synthetic one, for its tests and benchmark."""

import numpy as np
from scipy import ndimage
from support import DATA

from prostatecad.cli.scr_inputs import read_exam, read_tumour
from prostatecad.imaging.files import write_volume
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.scr import build_hypercube
from prostatecad.scr.settings import ScrInputs

CANCERS = ("0000", "0002", "10021")


def public_files(case):
    if case == "10021":
        folder, names = DATA / "images/picai-registered/10021", {"t2": "t2w", "dwi": "dwi", "gland": "whole_gland"}
    else:
        folder, names = DATA / f"images/prostatex-mpmri/ProstateX-{case}", {"dwi": "hbv"}
    files = {
        role: folder / f"{names.get(role, role)}.nii.gz" for role in ("t2", "adc", "dwi", "dce", "gland", "lesion")
    }
    return {role: path for role, path in files.items() if path.exists()}


def public_cube(case, *, dce=False, settings=None):
    """The hypercube, and the expert's lesion on it if there is one."""
    files = public_files(case)
    left_out = ("lesion",) if dce else ("lesion", "dce")
    exam = read_exam(ScrInputs(**{role: path for role, path in files.items() if role not in left_out}))
    cube = build_hypercube(exam, settings)
    return cube, read_tumour(files["lesion"], exam, cube) if case in CANCERS else None


def centre_of(mask, grid):
    return tuple(grid.to_lps(np.argwhere(mask).mean(axis=0)))


def words_for(files):
    return [word for role, path in files.items() for word in ("--" + role.replace("_", "-"), path)]


LESION_MM = (10.0, 8.0, 0.0)
_TISSUES = {  # outside, peripheral, transition, lesion, noise
    "t2": (120, 420, 300, 150, 30),
    "adc": (900, 1700, 1350, 700, 90),
    "dwi": (15, 45, 55, 120, 6),
}


def synthetic_images(shift_mm=(0, 0, 0), seed=0):
    """A two-zone gland with a lesion of radius 7 mm. The anatomy of ADC and DWI is displaced by `shift_mm`."""
    grid = Grid((18, 64, 72), (1, 1, 3), (-36, -32, -27))
    random = np.random.default_rng(seed)

    def inside(positions, centre, radii):
        return np.linalg.norm((positions - centre) / radii, axis=-1)

    def parts(positions):
        shapes = (((0, 0, 0), (24, 19, 19)), ((-1, -6, 2), (14, 10, 13)), (LESION_MM, (7, 7, 7)))
        return [inside(positions, *shape) for shape in shapes]

    images = {}
    for name, (*levels, noise) in _TISSUES.items():
        array = np.full(grid.shape, float(levels[0]))
        for distance, level in zip(
            parts(grid.positions() - np.multiply(shift_mm, name != "t2")), levels[1:], strict=True
        ):
            array += (level - array) / (1 + np.exp(np.minimum((distance - 1) * 25, 50)))
        grain = ndimage.gaussian_filter(random.standard_normal(grid.shape), (0, 0.6, 0.6))
        images[name] = Volume(np.abs(array + noise * grain / grain.std()).astype(np.float32), grid)
    gland, transition, lesion = (distance <= 1 for distance in parts(grid.positions()))
    masks = {"gland": gland, "zones": gland * (1 + transition), "lesion": lesion}
    return images | {name: Volume(mask.astype(np.uint8), grid) for name, mask in masks.items()}


def written(images, folder):
    folder.mkdir(exist_ok=True)
    for name, volume in images.items():
        write_volume(volume, folder / f"{name}.nrrd", compress=False)
    return {name: folder / f"{name}.nrrd" for name in images}
