"""The DCE classifier: speed beside GridSearchCV, and the evidence that takes too long for the tests."""

import dataclasses
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
from dce_classifier_support import (
    cohort_of,
    exam_of,
    outline_distance_mm,
    placed_tumour,
    real_slice,
    trained_on,
    write_tiled_cohort,
)
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from support import DATA

from benchmarks._measure import command_cost, cpu_seconds
from prostatecad import read_volume
from prostatecad.cohort.settings import BatchInputs
from prostatecad.dce.classifier.feature_sets import EMPIRICAL, KINETIC
from prostatecad.dce.classifier.prediction import predict
from prostatecad.dce.classifier.section import Picture, register_section
from prostatecad.dce.classifier.settings import TrainSettings
from prostatecad.dce.classifier.study import run_study
from prostatecad.dce.exam import DceExam
from prostatecad.dce.method import METHOD
from prostatecad.dce.model_free import principal_components
from prostatecad.drivers.commands import train_command
from prostatecad.job import execute
from prostatecad.learning.metrics import auc, plain_auc
from prostatecad.learning.svm import Scaling
from prostatecad.learning.svm_training import LOG2_GRID, Trials, inner_folds
from prostatecad.phantom.dce import dce_phantom
from prostatecad.phantom.dce_tiles import best_auc, tiled_exam
from prostatecad.phantom.slide import synthetic_section
from prostatecad.tables.write import write_csv

ONE_SET = TrainSettings(other_sets=False, aif="parker")
NOISE_COHORTS = 12


def run():
    exams = [tiled_exam(seed) for seed in range(16)]
    cohort = cohort_of(exams, ONE_SET)
    yield from table_5(exams)
    yield from tuning(cohort.table)
    yield from recovery()
    yield from transfer(cohort)
    yield from maps(exams)
    yield from slides()


def table_5(exams):
    with tempfile.TemporaryDirectory() as folder:
        inputs = BatchInputs(cohort=write_tiled_cohort(Path(folder), exams))
        start = time.perf_counter()
        result = execute(train_command(METHOD), inputs, TrainSettings(), Path(folder, "out"))
        yield "Nested Table 5 from files to report, 448 tiles", f"{time.perf_counter() - start:.0f} s", "300 s"
    for name, figures in result["feature_sets"].items():
        target = f"near {best_auc(exams):.3f}" if name == "pharmacokinetic" else ""
        yield f"AUC with Table 2's kinetics: {name}", f"{figures['auc']:.3f}", target


def tuning(table):
    """Both search the same grid on the same folds with the same solver."""
    y, named, curves = table.cancer, table.features.named, table.features.curves
    folds = inner_folds(y, table.patient)
    sets = {
        "pharmacokinetic": np.column_stack([named[name] for name in KINETIC]),
        "empirical": np.column_stack([named[name] for name in EMPIRICAL]),
        "11 components": principal_components(curves, 11).scores(curves).T,
    }
    for name, features in sets.items():
        trials = Trials(features, y, folds)
        found = trials.scores[trials.search()]
        gap = trials.scores[trials.search(exhaustive=True)] - found
        yield f"Tuning AUC below the exhaustive grid's: {name}", f"{gap:.4f}", "0.01"
    yield from tuning_speed(table)


def tuning_speed(table):
    y, folds = table.cancer, inner_folds(table.cancer, table.patient)
    features = np.column_stack([table.features.named[name] for name in KINETIC])
    ours, point = cpu_seconds(lambda: Trials(features, y, folds).search())
    trials = Trials(features, y, folds)
    trials.search()
    tried = [{"C": [2**c], "gamma": [2**gamma]} for c, gamma in trials.scores]
    alike = GridSearchCV(SVC(class_weight="balanced"), tried, scoring="roc_auc", cv=folds, refit=False)
    theirs, _ = cpu_seconds(lambda: alike.fit(Scaling.of(features)(features), y))
    yield f"Tuning against GridSearchCV on our {len(tried)} points", f"{theirs / ours:.1f}x", ""
    grid = {"C": np.exp2(LOG2_GRID), "gamma": np.exp2(LOG2_GRID)}
    peer = GridSearchCV(SVC(class_weight="balanced"), grid, scoring="roc_auc", cv=folds, refit=False)
    theirs, _ = cpu_seconds(lambda: peer.fit(Scaling.of(features)(features), y), repeats=1)
    yield "Tuning against GridSearchCV on all 1,681", f"{theirs / ours:.0f}x ({ours:.2f} s, {theirs:.0f} s)", "10x"
    at_ours = peer.cv_results_["mean_test_score"].reshape(len(LOG2_GRID), -1)[tuple(map(LOG2_GRID.index, point))]
    yield "GridSearchCV's own AUC at our choice, below its best", f"{peer.best_score_ - at_ours:.4f}", "0.01"


