"""The Python interface, on synthetic images."""

import math
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from prostatecad.errors import InputError
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.radiomics import laplacian_of_gaussian, maps, morphology, region, region_features, voxel_features
from prostatecad.radiomics.mesh import diameter, mesh_of, outer_vertices, plane_diameter

SHAPE = (7, 12, 11)


def volume(array, spacing=(0.8, 0.8, 3)):
    return Volume(np.asarray(array), Grid(np.shape(array), spacing))


IMAGE = volume(np.random.default_rng(1).normal(200, 60, SHAPE))
MASK = np.linalg.norm((np.moveaxis(np.indices(SHAPE), 0, -1) - (3, 5.7, 5)) / (2.6, 5, 4.2), axis=-1) < 1
EVERYWHERE = np.ones(SHAPE, bool)


def only(*voxels):
    mask = np.zeros(SHAPE, bool)
    mask[tuple(np.transpose(voxels))] = True
    return mask


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("names", ["pyradiomics", "ibsi"])
def test_a_window_is_a_small_region(dimensions, names):
    options = {"dimensions": dimensions, "names": names, "bin_start": -100}
    found = voxel_features(IMAGE, MASK, **options)
    for k, j, i in np.argwhere(MASK)[::23]:
        window = np.zeros(SHAPE, bool)
        window[k if dimensions == 2 else slice(max(k - 2, 0), k + 3), max(j - 2, 0) : j + 3, max(i - 2, 0) : i + 3] = 1
        expected = region_features(IMAGE, MASK & window, **options)
        for name in found:  # some depend on the whole region's surface, or on its number of levels
            if not any(part in name for part in ("dzm", "Idn", "Idmn", "diff_norm", "mom_norm", "grad")):
                value = expected[name if names == "ibsi" else f"original_{name}"]
                assert found[name].array[k, j, i] == pytest.approx(value, abs=1e-7, nan_ok=True), name


def test_zone_distances_of_a_window_are_to_the_surface_of_the_region():
    image = volume(np.arange(81.0 * 81).reshape(1, 81, 81) % 997)
    found = voxel_features(image, image.array >= 0, names="ibsi", bin_width=1, radius=1, features="dzm_lde")
    assert found["dzm_lde_2D"].array[0, 40, 40] == pytest.approx((41**2 + 8 * 40**2) / 9)


def test_subsets_samples_and_threads_change_no_value(monkeypatch):
    whole = voxel_features(IMAGE, MASK, log_sigmas_mm=2, threads=1)
    assert len(whole) == 186 and np.isnan(whole["glcm_Contrast"].array[~MASK]).all()
    for name in whole.names[::7]:
        part = voxel_features(IMAGE, MASK, log_sigmas_mm=2, features=name if "log" in name else f"original_{name}")
        assert part.names == (name,)
        np.testing.assert_array_equal(part[name].array, whole[name].array)
    monkeypatch.setattr(maps, "_CHUNK_CELLS", 250)
    sample = np.random.default_rng(0).random(SHAPE) < 0.4
    np.testing.assert_array_equal(
        voxel_features(IMAGE, MASK, log_sigmas_mm=2, at=sample, threads=3).table, whole.table[sample[MASK]]
    )
    assert voxel_features(IMAGE, MASK, at=~MASK).table.shape == (0, 93)


def test_the_order_and_direction_of_the_axes_change_nothing():
    affine = IMAGE.grid.affine[:, [2, 0, 1, 3]]
    affine[:, 3] += affine[:, 1] * (SHAPE[2] - 1)
    affine[:, 1] *= -1
    array = IMAGE.array.transpose(1, 2, 0)[:, ::-1]
    turned, mask = Volume(array, Grid.from_affine(array.shape, affine)), IMAGE.with_array(MASK)
    for options in ({}, {"dimensions": 2}, {"spacing_mm": 1.3, "interpolation": "kriging", "log_sigmas_mm": 1}):
        expected = region_features(IMAGE, mask, names="ibsi", bin_count=8, **options)
        assert dict(region_features(turned, mask, names="ibsi", bin_count=8, **options)) == pytest.approx(
            dict(expected)
        )
    expected, found = voxel_features(IMAGE, mask), voxel_features(turned, mask)
    for name in expected:
        np.testing.assert_allclose(found[name].canonical().array, expected[name].array, atol=1e-7, err_msg=name)


