import gzip
import json
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from reorient import reoriented
from scipy.spatial.transform import Rotation

from prostatecad import Acquisition, Grid, InputError, Volume, read_volume, write_volume
from prostatecad.imaging.itk import to_itk
from prostatecad.imaging.resample import resample

GRID = Grid(
    (4, 6, 5), (1.5, 2.0, 3.0), (-10, 5, 20), Rotation.from_euler("xyz", (25, -10, 5), degrees=True).as_matrix()
)
VALUES = np.random.default_rng(0).normal(size=(3, *GRID.shape)).astype(np.float32)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"])
@pytest.mark.parametrize("series", [False, True])
def test_values_geometry_unit_and_nan_survive(tmp_path, suffix, series):
    array = np.where(VALUES > 1, np.nan, VALUES)
    facts = (
        Acquisition(times_s=(0, 4, 9), tr_ms=0.9, flip_angle_deg=12, echo_times_ms=(0.4,) * 3)
        if series
        else Acquisition()
    )
    path = tmp_path / f"Müller, 前立腺 v1.2{suffix}"
    write_volume(Volume(array if series else array[0], GRID, "1/min", facts), path)
    volume = read_volume(path)
    np.testing.assert_array_equal(volume.array, array if series else array[0])
    assert volume.grid.matches(GRID, 1e-4)
    assert (volume.unit, volume.acquisition) == ("1/min", facts)


@pytest.mark.parametrize(
    ("attributes", "times"),
    [
        ({"FrameIdentifyingDICOMTagUnits": "ms"}, (0, 4, 9)),
        ({"FrameIdentifyingDICOMTagUnits": "count"}, None),
        (
            {
                "FrameIdentifyingDICOMTagUnits": "ms",
                "ParseStrategy": "TemporalPosition_via_InstanceNumber*RepetitionTime",
            },
            None,
        ),
    ],
)
def test_a_multivolume_nrrd_has_frames_as_components(tmp_path, attributes, times):
    image = sitk.Compose([to_itk(Volume(frame, GRID)) for frame in VALUES])
    for key, value in {"FrameLabels": "500,4500,9500", "DICOM.RepetitionTime": "3.5", **attributes}.items():
        image.SetMetaData(f"MultiVolume.{key}", value)
    sitk.WriteImage(image, tmp_path / "dce.nrrd")
    volume = read_volume(tmp_path / "dce.nrrd")
    np.testing.assert_array_equal(volume.array, VALUES)
    assert (volume.acquisition.times_s, volume.acquisition.tr_ms) == (times, 3.5)


@pytest.mark.parametrize(
    ("sidecar", "tr_ms"),
    [
        ({"RepetitionTime": 3.85, "EchoTime": 1.42}, 3.85),
        ({"RepetitionTime": 3.4, "EchoTime": 0.95}, 3.4),
        ({"RepetitionTime": 0.00385}, 3.85),
        ({"RepetitionTime": 2.7, "EchoTime": 0.063}, 2700),
        ({"RepetitionTime": 2.7, "ConversionSoftware": "dcm2niix"}, 2700),
        ({"RepetitionTime": 3.4, "RepetitionTimeExcitation": 0.004}, 4),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_tr_is_read_in_seconds_or_milliseconds(tmp_path, sidecar, tr_ms, encoding):
    write_volume(Volume(VALUES, GRID), tmp_path / "dce.nii.gz")
    (tmp_path / "dce.json").write_text(json.dumps(sidecar), encoding=encoding)
    facts = read_volume(tmp_path / "dce.nii.gz").acquisition
    assert (facts.tr_ms, facts.times_s) == (pytest.approx(tr_ms), None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"FrameTimesSeconds": [0, 1]}', "2 frame times for 3 frames"),
        ('{"FrameTimesSeconds": [0, 1, null]}', "not numbers"),
        ('{"FlipAngle": 1200}', "FlipAngle is 1200"),
        ("{", "Expecting"),
        ("[]", ""),
    ],
)
def test_a_bad_sidecar_is_named(tmp_path, text, cause):
    write_volume(Volume(VALUES, GRID), tmp_path / "dce.nii.gz")
    (tmp_path / "dce.json").write_text(text)
    with pytest.raises(InputError, match=f"dce.json cannot be used.*{cause}"):
        read_volume(tmp_path / "dce.nii.gz")


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("share", [0.02, 0.8])
def test_a_truncated_file_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    write_volume(Volume(VALUES, GRID), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\..* cannot be read"):
        read_volume(path)


def patched_nifti(path, array, offset, layout, *values):
    write_volume(Volume(array, GRID), path)
    content = bytearray(gzip.decompress(path.read_bytes()))
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(gzip.compress(content))
    return path


def test_nifti_scaling_is_applied_in_full_precision(tmp_path):
    stored = np.arange(120, dtype=np.int16).reshape(GRID.shape)
    path = patched_nifti(tmp_path / "adc.nii.gz", stored, 112, "2f", 1.2345678e-6, 1e-5)
    np.testing.assert_allclose(read_volume(path).array, stored * 1.2345678e-6 + 1e-5, rtol=3e-7)


@pytest.mark.parametrize("sizes", [(30_000, 30_000, 30_000, 3), (5, 6, 4, 30_000)])
def test_a_header_that_claims_a_huge_image_is_refused_unread(tmp_path, sizes):
    with pytest.raises(InputError, match="The limit is"):
        read_volume(patched_nifti(tmp_path / "huge.nii.gz", VALUES, 42, "4h", *sizes))


@given(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3))
def test_axis_order_does_not_matter_in_physical_space(order, flips):
    volume = Volume(VALUES, GRID)
    other = reoriented(volume, order, flips)
    np.testing.assert_allclose(resample(other, GRID).array, VALUES, atol=1e-5)
    np.testing.assert_array_equal(other.canonical().array, volume.canonical().array)
    assert other.canonical().grid.matches(volume.canonical().grid, 1e-6)


def test_a_download_that_was_unpacked_but_not_renamed_is_read(tmp_path):
    write_volume(Volume(VALUES, GRID), tmp_path / "a.nii")
    np.testing.assert_array_equal(read_volume((tmp_path / "a.nii").rename(tmp_path / "a.nii.gz")).array, VALUES)


def test_resampling_is_exact_for_a_ramp_and_nan_outside():
    source = Grid((20, 20, 20), (2, 2, 2), (-25, -10, 5))
    ramp = Volume(source.positions() @ (1.0, -2.0, 0.5), source)
    np.testing.assert_allclose(resample(ramp, GRID).array, GRID.positions() @ (1.0, -2.0, 0.5), atol=1e-9)
    assert np.isnan(resample(ramp, Grid((2, 2, 2), origin_mm=(100, 0, 0))).array).all()


def test_missing_voxels_neither_spread_nor_dilute():
    array = np.full((1, 1, 4), 7.0)
    array[0, 0, 2] = np.nan
    found = resample(Volume(array, Grid(array.shape)), Grid((1, 1, 3), origin_mm=(0.3, 0, 0))).array
    np.testing.assert_allclose(found.ravel(), [7, 7, np.nan])


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_file_that_the_disk_cuts_short_is_an_error(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    volume = Volume(np.random.default_rng(0).normal(size=(100, 100, 100)), Grid((100, 100, 100)))
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match="Is the disk full"):
            write_volume(volume, tmp_path / f"map{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