def recovery():
    planted = cohort_of([tiled_exam(seed, kinetics_differ=False, ripple=0.006) for seed in range(16)], ONE_SET).table
    lasso, first = (run_study(planted, dataclasses.replace(ONE_SET, features=name)) for name in ("lasso", "pca"))
    fit = lasso.fits["gland"]
    leader = fit.selection.columns[0]
    yield (
        f"Signal planted in component {leader + 1} ({fit.components.explained[leader]:.4%} of the variance)",
        f"LASSO {auc(lasso.held['lasso'])}; first five {auc(first.held['pca'])}",
        "LASSO ahead",
    )
    found = []
    for number in range(NOISE_COHORTS):
        table = cohort_of([tiled_exam(1000 + 16 * number + n, kinetics_differ=False) for n in range(16)], ONE_SET).table
        if number % 2:  # patients with much, little or no tumour, which biases pooled scores most
            random = np.random.default_rng(number)
            share = random.choice([0, 0.2, 0.5, 0.8], 16)[np.unique(table.patient, return_inverse=True)[1]]
            table = dataclasses.replace(table, cancer=random.random(len(share)) < share)
        found.append(auc(run_study(table, ONE_SET).held["lasso"]))
    covered, mean = sum(one.low <= 0.5 <= one.high for one in found), np.mean([one.value for one in found])
    yield "Unrelated labels: intervals that cover 0.5", f"{covered} of {NOISE_COHORTS}, mean AUC {mean:.3f}", "95%"


def transfer(cohort):
    model = trained_on(cohort, dataclasses.replace(ONE_SET, folds=4))
    for frame_s, bolus_s in ((10.6, None), (3.5, 70.0), (6.0, 25.0), (15.0, 55.0)):
        exams = [tiled_exam(500 + n, frames=int(820 / frame_s), frame_s=frame_s, bolus_s=bolus_s) for n in range(12)]
        scores = [predict(exam_of(exam), model).candidates.probability.array[:, 7, 7:-5:5].ravel() for exam in exams]
        value = plain_auc(np.concatenate([exam.cancer for exam in exams]), np.concatenate(scores))
        yield f"AUC on new patients with {frame_s:g} s frames", f"{value:.3f}", "as at 10.6 s"


def maps(exams):
    settings = dataclasses.replace(ONE_SET, folds=2, duration_s=100, signal="relative")
    cohort = cohort_of(exams, settings)
    home = DATA / "images/prostatex-mpmri/ProstateX-0003"
    real = DceExam(*(read_volume(home / f"{name}.nii.gz") for name in ("dce", "gland")))
    fine = dce_phantom(shape=(16, 128, 144), frames=75)
    for features in ("ktrans-pca", "lasso"):
        model = trained_on(cohort, dataclasses.replace(settings, features=features))
        for name, exam in (
            ("a real 122 ml gland", real),
            ("0.75 mm pixels", DceExam(fine.series, fine.masks["gland"])),
        ):
            seconds, _ = cpu_seconds(lambda exam=exam, model=model: predict(exam, model))
            yield f"Whole-gland map, {features}, {name}", f"{seconds:.2f} s", "2 s"
    with tempfile.TemporaryDirectory() as folder:
        model.file.save(Path(folder, "model.pcad"))
        write_csv(
            Path(folder, "cohort.csv"), [{"patient": "A", "dce": home / "dce.nii.gz", "gland": home / "gland.nii.gz"}]
        )
        seconds, _ = command_cost("dce", "predict", folder, "--model", Path(folder, "model.pcad"), "--no-figures")
        yield "dce predict on that real exam, from start to exit", f"{seconds:.1f} s", ""


def slides():
    cases = ("0000", "0001", "0002", "0003", "0007", "0008", "0009", "0010")
    slices = [real_slice(DATA, case, offset) for case in cases for offset in (-1, 0, 2)]
    for warp_mm, likeness in itertools.product((1.5, 2.5), (0.7, 0.0)):
        found = []
        for seed, (t2, gland, pixel_mm) in enumerate(slices, 100):
            tumour, turn = placed_tumour(gland, pixel_mm, seed), np.random.default_rng(seed).uniform(-35, 35)
            options = {"seed": seed, "rotation_deg": turn, "warp_mm": warp_mm, "likeness": likeness}
            cut = synthetic_section(t2, gland, tumour, pixel_mm, **options)
            fit = register_section(cut.rgb.mean(axis=2), cut.tissue, Picture(t2, gland, (pixel_mm,) * 2))
            distance = outline_distance_mm(fit.carry(cut.tumour) > 0.5, tumour, pixel_mm)
            found.append((*fit.dice.values(), distance, fit.better_orientation is not None))
        *dices, distances, doubted = np.transpose(found)
        what = f"{len(found)} sections warped by {warp_mm:g} mm, stain correlated {likeness:g} with T2"
        steps = ", ".join(f"{step.mean():.3f}" for step in dices)
        yield f"Dice by step, {what}", f"{steps}; lowest {dices[-1].min():.3f}; {doubted.sum():.0f} doubted", "0.94"
        within = f"mean {distances.mean():.2f} mm, worst {distances.max():.2f}, {np.sum(distances <= 1.5)} within"
        yield f"Tumour outline, {what}", within, "1.5 mm"