def test_a_reference_region_takes_out_the_scanner_gain():
    options = {"names": "ibsi", "bin_width": 0.05, "min_intensity": 0, "spacing_mm": 2, "interpolation": "kriging"}
    one, other = (
        region_features(IMAGE.with_array(IMAGE.array * gain), MASK, reference=~MASK, **options) for gain in (1, 37)
    )
    assert dict(one) == pytest.approx(dict(other))
    assert one["ih_max"] == math.floor(one["stat_max"] / 0.05) + 1
    plain = region_features(IMAGE, MASK, reference=~MASK, features="firstorder_Mean")
    assert plain["original_firstorder_Mean"] == pytest.approx(IMAGE.array[MASK].mean() / IMAGE.array[~MASK].mean())


def test_voxels_without_a_value_are_left_out_of_all_but_shape():
    holes = only((3, 5, 5), (3, 6, 2), (2, 4, 4))
    array = np.where(holes, np.nan, IMAGE.array)
    array[3, 5, 5] = np.inf
    found, without = region_features(volume(array), MASK), region_features(IMAGE, MASK & ~holes)
    assert "3 of" in found.notes[0]
    assert dict(found) == {**without, **region_features(IMAGE, MASK, features="shape")}
    np.testing.assert_array_equal(voxel_features(volume(array), MASK).table, voxel_features(IMAGE, MASK & ~holes).table)
    for names in ("ibsi", "pyradiomics"):
        for how in ("linear", "spline", "kriging"):
            options = {"spacing_mm": 1, "interpolation": how, "log_sigmas_mm": 2, "bin_count": 8, "names": names}
            assert region_features(volume(array), MASK, **options).missing == {}


@pytest.mark.parametrize("names", ["pyradiomics", "ibsi"])
@pytest.mark.parametrize(
    ("array", "mask", "options", "reason"),
    [
        (IMAGE.array, ~EVERYWHERE, {}, "the mask is empty"),
        (IMAGE.array * np.nan, MASK, {}, "no voxel of the mask has a value"),
        (IMAGE.array, MASK, {"min_intensity": 1e4}, "re-segmentation leaves no voxel"),
        (IMAGE.array, only((1, 1, 1)), {"spacing_mm": 9}, "smaller than a resampled voxel"),
        (IMAGE.array, only((3, 5, 5)), {}, "no two voxels are neighbours"),
    ],
)
def test_what_cannot_be_measured_is_missing_with_its_reason(array, mask, options, reason, names):
    found = region_features(volume(array), mask, names=names, **options)
    assert set(found) == set(region_features(IMAGE, MASK, names=names))
    assert {name for name, value in found.items() if not math.isfinite(value)} == set(found.missing)
    assert reason in found.missing["cm_contrast_3D_avg" if names == "ibsi" else "original_glcm_Contrast"]


def test_one_voxel_has_the_values_that_are_defined():
    found = region_features(IMAGE, only((3, 5, 5)))
    assert found["original_firstorder_Mean"] == IMAGE.array[3, 5, 5]
    assert found["original_shape_MeshVolume"] == pytest.approx(0.8 * 0.8 * 3 / 6)
    assert found.missing["original_shape_Elongation"] == "the region is one voxel"
    mapped = voxel_features(IMAGE, only((3, 5, 5)))
    assert mapped["glszm_ZonePercentage"].array[3, 5, 5] == 1
    assert "neighbours" in mapped.missing["glcm_Contrast"]


