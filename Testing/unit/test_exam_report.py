"""`prostatecad exam` and `cohort run COHORT exam` on synthetic exams."""

import json
import subprocess
import sys

import numpy as np
import pytest
from exam_support import rows_of
from scr_support import words_for, written
from support import STORED

import prostatecad
from prostatecad import Exam, read_exam, read_volume
from prostatecad.cli.main import main
from prostatecad.exam.protocol import protocol_of
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.phantom.dce import dce_phantom
from prostatecad.phantom.scr_exam import LESION_MM, synthetic_images
from prostatecad.tables.write import write_csv
from prostatecad.workflows.exam_report.lesions import grow_lesion, measure_lesion
from prostatecad.workflows.exam_report.maps import read_maps

IMAGES = synthetic_images()
GRID = IMAGES["t2"].grid
QUICK = ("--no-figures", "--no-register")


def ball(centre, radius_mm):
    return np.linalg.norm(GRID.positions() - centre, axis=-1) < radius_mm


@pytest.fixture
def words(tmp_path):
    """The command for the synthetic exam with no lesion mask. An array replaces an input, and None leaves it out."""

    def make(**changes):
        given = {role: value for role, value in (IMAGES | {"lesion": None} | changes).items() if value is not None}
        volumes = {role: value if isinstance(value, Volume) else Volume(value, GRID) for role, value in given.items()}
        return "exam", *words_for(written(volumes, tmp_path / "in"))

    return make


def test_the_page_has_the_gland_and_puts_the_lesion_first(cli, words):
    folder, result = cli(*words(), "--psa", 7.2, "--stage", "cT2a", "--grade", "3+4", "--label", "<b>P1")
    assert result["gland_volume_ml"] == pytest.approx(4 / 3 * np.pi * 24 * 19 * 19 / 1000, rel=0.02)
    assert result["psa_density"] == pytest.approx(7.2 / result["gland_volume_ml"])
    assert result["peripheral_volume_ml"] + result["transition_volume_ml"] == pytest.approx(result["gland_volume_ml"])
    assert (result["eau_risk_group"], result["lesion_source"], result["lesion_count"]) == (
        "intermediate",
        "candidates",
        None,
    )
    first = result["lesions"][0]
    assert (first["side"], first["zone"], first["sector"], first["pi_rads"]) == (
        "left",
        "peripheral",
        "L mid PZpl",
        None,
    )
    assert np.linalg.norm(np.subtract(first["position_lps_mm"], LESION_MM)) < 7
    assert first["adc_mean"] == pytest.approx(700, rel=0.15) and first["adc_ratio"] == pytest.approx(
        700 / 1700, rel=0.2
    )
    assert not {"ktrans", "curve_type", "suv_max"} & set(first)

    labels = read_volume(folder / "lesions.nii.gz")
    for row, cells in zip(result["lesions"], rows_of(folder / "lesions.csv"), strict=True):
        assert np.sum(labels.array == row["rank"]) * GRID.voxel_ml == pytest.approx(float(cells["volume_ml"]))
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 3 and "not findings" in page and "&lt;b&gt;P1" in page
    assert "SUVmax" not in page and "Your PI-RADS" not in page


def test_the_diagram_shows_the_patients_left_on_the_right(cli, words):
    folder, _ = cli(*words(lesion=IMAGES["lesion"]), *QUICK)
    (mark,) = (line for line in (folder / "sectors.svg").read_text().splitlines() if line.startswith("<circle"))
    x, y = (float(mark.split('"')[index]) for index in (1, 3))
    assert 330 < x < 440 and y > 96  # in the middle panel, behind and to the right of its centre


def test_a_small_peripheral_lesion_outranks_a_dark_transition_zone(cli, words):
    random, zones = np.random.default_rng(0), IMAGES["zones"].array
    spot = ball((-14, 9, 0), 2.9)
    levels = {"t2": (60, 420, 150, 220), "adc": (900, 1750, 950, 1100), "dwi": (15, 40, 75, 65)}
    images = {
        name: np.take(level, np.where(spot, 3, zones)) * (1 + 0.07 * random.standard_normal(GRID.shape))
        for name, level in levels.items()
    }
    _, result = cli(*words(**images), *QUICK)
    first, second = result["lesions"][:2]
    assert np.linalg.norm(np.subtract(first["position_lps_mm"], (-14, 9, 0))) < 3
    assert first["volume_ml"] < 0.2 and first["suspicion"] > 2 * second["suspicion"]


