"""The forest beside scikit-learn's and LightGBM's, and the PET/MRI study from end to end."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from risk_oracle import FAE, sklearn_forests, sklearn_held_out
from risk_support import lesion_table, rows_of
from support import DATA

from benchmarks._measure import command_cost, cpu_seconds, wall_seconds
from prostatecad.cli.main import main
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.learning.metrics import auc
from prostatecad.learning.trees import grow_forests
from prostatecad.phantom.cohort import synthetic_exam, write_cohort
from prostatecad.phantom.settings import SyntheticSettings
from prostatecad.risk.fitting import nine_shapes
from prostatecad.risk.lesion_table import read_training_table
from prostatecad.risk.lesions import grow_lesion
from prostatecad.risk.settings import TrainSettings
from prostatecad.risk.study import run_study
from prostatecad.risk.uptake import measure_uptake
from prostatecad.tables.write import write_csv

SEQUENCES = ("t2", "adc", "pet")


def forests():
    """The targets are for the paper's size."""
    yield from _forests(110, {"scikit-learn": "60x", "LightGBM": "15x"})
    yield from _forests(3000, {})


def _forests(rows, targets):
    table = lesion_table(52, rows + 11)
    X, y, new = table.X[:rows, :15:3], table.y[:rows], table.X[rows:, :15:3]

    def ours():
        return grow_forests(X, y, nine_shapes(rows), 0).probabilities(new)

    def lightgbm(shape):
        sizes = {"n_estimators": shape.trees, "max_depth": shape.depth, "min_child_samples": shape.leaf}
        drawn = {"subsample": 0.632, "subsample_freq": 1, "feature_fraction_bynode": shape.features_per_split / 5}
        return LGBMClassifier(boosting_type="rf", n_jobs=1, verbose=-1, **sizes, **drawn).fit(X, y).booster_

    ours()
    own, _ = cpu_seconds(ours, 20)
    peers = {
        "scikit-learn": lambda: [one.fit(X, y).predict_proba(new) for one in sklearn_forests(rows)],
        "LightGBM": lambda: [lightgbm(shape).predict(new) for shape in nine_shapes(rows)],
    }
    for name, work in peers.items():
        theirs, _ = cpu_seconds(work)
        measured = f"{theirs / own:.1f}x ({1000 * own:.1f} ms)"
        yield f"Nine forests on {rows:,} x 5, against {name}", measured, targets.get(name, "")


def real_table():
    settings = TrainSettings(label_column="label", folds=100, held_out=26)
    table = read_training_table(DATA / FAE, settings).table
    ours, theirs = auc(run_study(table, settings).held["lesion"]), auc(sklearn_held_out(table, 100, 26))
    yield "FAE, 100 folds of 26: AUC, and scikit-learn's", f"{ours.value:.3f}, {theirs.value:.3f}", "within 0.02"
    seconds, _ = command_cost("risk", "train", "--lesions", DATA / FAE, "--label-column", "label", repeats=1)
    yield "Lesion model with sham, FAE (260 x 264)", f"{seconds:.0f} s", "45 s"


def commands(folder):
    write_csv(folder / "table.csv", rows_of(lesion_table(52, 130, 300)))
    seconds, _ = command_cost("risk", "train", "--lesions", folder / "table.csv", repeats=1)
    yield "Lesion model with sham, synthetic table (130 x 300)", f"{seconds:.0f} s", "45 s"
    cohort = write_cohort(folder / "cohort", SyntheticSettings(patients=52, sequences=SEQUENCES))
    with contextlib.redirect_stdout(None):
        seconds = wall_seconds(lambda: main(["risk", "train", str(cohort), "-o", str(folder / "study")]), 1)
    yield "Whole study from images: 52 synthetic patients, three models, sham", f"{seconds:.0f} s", "300 s"
    new = write_cohort(folder / "new", SyntheticSettings(patients=1, sequences=SEQUENCES, size="full", format="dicom"))
    seconds, _ = command_cost("risk", "predict", new, "--model", folder / "study" / "model.pcad")
    yield "One new patient from DICOM, with the report", f"{seconds:.1f} s", "5 s"


def clicks():
    exam = synthetic_exam(4, SyntheticSettings(sequences=("pet",), size="full"))
    pet, gland = exam.images["pet"], exam.masks["gland"]
    padding = np.full((3, 2), 150)
    array = np.pad(pet.array, padding, constant_values=0.4)
    whole = Volume(array, Grid(array.shape, pet.spacing_mm, pet.grid.to_lps(-padding[:, 0]), pet.grid.direction))
    click = pet.grid.to_lps(np.unravel_index(pet.array.argmax(), pet.grid.shape))
    seconds, _ = cpu_seconds(lambda: measure_uptake(whole, grow_lesion(whole, click, gland).mask))
    yield (
        f"Click to lesion and uptake, PET of {array.size / 1e6:.0f} million voxels",
        f"{1000 * seconds:.0f} ms",
        "100 ms",
    )


def run():
    yield from forests()
    yield from clicks()
    with tempfile.TemporaryDirectory() as folder:
        yield from commands(Path(folder))
    yield from real_table()