@pytest.mark.parametrize("bins", [{}, {"bin_count": 8}])
@pytest.mark.parametrize("value", [-0.1, 1e30])
def test_a_constant_region_has_no_texture(value, bins):
    found = region_features(volume(np.full(SHAPE, value)), MASK, outlier_sd=3, **bins)
    expected = {"firstorder_Skewness": 0, "firstorder_Entropy": 0, "glcm_Correlation": 1, "glcm_MCC": 1}
    expected |= {"glcm_Contrast": 0, "glcm_Imc1": 0, "glcm_Imc2": 0, "ngtdm_Coarseness": 1e6}
    assert {name: found[f"original_{name}"] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert found.missing == {}


def test_bins_that_leave_little_texture_are_remarked_on():
    assert "only 2 grey levels" in region_features(IMAGE, MASK, bin_width=250).notes[0]
    assert "only 2 grey levels" in voxel_features(IMAGE, MASK, bin_width=250).notes[0]
    assert region_features(IMAGE, MASK, bin_width=1e4, refuse_flat=False)["original_glcm_Contrast"] == 0
    assert region_features(IMAGE, MASK).notes == ()


def test_thousands_of_grey_levels_cost_only_mcc():
    image = volume(np.random.default_rng(0).integers(0, 4000, (4, 40, 40)))
    found = region_features(image, image.array >= 0, bin_width=1)
    assert list(found.missing) == ["original_glcm_MCC"]
    assert found["original_glcm_JointAverage"] == pytest.approx(2000, rel=0.03)


def mcc_by_eigenvalues(levels):
    """The mean over the four directions in plane, straight from its definition."""
    roots, count = [], levels.max() + 1
    slices = levels[:, :, :-1], levels[:, :-1], levels[:, :-1, :-1], levels[:, :-1, 1:]
    shifted = levels[:, :, 1:], levels[:, 1:], levels[:, 1:, 1:], levels[:, 1:, :-1]
    for here, there in zip(slices, shifted, strict=True):
        matrix = np.zeros((count, count))
        np.add.at(matrix, (here, there), 1)
        matrix += matrix.T
        scale = np.sqrt(np.maximum(matrix.sum(axis=0), 1))
        roots.append(np.sort(np.abs(np.linalg.eigvalsh(matrix / np.outer(scale, scale))))[-2])
    return np.mean(roots)


@given(arrays(np.int64, (1, 5, 5), elements=st.integers(0, 9), fill=st.nothing()))
def test_mcc_is_the_second_eigenvalue(levels):
    levels[0, 0, :2] = 0, 1
    found = region_features(volume(levels), levels >= 0, bin_width=1, features="glcm_MCC")
    assert found["original_glcm_MCC"] == pytest.approx(mcc_by_eigenvalues(levels), abs=1e-7)


@pytest.mark.parametrize("kind", ["noise", "ramp", "chequered"])
@pytest.mark.parametrize(("side", "count"), [(9, 50), (12, 90), (15, 200), (40, 40), (40, 300)])
def test_mcc_of_many_levels_is_too(kind, side, count):
    j, i = np.indices((side, side))
    for seed in range(4):
        levels = np.random.default_rng(seed).integers(0, count, (1, side, side))
        if kind == "ramp":  # eigenvalues crowd near 1
            levels = levels % 3 + (j + 2 * i) * count // side // 3 + seed * i
        elif kind == "chequered":  # the outermost one is negative
            levels = levels // 2 + (j + i) % 2 * count // 3
        found = region_features(volume(levels), levels >= 0, bin_width=1, features="glcm_MCC")
        assert found["original_glcm_MCC"] == pytest.approx(mcc_by_eigenvalues(levels), abs=1e-8)


@given(arrays(bool, (3, 3, 4), fill=st.nothing()).filter(np.any))
def test_the_ibsi_mesh_is_closed_and_its_diameters_are_exact(mask):
    spacing = np.array([3, 0.7, 1.1])
    mesh, moved = (mesh_of(np.pad(mask, pad), spacing, False) for pad in (1, ((4, 1), (2, 1), (7, 1))))
    assert mesh.volume_mm3 == pytest.approx(moved.volume_mm3)
    padded = np.pad(mask, 1)
    vertices = np.concatenate([np.argwhere(np.diff(padded, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)])
    apart = (vertices[:, None] - vertices) * spacing
    lengths = np.linalg.norm(apart, axis=-1)
    assert diameter(outer_vertices(padded, spacing)) == pytest.approx(lengths.max())
    for axis in range(3):
        assert plane_diameter(padded, spacing, axis) == pytest.approx(lengths[apart[..., axis] == 0].max())


def test_the_laplacian_is_right_across_thick_slices():
    grid = Grid((9, 21, 21), (0.5, 0.5, 3.6))
    bowl = Volume(500 + ((grid.positions() - 3) ** 2).sum(axis=-1), grid)
    assert laplacian_of_gaussian(bowl, 1).array[4, 10, 10] == pytest.approx(6 * 0.5**2)


MILLION = volume(np.arange(1e6).reshape(100, 100, 100))


@pytest.mark.parametrize("function", [region_features, voxel_features])
@pytest.mark.parametrize(
    ("image", "mask", "options", "message"),
    [
        (volume(IMAGE.array * 1e-6), MASK, {}, r"bin width of 25 on intensities from .* one grey level"),
        (volume(IMAGE.array * 1e-6), only((3, 5, 5), (3, 5, 6)), {}, "one grey level"),
        (volume((IMAGE.array - IMAGE.array.min()) * 60 / np.ptp(IMAGE.array)), EVERYWHERE, {}, "only 3 grey levels"),
        (MILLION, MILLION.array >= 0, {"bin_width": 1}, "1,000,000 grey levels"),
        (MILLION, MILLION.array < 5000, {"bin_width": 1}, "5,000 grey levels"),
        (IMAGE, MASK, {"bin_start": 200}, "below --bin-start 200"),
        (IMAGE, MASK, {"spacing_mm": 0.002}, "box around the mask"),
        (IMAGE, MASK[1:], {}, "mask has shape"),
        (IMAGE, IMAGE.with_array(np.stack([MASK] * 2)), {}, "mask has 2 frames"),
        (IMAGE, Volume(MASK, Grid(SHAPE, origin_mm=(500, 0, 0))), {}, "another exam"),
        (IMAGE.with_array(np.stack([IMAGE.array] * 2)), MASK, {}, "single 3D image"),
        (IMAGE, MASK, {"reference": ~EVERYWHERE}, "holds no voxel"),
        (volume(-IMAGE.array), MASK, {"reference": MASK}, "must be above zero"),
        (IMAGE, MASK, {"reference": MASK, "z_score": 1}, "--z-score does not apply"),
        (volume(np.ones(SHAPE)), MASK, {"z_score": 1}, "voxels differ"),
        (volume(np.zeros(SHAPE)), MASK, {"filters": "square"}, "zero everywhere"),
        (IMAGE, MASK, {"filters": "wavelet", "wavelet": "morl"}, "a discrete wavelet"),
        (IMAGE, MASK, {"features": "glcm_contrast"}, "Did you mean glcm_Contrast"),
        (IMAGE, MASK, {"engine": "pyradiomics"}, "not installed"),
    ],
)
def test_refusals(function, image, mask, options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "radiomics", None)
    with pytest.raises(InputError, match=message):
        function(image, mask, **options)


def test_limits_on_size(monkeypatch):
    monkeypatch.setattr(maps, "MAX_VALUES", 1000)
    with pytest.raises(InputError, match="Ask for fewer"):
        voxel_features(IMAGE, MASK)
    monkeypatch.setattr(morphology, "MAX_AUTOCORRELATION_BOX", 100)
    assert list(region_features(IMAGE, MASK, names="ibsi").missing) == ["morph_moran_i", "morph_geary_c"]
    monkeypatch.setattr(region, "MAX_REGION_VOXELS", 100)
    with pytest.raises(InputError, match="larger --spacing"):
        region_features(IMAGE, MASK)