def test_drawn_lesions_keep_their_volume_and_have_the_figures_of_scr_analyze(cli, words):
    command = words(lesion=IMAGES["lesion"])
    _, result = cli(*command, *QUICK)
    files = [str(word).replace("--lesion", "--outline") for word in command[1:]]
    _, analysed = cli("scr", "analyze", *files, *QUICK, "--no-stability", output="scr")
    (row,) = result["lesions"]
    assert row["volume_ml"] == pytest.approx(IMAGES["lesion"].array.sum() * GRID.voxel_ml)
    for key in ("scr", "eccentricity", "adc_p10", "lesion_eccentricity"):
        assert row[key] == pytest.approx(analysed[key]), key


def test_a_mask_drawn_on_displaced_diffusion_images_moves_with_them(cli, words):
    displaced = synthetic_images((4, 0, 0))
    drawn = ball(np.add(LESION_MM, (4, 0, 0)), 7)
    _, result = cli(*words(adc=displaced["adc"], dwi=displaced["dwi"], lesion=drawn))
    (row,) = result["lesions"]
    assert row["mask_moved_mm"] == pytest.approx(4, abs=0.5) and row["adc_mean"] < 850
    assert any("moved" in fact for fact in result["assumed"])


def test_the_users_scores_order_the_lesions(cli, words):
    two = IMAGES["lesion"].array + 2 * ball((-12, 8, 0), 4)
    _, by_size = cli(*words(lesion=two), *QUICK)
    _, by_score = cli(*words(lesion=two), *QUICK, "--pi-rads", "lesion 2=5", "lesion 1 = 3")
    assert [row["lesion"] for row in by_size["lesions"]] == ["lesion 1", "lesion 2"]
    assert [(row["lesion"], row["pi_rads"]) for row in by_score["lesions"]] == [("lesion 2", 5), ("lesion 1", 3)]


def test_an_empty_mask_means_no_lesion_and_no_candidate(cli, words):
    folder, result = cli(*words(lesion=0 * IMAGES["lesion"].array), "--no-register")
    assert (result["lesion_source"], result["lesion_count"], result["lesions"]) == ("none", 0, [])
    assert "no lesion" in (folder / "report.html").read_text(encoding="utf-8") and (folder / "overview.png").exists()


def test_a_click_on_the_stored_maps_gives_the_commands_row(cli, words):
    folder, result = cli(*words(), "--no-figures", "--seed", *LESION_MM, "--seed", -15, 8, 0)
    maps = read_maps(folder)
    for row, click in zip(result["lesions"], (LESION_MM, (-15, 8, 0)), strict=True):
        again = measure_lesion(maps, grow_lesion(maps, click))
        assert again.pop("position_lps_mm") == pytest.approx(row["position_lps_mm"], abs=0.01)
        for key, value in again.items():
            assert row[key] == (pytest.approx(value, rel=1e-4) if isinstance(value, float) else value), key
    assert result["lesions"][1]["volume_ml"] < 0.2  # normal tissue gets a spot, and no flood


def test_t2_alone_gives_a_page_and_says_how_little_its_candidates_mean(cli, words):
    folder, result = cli(*words(adc=None, dwi=None), "--no-figures")
    assert result["lesions"][0]["side"] == "left" and not {"adc_mean", "scr"} & set(result["lesions"][0])
    assert "miss most cancers" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_focus_that_only_the_pet_shows_is_a_candidate_and_a_node_has_no_sector(cli, words):
    grid = Grid((50, 60, 90), (2, 2, 2), (-60, -60, -50))
    foci = {LESION_MM: 9, (-13, 6, -3): 14, (80, 0, 0): 6}
    squared = {at: ((grid.positions() - at) ** 2).sum(axis=-1) for at in foci}
    pet = Volume(
        (1 + sum(peak * np.exp(-squared[at] / 32) for at, peak in foci.items())).astype(np.float32), grid, "SUV"
    )
    folder, result = cli(*words(pet=pet), "--no-register")
    on_both, on_pet = result["lesions"][:2]
    assert (on_both["side"], on_pet["side"]) == ("left", "right")
    assert (on_both["suv_max"], on_pet["suv_max"]) == pytest.approx((10, 14.2), rel=0.03)
    assert on_pet["suv_peak"] < on_pet["suv_max"] and on_pet["psma_volume_ml"] == pytest.approx(0.75, rel=0.2)
    assert "SUVmax" in (folder / "report.html").read_text(encoding="utf-8")

    _, result = cli(*words(pet=pet, lesion=Volume(squared[80, 0, 0] < 30, grid)), "--no-register")
    (node,) = result["lesions"]
    assert (node["side"], node["sector"], node["adc_mean"], node["suv_max"]) == ("left", None, None, 7)


