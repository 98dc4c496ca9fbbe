import dataclasses

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, RTStructureSetStorage, generate_uid
from reorient import reoriented
from scipy.spatial.transform import Rotation

from prostatecad import Grid, InputError, Volume, read_mask, read_segments, read_volume, write_volume
from prostatecad.imaging.itk import to_itk
from prostatecad.imaging.masks import dice, place_mask

TILT = Rotation.from_euler("xyz", (20, -8, 12), degrees=True).as_matrix()
GRID = Grid((16, 40, 40), (1.2, 1.2, 3.0), tuple(TILT @ (-23, -23, -22)), TILT)
IMAGE = Volume(np.zeros(GRID.shape), GRID)
FINE = Grid((50, 100, 100), (0.5, 0.5, 1.0), (-25, -25, -25))


def ball(grid, radius=15, centre=(0, 0, 0)):
    return Volume(np.linalg.norm(grid.positions() - centre, axis=-1) < radius, grid)


def test_a_mask_on_another_grid_lands_by_position():
    placed = place_mask(ball(FINE), IMAGE, "gland")
    assert dice(placed, ball(GRID).array) > 0.98
    np.testing.assert_array_equal(place_mask(reoriented(ball(FINE)), IMAGE, "gland"), placed)


def test_a_mask_mostly_outside_is_refused_with_its_overlap():
    outside = dataclasses.replace(ball(FINE), grid=dataclasses.replace(FINE, origin_mm=(5, -25, -25)))
    with pytest.raises(InputError, match=r"Only [12]\d% of the gland mask"):
        place_mask(outside, IMAGE, "gland")


def test_a_mask_in_another_frame_of_reference_is_refused():
    mask, image = (
        ball(FINE).with_acquisition(frame_of_reference="1.2"),
        IMAGE.with_acquisition(frame_of_reference="1.3"),
    )
    with pytest.raises(InputError, match=r"another exam.*100%"):
        place_mask(mask, image, "gland")


def test_a_segment_smaller_than_a_voxel_keeps_one():
    placed = place_mask(ball(FINE, 0.3, (2, 3, 4)), IMAGE, "dot")
    np.testing.assert_array_equal(np.argwhere(placed), [GRID.to_index((2, 3, 4)).round()])


def test_a_label_map_gives_a_segment_per_value_and_their_union_as_mask(tmp_path):
    labels = ball(GRID).array + ball(GRID, 8).array.astype(np.float32)
    write_volume(Volume(labels, GRID), tmp_path / "zones.nii.gz")
    assert [(s.name, s.label) for s in read_segments(tmp_path / "zones.nii.gz")] == [("zones 1", 1), ("zones 2", 2)]
    np.testing.assert_array_equal(read_mask(tmp_path / "zones.nii.gz", "gland").array, labels > 0)
    np.testing.assert_array_equal(read_mask(tmp_path / "zones.nii.gz::2", "gland").array, labels == 2)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(GRID.shape), "is empty"),
        (GRID.positions()[..., 0], "like an image"),
        (np.ones((2, *GRID.shape)), "2 frames"),
    ],
)
def test_what_is_no_mask_is_refused(tmp_path, array, cause):
    write_volume(Volume(array, GRID), tmp_path / "mask.nrrd")
    with pytest.raises(InputError, match=cause):
        read_mask(tmp_path / "mask.nrrd", "gland")


def test_seg_nrrd_keeps_overlapping_and_equally_named_segments_apart(tmp_path):
    gland, one, other = ball(GRID), ball(GRID, 4, (6, 0, 0)), ball(GRID, 5, (-6, 0, 0))
    layers = [gland.array, one.array + 2 * other.array]
    image = sitk.Compose([to_itk(Volume(layer.astype(np.uint8), GRID)) for layer in layers])
    for n, fields in enumerate([("Prostate", 0, 1), ("Lesion", 1, 1), ("Lesion", 1, 2)]):
        for key, value in zip(("ID", "Name", "Layer", "LabelValue"), (n, *fields), strict=True):
            image.SetMetaData(f"Segment{n}_{key}", str(value))
    path = tmp_path / "case.seg.nrrd"
    sitk.WriteImage(image, path)
    for segment, truth in zip(read_segments(path), (gland, one, other), strict=True):
        np.testing.assert_array_equal(segment.mask.array, truth.array)
    np.testing.assert_array_equal(read_mask(path, "gland").array, gland.array)
    np.testing.assert_array_equal(read_mask(f"{path}::lesion", "lesion").array, layers[1] > 0)
    with pytest.raises(InputError, match="Say which is the artery"):
        read_mask(path, "artery")
    with pytest.raises(InputError, match="no segment 'Bladder'"):
        read_segments(f"{path}::Bladder")


def write_hollow_ball(path):
    """An RTSTRUCT drawn on GRID's slices."""
    contours = []
    circle = np.exp(2j * np.pi * np.arange(200) / 200)
    for z in np.arange(16) * 3.0 - 22:
        for radius in (r for r in (15, 7) if r > abs(z)):
            ring = np.sqrt(radius**2 - z**2) * circle
            contours.append(Dataset())
            contours[-1].ContourGeometricType = "CLOSED_PLANAR"
            contours[-1].ContourData = (
                (np.column_stack([ring.real, ring.imag, np.full(200, z)]) @ TILT.T).round(4).ravel().tolist()
            )
    dataset, roi, outline = Dataset(), Dataset(), Dataset()
    roi.update({"ROINumber": 3, "ROIName": "Prostate"})
    outline.update({"ReferencedROINumber": 3, "ContourSequence": contours})
    dataset.update({"SOPClassUID": RTStructureSetStorage, "SOPInstanceUID": generate_uid(), "Modality": "RTSTRUCT"})
    dataset.StructureSetROISequence, dataset.ROIContourSequence = [roi], [outline]
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize(("grid", "least"), [(GRID, 0.998), (FINE, 0.93)])
def test_rtstruct_is_filled_with_its_holes_on_its_own_or_another_grid(tmp_path, grid, least):
    write_hollow_ball(tmp_path / "rs")
    placed = place_mask(read_mask(tmp_path / "rs", "gland", grid), ball(grid), "gland")
    assert dice(placed, ball(grid).array & ~ball(grid, 7).array) > least


def test_a_real_dicom_seg_lies_on_its_image(unpacked):
    case = unpacked("images/qin-prostate-adc-seg/PCAMPMRI-00001.tar.xz") / "PCAMPMRI-00001"
    image = read_volume(case / "ADC")
    counts = {s.name: place_mask(s.mask, image, s.name).sum() for s in read_segments(case / "seg")}
    assert counts == {"Normal": 140, "Peripheral zone of the prostate": 2158, "Lesion": 118, "Prostate": 15306}
    gland = place_mask(read_mask(case, "gland"), image, "gland")
    assert image.array[gland].mean() == pytest.approx(349, abs=0.5)  # as the data's own notes give it
