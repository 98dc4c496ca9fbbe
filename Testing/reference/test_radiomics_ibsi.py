import csv

import numpy as np
import pytest
from pykrige.ok3d import OrdinaryKriging3D
from radiomics_support import CONFIGURATIONS, compliance, exam, phantom, reference_rows, within

from prostatecad import read_volume
from prostatecad.radiomics import FEATURES, RegionSettings, laplacian_of_gaussian, region_features
from prostatecad.radiomics.processing import prepare

pytestmark = pytest.mark.usefixtures("data")
COUNTS = {"digital_phantom": 482, "config_A": 346, "config_B": 346, "config_C": 210, "config_E": 210}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_every_ibsi_1_value_is_within_tolerance(name):
    rows = compliance(name)
    assert len(rows) == COUNTS[name]
    assert [(row["tag"], row["value"], row["reference value"]) for row in rows if not row["passes"]] == []


@pytest.mark.parametrize("name", ["config_A", "config_B", "config_C", "config_E"])
def test_processing_gives_the_diagnostic_values(name):
    region = prepare(*phantom(name), RegionSettings(names="ibsi", **CONFIGURATIONS[name][0]))
    rows = {row["tag"]: row for row in reference_rows(name)}
    for step, mask in (("interp", region.shape), ("reseg", region.inside)):
        values = region.image.array[mask]
        found = {"vox_count": len(values), "mean_int": values.mean(), "min_int": values.min(), "max_int": values.max()}
        for what, value in found.items():
            row = rows[f"int_mask_{what}_{step}_roi"]
            assert within(value, float(row["reference value"]), float(row["tolerance"])), row["tag"]


def test_the_command_writes_ibsi_tags(data, cli):
    folder = data / "reference" / "ibsi1-ct-phantom"
    words = "--spacing 2 --interpolation spline --round --min-intensity -1000 --max-intensity 400 --outlier-sd 3"
    words += " --bin-count 32 --ivh-bin-count 1000 --names ibsi"
    out, _ = cli("radiomics", "region", folder / "phantom.nii.gz", folder / "mask.nii.gz", *words.split())
    (row,) = csv.DictReader((out / "features.csv").read_text().splitlines())
    expected = {row["tag"]: row["value"] for row in compliance("config_E")}
    assert {tag: float(cell) for tag, cell in list(row.items())[2:]} == pytest.approx(expected)
    described = {row["name"]: row for row in csv.DictReader((out / "definitions.csv").read_text().splitlines())}
    assert described["cm_contrast_3D_comb"]["ibsi_identifier"] == "ACUI"


def test_features_carry_their_identifier_and_consensus():
    levels = {"≥ 10": "very strong", "6-9": "strong", "3-5": "moderate"}
    rows = {
        row["tag"].removesuffix("_avg").removesuffix("_3D") if "3D" in row["tag"] else row["tag"]: row
        for row in reference_rows("digital_phantom")
    }
    standard = [feature for feature in FEATURES if feature.tag]
    assert len(standard) == 169
    assert all(feature.consensus == levels[rows[feature.tag]["consensus"]] for feature in standard)
    assert len({feature.identifier for feature in standard}) == 167  # V10 and V90 share one, as do I10 and I90


@pytest.mark.parametrize(
    ("case", "source", "sigma_mm", "options"),
    [
        ("a", "impulse", 3, {"padding": "constant"}),
        ("b", "checkerboard", 5, {}),
        ("c", "checkerboard", 5, {"axes": (1, 2)}),
    ],
)
def test_ibsi_2_laplacian_maps(data, case, source, sigma_mm, options):
    folder = data / "reference" / "ibsi2-log"
    expected = read_volume(folder / f"2_{case}-ValidCRM.nii").array
    found = laplacian_of_gaussian(read_volume(folder / f"{source}.nii.gz"), sigma_mm, **options).array
    assert np.abs(found - expected).max() <= 0.01 * np.ptp(expected)


@pytest.mark.parametrize(
    ("case", "options"), [("A", {"dimensions": 2}), ("B", {"spacing_mm": 1, "interpolation": "spline"})]
)
def test_ibsi_2_features_of_the_filtered_ct(data, case, options):
    common = {"round": True, "min_intensity": -1000, "max_intensity": 400, "log_sigmas_mm": 1.5, "features": "stat"}
    found = region_features(*phantom("ct"), names="ibsi", **common, **options)
    prefixes = {f"1.{case}": "", f"3.{case}": f"log-sigma-1-5-mm-{options.get('dimensions', 3)}D_"}
    text = (data / "reference" / "ibsi2-log" / "reference_values.csv").read_text(encoding="utf-8-sig")
    rows = [
        r for r in csv.DictReader(text.splitlines(), delimiter=";") if r["filter_id"] in prefixes and r["tolerance"]
    ]
    assert len(rows) >= 35
    for row in rows:
        value = found[prefixes[row["filter_id"]] + row["feature_tag"]]
        assert within(value, float(row["consensus_value"]), float(row["tolerance"])), (row, value)


def test_kriging_agrees_with_pykrige():
    image, mask = exam("0000", "adc")
    region = prepare(image, mask, RegionSettings(spacing_mm=(1.7,), interpolation="kriging"))
    for target in np.random.default_rng(0).permutation(np.argwhere(region.shape))[:25]:
        point = region.image.grid.to_lps(target)
        around = np.floor(image.grid.to_index(point) + 1e-7).astype(int) + np.argwhere(np.ones((4, 4, 4))) - 1
        peer = OrdinaryKriging3D(
            *image.grid.to_lps(around).T,
            image.array[tuple(around.T)].astype(float),
            variogram_model="linear",
            variogram_parameters={"slope": 1, "nugget": 0},
        )
        assert region.image.array[tuple(target)] == pytest.approx(
            peer.execute("points", *point[:, None])[0][0], rel=1e-6
        )