def test_the_kinetics_are_those_of_dce_maps_and_a_broken_series_costs_only_them(tmp_path):
    phantom = dce_phantom(frames=36)
    series, masks = phantom.series, {role: phantom.masks[role] for role in ("gland", "lesion")}
    exam = Exam(ktrans=series.with_array(series.array[0]), dce=series, gland=masks["gland"])
    exam = exam.replaced(lesions=read_exam(**masks).lesions)
    found = prostatecad.exam_report(exam, register=False, figures=False)
    (row,) = found.figures["lesions"]
    segment = prostatecad.dce.maps(exam, figures=False).table("segments").iloc[-1]
    assert (row["ktrans"], row["kep"]) == pytest.approx((segment["ktrans_median"], segment["kep_median"]), rel=1e-3)
    assert segment[f"{row['curve_type']}_share"] > 0.5
    assert measure_lesion(read_maps(found.folder), masks["lesion"])["curve_type"] == row["curve_type"]

    timeless = prostatecad.exam_report(exam.replaced(dce=series.with_acquisition(times_s=None)), figures=False)
    assert "kep" not in timeless.figures["lesions"][0] and "dce" not in timeless.figures["series"]
    assert any("DCE series was left out" in caution for caution in timeless.cautions)


def test_each_model_adds_its_findings_and_one_that_does_not_apply_costs_only_its_own(tmp_path):
    models = [str(STORED / "models" / f"{name}.pcad") for name in ("scr", "dce", "risk", "grade")]
    export = STORED / "exports" / "SYN-001"
    command = ["exam", str(export), "--psa", "39.2", "--no-figures", "--model", *models, "-o"]
    assert main([*command, str(tmp_path / "all")]) == 0
    found = json.loads((tmp_path / "all" / "result.json").read_text())["models"]
    alone = prostatecad.scr.predict(read_exam(export), models[0], figures=False)
    assert found[0]["figures"]["probability"] == pytest.approx(alone.figures["probability"])
    assert all(model["findings"] and "synthetic" in " ".join(model["about"]) for model in found)

    lacking = prostatecad.exam_report(read_exam(**IMAGES), models[1], figures=False, register=False)
    assert "lacks DCE" in lacking.figures["models"][0]["error"] and lacking.figures["lesions"]
    assert "Not applied" in (lacking.folder / "report.html").read_text(encoding="utf-8")


def test_the_protocol_is_held_against_each_minimum():
    def image(spacing_mm, frames=1, **facts):
        array = np.zeros((frames, 2, 2, 2) if frames > 1 else (2, 2, 2))
        return Volume(array, Grid((2, 2, 2), spacing_mm)).with_acquisition(**facts)

    good = Exam(
        t2=image((0.4, 0.7, 3.0001)),
        dwi=(image((2.5, 2.5, 4), 3, b_values=(50, 800, 1400)),),
        dce=image((2, 2, 3), 9, times_s=tuple(range(0, 135, 15))),
    )
    poor = Exam(
        t2=image((0.5, 0.5, 3.6)),
        dwi=(image((2.6, 2, 5), 2, b_values=(0, 600)),),
        dce=image((2, 2.2, 4), 5, times_s=tuple(range(0, 100, 20))),
    )
    assert [one.meets for one in protocol_of(good)] == [True] * 10
    assert [one.meets for one in protocol_of(poor)] == [False] * 10
    unstated = protocol_of(Exam(adc=image((2, 2, 3)), hbv=image((2, 2, 3))))
    assert [one.meets for one in unstated] == [True, True, None, None]


