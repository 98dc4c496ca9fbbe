"""Training both stages on a cohort, and validating each and their composite by patient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prostatecad.errors import InputError
from prostatecad.grade.features import FEATURE_SETS, Features, columns_of
from prostatecad.grade.fitting import Choice, Rows, choose, fit
from prostatecad.grade.model import Classifier, Findings, TwoStage
from prostatecad.grade.regions import Label
from prostatecad.grade.sampling import Truth, region_rows, shuffled, voxel_rows
from prostatecad.grade.settings import TrainSettings
from prostatecad.grade.training_exam import TrainingExam
from prostatecad.learning.labels import patient_codes
from prostatecad.learning.validation import run_each
from prostatecad.progress import Progress, silent, span

MIN_CANCER_PATIENTS = 2


@dataclass(frozen=True, eq=False)
class Tested:
    """What a model that never saw the patient made of one exam."""

    truth: Truth
    fold: int
    probability: np.ndarray  # for each scored voxel
    region_log_odds: np.ndarray | None  # for the synthetic regions of `truth.graded_regions()`
    voxel_threshold: float
    region_threshold: float
    findings: Findings | None  # None in a sham run


@dataclass(frozen=True, eq=False)
class Study:
    model: TwoStage  # of the first feature set, on all patients
    exams: Sequence[TrainingExam]
    tested: dict[str, list[Tested]]  # by feature set
    sham: list[Tested]
    selected: list[dict[str, tuple[str, ...]]]  # each fold's features by stage, for the first set
    folds: int


def run_study(
    exams: Sequence[TrainingExam], settings: TrainSettings, progress: Progress = silent, *, threads: int = 2
) -> Study:
    """An exam's synthetic regions go wherever its patient goes, and both stages share the folds."""
    truths = [Truth.of(exam) for exam in exams]
    fold_of = assign_folds(truths, settings)
    folds, sets = int(fold_of.max()) + 1, _feature_sets(exams[0].voxel_names, settings)
    trainer = _Trainer(truths, settings)

    def whole(name: str) -> tuple[TwoStage, _Choices]:
        return trainer.train(truths, name, np.random.default_rng([settings.seed, folds]))

    # The paper chooses features and tunes once, on the validation that it reports.
    wanted = sets if settings.as_published else sets[:1]
    fits = run_each(whole, wanted, jobs=threads, threads=True, progress=span(progress, 0, 0.1), step="Training")
    reused = {name: choices for name, (_, choices) in zip(wanted, fits, strict=True) if settings.as_published}

    def one(task: tuple[str, bool, int]) -> tuple[list[Tested], dict[str, tuple[str, ...]]]:
        name, sham, fold = task
        rng = np.random.default_rng([settings.seed, fold])
        train, test = ([truths[n] for n in np.flatnonzero(side)] for side in (fold_of != fold, fold_of == fold))
        if sham:
            train, test = shuffled(train, rng), [truth for truth in shuffled(test, rng) if truth.cancer.any()]
            if not test:
                return [], {}
        model = trainer.train(train, name, rng, reused.get(name))[0]
        stages = {"voxels": model.voxels.names, "regions": model.regions.names if model.regions else ()}
        return [_test(model, truth, fold, settings, sham) for truth in test], stages

    runs = [(name, False) for name in sets] + [(sets[0], True)] * settings.sham
    tasks = [(name, sham, fold) for name, sham in runs for fold in range(folds)]
    done = run_each(one, tasks, jobs=threads, threads=True, progress=span(progress, 0.1, 1))
    by_run = [[entry for part, _ in done[n : n + folds] for entry in part] for n in range(0, len(done), folds)]
    tested, sham = dict(zip(sets, by_run, strict=False)), by_run[-1] if settings.sham else []
    return Study(fits[0][0], exams, tested, sham, [stages for _, stages in done[:folds]], folds)


