import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from prostatecad import Grid, InputError, Volume
from prostatecad.imaging.register import _near, register
from prostatecad.imaging.resample import resample

GRID = Grid((24, 48, 48), (1.5, 1.5, 2.5), (-35, -35, -29))
FIXED = Volume(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=GRID.shape), (1.3, 2, 2)), GRID)
RADIUS = np.linalg.norm(GRID.positions(), axis=-1)
MASK = RADIUS < 15
POINTS = GRID.to_lps(np.argwhere(MASK))[::20].tolist()


def warp():
    field = 2.5 * np.exp(-((RADIUS[..., None] / 16) ** 2)) * (1, -0.7, 0)
    image = sitk.GetImageFromArray(field, isVector=True)
    image.SetSpacing(GRID.spacing_mm)
    image.SetOrigin(GRID.origin_mm)
    return sitk.DisplacementFieldTransform(image)


def other_contrast(truth):
    moved = resample(FIXED, GRID, transform=truth, interpolation="spline")
    return moved.with_array(1e-3 * np.exp(-12 * moved.array))


def error_mm(found, truth):
    return np.linalg.norm(
        [np.subtract(truth.TransformPoint(found.TransformPoint(p)), p) for p in POINTS], axis=1
    ).mean()


@pytest.mark.parametrize(
    ("kind", "truth"),
    [
        ("translation", sitk.TranslationTransform(3, (3, -2, 1.5))),
        ("rigid", sitk.Euler3DTransform((0, 0, 0), 0.06, -0.04, 0.08, (2, -2, 1))),
        ("affine", sitk.AffineTransform((1.07, 0.04, 0, -0.02, 0.94, 0, 0, 0.03, 1.03), (1, -2, 1))),
        ("bspline", warp()),
    ],
)
def test_a_known_transform_is_recovered_across_contrasts(kind, truth):
    found = register(FIXED, other_contrast(truth), MASK, kind)
    assert error_mm(found.transform, truth) < 0.25 < 1.5 < error_mm(sitk.Transform(), truth)
    assert found.gain > 0.2


def test_only_the_masks_neighbourhood_counts_and_runs_repeat():
    near, far = (sitk.TranslationTransform(3, shift) for shift in ((2, 0, 0), (-4, 3, 0)))
    moving = FIXED.with_array(np.where(RADIUS < 22, other_contrast(near).array, other_contrast(far).array))
    first, second = (register(FIXED, moving, MASK, "translation", margin_mm=3) for _ in range(2))
    assert error_mm(first.transform, near) < 0.2
    assert first.transform.GetParameters() == second.transform.GetParameters()


def test_an_empty_mask_or_a_distant_image_is_refused():
    with pytest.raises(InputError, match="empty"):
        register(FIXED, FIXED, RADIUS < 0)
    with pytest.raises(InputError, match="does not reach"):
        register(FIXED, Volume(FIXED.array, Grid(GRID.shape, origin_mm=(500, 0, 0))), MASK)


def test_the_rounding_of_a_header_does_not_move_the_searched_box():
    moving = Volume(np.ones((120, 120, 120), np.float32), Grid((120, 120, 120)))
    one, other = (_near(moving, Grid((4, 4, 4), origin_mm=(58 + error,) * 3)) for error in (-1e-5, 1e-5))
    assert one.grid.matches(other.grid) and one.array.size < moving.array.size