def test_a_cohorts_tables_carry_its_clinical_columns_but_no_names(cli, tmp_path):
    files = {role: path.relative_to(tmp_path) for role, path in written(IMAGES, tmp_path / "in").items()}
    names = ("Anna Schmidt", "John Miller", "Pierre Dubois")
    rows = [
        {"patient": f"P{n}", "Name": name, "PSA (ng/ml)": psa, "grade": "4+3", "stage": "T1c", "side": "R", **files}
        for n, (name, psa) in enumerate(zip(names, ("7,5", "22", "4"), strict=True))
    ]
    rows[1]["lesion"] = ""
    rows[2] |= dict.fromkeys(("t2", "adc", "dwi"), "")
    write_csv(tmp_path / "cohort.csv", rows)
    folder, result = cli(
        "cohort", "run", tmp_path / "cohort.csv", "exam", "--set", "register=no", "--no-figures", "--workers", 1
    )
    exams, lesions = rows_of(folder / "results.csv"), rows_of(folder / "lesions.csv")
    assert [(row["status"], row["eau_risk_group"]) for row in exams] == [
        ("done", "intermediate"),
        ("done", "high"),
        ("skipped", ""),
    ]
    assert float(exams[0]["psa_density"]) == pytest.approx(7.5 / float(exams[0]["gland_volume_ml"]))
    assert [row["drawn_adc_p10"] for row in exams[:2]] == [lesions[0]["adc_p10"], ""]
    # The two exams have the same images, so whether a lesion was drawn must not show in these columns.
    of_candidate = [{key: value for key, value in row.items() if key.startswith("first_")} for row in exams[:2]]
    assert of_candidate[0] == of_candidate[1] and of_candidate[0]["first_adc_p10"] == lesions[1]["adc_p10"]
    assert [(row["patient"], row["PSA (ng/ml)"]) for row in lesions] == [("P0", "7,5"), *[("P1", "22")] * 3]
    assert (lesions[0]["side"], lesions[0]["sheet_side"], lesions[0]["grade"]) == ("left", "R", "4+3")
    assert any("differ in lesion_source" in line for line in result["summary"])
    assert not any("Schmidt" in path.read_text(errors="ignore") for path in folder.rglob("*.*") if path.is_file())


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, ("--pi-rads", "Lesion 1=4"), "The lesions are: Candidate 1"),
        ({}, ("--pi-rads", "Candidate 1=6"), "from 1 to 5"),
        ({}, ("--stage", "T9"), "not a T stage"),
        ({}, ("--values", "psa=-3"), "impossible"),
        ({}, ("--seed", 0, 40, 0), "outside the gland"),
        ({}, ("--seed", 1, 2), "not 2 numbers"),
        ({}, ("--tr", 4), "no DCE series"),
        ({}, ("--model", STORED / "models/nomogram.pcad"), "takes no images"),
        ({"artery": ball((-30, -25, 0), 3)}, (), "--artery is of no use"),
        ({"lesion": IMAGES["lesion"]}, ("--no-use-drawn",), "--lesion does not apply"),
        ({"t2": None, "gland": None, "zones": None}, (), "lacks gland mask"),
    ],
)
def test_bad_input_names_its_cause(refused, words, changes, options, message):
    assert message in refused(*words(**changes), *QUICK, *options)


def test_a_lesion_of_another_exam_is_refused():
    images = {role: volume.with_acquisition(frame_of_reference="1") for role, volume in IMAGES.items()}
    images["lesion"] = images["lesion"].with_acquisition(frame_of_reference="2")
    with pytest.raises(prostatecad.InputError, match="another exam"):
        prostatecad.exam_report(read_exam(**images), register=False, figures=False)


def test_all_but_the_page_needs_nothing_that_slicer_lacks(tmp_path):
    absent = (
        "matplotlib",
        "pandas",
        "sklearn",
        "numba",
        "jinja2",
        "imblearn",
        "statsmodels",
        "threadpoolctl",
        "psutil",
    )
    script = f"""
import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *more: None if name in {absent} else find(name, *more)
from prostatecad.cli.main import main
sys.exit(main())
"""
    subprocess.run([sys.executable, "-c", script, "exam", STORED / "exports/SYN-001", "-o", tmp_path], check=True)
    row = rows_of(tmp_path / "lesions.csv")[0]
    assert all(row[key] for key in ("sector", "adc_mean", "scr", "ktrans", "suv_max"))
    assert not (tmp_path / "report.html").exists()