def assign_folds(truths: Sequence[Truth], settings: TrainSettings) -> np.ndarray:
    """Each exam's fold. Patients without cancer, with cancer, and with high-grade cancer are each dealt out evenly."""
    codes = patient_codes([truth.exam.patient for truth in truths])
    kind = np.zeros(codes.max() + 1, int)
    np.maximum.at(kind, codes, [t.cancer.any() * (1 + (Label.HIGH_GRADE in t.lesion_labels)) for t in truths])
    if (with_cancer := int(np.count_nonzero(kind))) < MIN_CANCER_PATIENTS:
        raise InputError(
            f"Cancer is outlined in the gland of {with_cancer} of {len(kind)} patients. "
            f"At least {MIN_CANCER_PATIENTS} are needed: add patients, or check the lesion masks."
        )
    if settings.as_published:
        return codes
    order = np.lexsort((np.random.default_rng(settings.seed).random(len(kind)), kind))
    return (np.argsort(order) % min(settings.folds, with_cancer))[codes]


def _feature_sets(names: Sequence[str], settings: TrainSettings) -> list[str]:
    """The first is the model's. Without a quantitative map, combined and radiomic are the same."""
    sets = list(FEATURE_SETS)[settings.as_published :]
    if not len(columns_of(names, ("quantitative",))):
        sets = [name for name in sets if name not in ("combined", "quantitative")]
    return sets if settings.compare else sets[:1]


_Choices = tuple[Choice, Choice | None]


class _Trainer:
    def __init__(self, cohort: Sequence[Truth], settings: TrainSettings) -> None:
        self._settings = settings
        # All folds calibrate to these: a fold's own share would fall as its held-out patients' share rises.
        self._cancer_share = float(np.concatenate([truth.cancer for truth in cohort]).mean())
        high = np.concatenate([truth.graded_regions()[1] for truth in cohort])
        self._high_share = float((high.sum() + 1) / (len(high) + 2))

    def train(
        self, truths: Sequence[Truth], feature_set: str, rng: np.random.Generator, choices: _Choices | None = None
    ) -> tuple[TwoStage, _Choices]:
        settings, families = self._settings, FEATURE_SETS[feature_set]
        if all(truth.cancer.all() for truth in truths):
            raise InputError("The lesion masks cover the whole gland. Outline the tumours alone.")
        voxels, regions = voxel_rows(truths, settings.voxels, rng), region_rows(truths, rng)
        # Context features are scales of one map: they correlate by design, and pruning would leave one.
        kept = [family for family in families if family == "context"]
        first = choices[0] if choices else self._choose(voxels, families, kept, settings.specificity)
        second: Choice | None = None
        grader: Classifier | None = None
        if regions:
            second = (choices[1] if choices else None) or self._choose(regions, families, [], None)
            grader = fit(regions, second, self._high_share, None)
        return TwoStage(fit(voxels, first, self._cancer_share, settings.specificity), grader), (first, second)

    def _choose(self, rows: Rows, families: Sequence[str], kept: list[str], specificity: float | None) -> Choice:
        free, fixed = columns_of(rows.names, set(families) - set(kept)), columns_of(rows.names, kept)
        settings = self._settings
        return choose(
            rows, free, fixed, specificity=specificity, as_published=settings.as_published, seed=settings.seed
        )


def _test(model: TwoStage, truth: Truth, fold: int, settings: TrainSettings, sham: bool) -> Tested:
    exam, grader = truth.exam, model.regions
    table = exam.voxel_table()[:, [exam.voxel_names.index(name) for name in model.voxels.names]]
    probability = model.probability(table, exam.stack, settings)
    log_odds = None
    if grader:
        columns = [exam.region_names.index(name) for name in grader.names]
        log_odds = grader.log_odds(exam.region_table()[truth.graded_regions()[0]][:, columns])
    findings = None if sham else model.findings(probability, Features(exam.stack, not settings.as_published), settings)
    thresholds = model.voxels.svm.threshold, grader.svm.threshold if grader else np.nan
    return Tested(truth, fold, probability[exam.stack.scored], log_odds, *thresholds, findings)
