import dataclasses
import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from reorient import reoriented

from prostatecad import Grid, Volume, read_segments, read_volume, write_volume
from prostatecad.imaging.masks import place_mask
from prostatecad.imaging.resample import resample
from prostatecad.phantom.dicom import write_series

EXAM = "images/prostatex-0000-dicom/t2_dwi_adc_hbv_pd.tar.xz"


@pytest.fixture
def exported(data, unpacked, cli, tmp_path):
    """Real maps and masks on three grids, exported against the real T2 series."""
    case, results = data / "images/prostatex-mpmri/ProstateX-0000", tmp_path / "results"
    results.mkdir()
    ktrans, zones = (read_volume(case / f"{name}.nii.gz") for name in ("ktrans", "zones"))
    source = unpacked(EXAM) / "ProstateX-0000/4-t2"
    holes = np.where(place_mask(zones, ktrans, "gland"), ktrans.array, np.nan).astype(np.float32)
    t2 = read_volume(source)
    originals = {
        "ktrans": ktrans.with_array(holes, "1/min"),
        "kep": reoriented(ktrans.with_array(holes, "relative")),
        "zones": zones,
        "lesion": t2.with_array(place_mask(read_volume(case / "lesion.nii.gz"), t2, "lesion")),
    }
    for name, volume in {**originals, "status": zones, "empty": zones.with_array(zones.array * 0)}.items():
        write_volume(volume, results / f"{name}.nii.gz")
    folder, result = cli("export", "dicom", results, "--source", source)
    assert (result["maps"], result["segmentations"]) == (["kep", "ktrans"], ["lesion", "zones"])
    return folder, originals, source


def test_results_read_back_the_same_and_refer_to_their_source(exported):
    folder, originals, source = exported
    for name in ("ktrans", "kep"):
        copy, original = read_volume(folder / f"{name}.dcm").canonical(), originals[name].canonical()
        np.testing.assert_array_equal(copy.array, original.array)
        assert copy.grid.matches(original.grid, 1e-3)
        assert copy.unit == original.unit
    for name in ("zones", "lesion"):
        original, segments = originals[name].canonical(), read_segments(folder / f"{name}.dcm")
        assert all(segment.mask.canonical().grid.matches(original.grid, 1e-2) for segment in segments)
        np.testing.assert_array_equal(sum(s.label * s.mask.canonical().array for s in segments), original.array)

    first = pydicom.dcmread(next(source.iterdir()))
    written = {name: pydicom.dcmread(folder / f"{name}.dcm") for name in originals}
    for dataset in written.values():
        assert (dataset.StudyInstanceUID, dataset.FrameOfReferenceUID) == (
            first.StudyInstanceUID,
            first.FrameOfReferenceUID,
        )
        assert dataset.ReferencedSeriesSequence[0].SeriesInstanceUID == first.SeriesInstanceUID

    def coded(name):
        (mapping,) = written[name].SharedFunctionalGroupsSequence[0].RealWorldValueMappingSequence
        quantity = mapping.QuantityDefinitionSequence[0].ConceptCodeSequence[0]
        return quantity.CodeMeaning, mapping.MeasurementUnitsCodeSequence[0].CodeValue

    assert (coded("ktrans"), coded("kep")) == (("Ktrans", "/min"), ("kep, relative", "[arb'U]"))
    assert written["lesion"].SegmentSequence[0].SegmentedPropertyTypeCodeSequence[0].CodeMeaning == "Lesion"


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dciodvfy (Debian: dicom3tools) is not installed")
def test_dciodvfy_finds_no_error(exported):
    for path in exported[0].glob("*.dcm"):
        lines = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr.splitlines()
        assert {"Segmentation", "ParametricMap"} & set(lines)
        assert not [line for line in lines if "Error" in line], path.name


GRID = Grid((4, 8, 8), (2, 2, 3))
MAP = Volume(np.ones(GRID.shape, np.float32), GRID)


@pytest.mark.parametrize(
    ("volume", "tags", "cause"),
    [
        (dataclasses.replace(MAP, grid=dataclasses.replace(GRID, origin_mm=(90, 0, 0))), {}, "Only 0% of map"),
        (MAP.with_array(MAP.array, "furlong"), {}, "no DICOM code"),
        (MAP.with_array(np.ones((2, *GRID.shape))), {}, "has 2 frames"),
        (MAP.with_array(MAP.array * np.nan), {}, "nothing to export"),
        (resample(MAP, Grid((2, 4, 4), direction=[[1, 0.3, 0], [0, 1, 0], [0, 0, 1]])), {}, "sheared"),
        (MAP, {"FrameOfReferenceUID": ""}, "no FrameOfReferenceUID"),
    ],
)
def test_what_cannot_be_filed_is_refused(refused, tmp_path, volume, tags, cause):
    write_series(MAP, tmp_path / "source", "P1", 1, **tags)
    write_volume(volume, tmp_path / "map.nrrd")
    assert cause in refused("export", "dicom", tmp_path / "map.nrrd", "--source", tmp_path / "source")


def test_the_source_must_be_dicom_and_names_unique(refused, tmp_path):
    write_series(MAP, tmp_path / "source", "P1", 1)
    write_volume(MAP, path := tmp_path / "map.nrrd")
    assert "is not DICOM" in refused("export", "dicom", path, "--source", path)
    assert "Two results are called map" in refused("export", "dicom", path, path, "--source", tmp_path / "source")


def test_names_keep_their_letters(cli, tmp_path):
    write_series(MAP, tmp_path / "source", "P1", 1, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Jörg")
    write_volume(MAP.with_array(MAP.array > 0), tmp_path / "前立腺.nrrd")
    folder, _ = cli("export", "dicom", tmp_path / "前立腺.nrrd", "--source", tmp_path / "source")
    written = pydicom.dcmread(folder / "前立腺.dcm")
    assert (written.PatientName, written.SegmentSequence[0].SegmentLabel) == ("Müller^Jörg", "前立腺")
    assert "ller" not in (folder / "result.json").read_text()
