"""The two trained stages, and what they find in an exam. Nothing here needs scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from prostatecad.errors import InputError
from prostatecad.grade.features import Features
from prostatecad.grade.regions import candidate_regions, peak_map
from prostatecad.grade.settings import HIGH_GRADE, NOT_HIGH_GRADE, UNGRADED, ExamSettings
from prostatecad.grade.stack import Stack
from prostatecad.imaging.targets import Candidates, rank_candidates
from prostatecad.learning.model_file import ModelFile
from prostatecad.learning.svm import Svm

SMOOTHING_MM = 2.0
MIN_PEAK = 0.01  # a good model reaches its specificity at a probability that nobody would biopsy


@dataclass(frozen=True, eq=False)
class Classifier:
    """One stage. Tables have a column for each of `names`."""

    names: tuple[str, ...]
    medians: np.ndarray  # of training; they stand in for values that are not defined
    svm: Svm

    def log_odds(self, table: np.ndarray) -> np.ndarray:
        return self.svm.slope * self.svm.decision(np.where(np.isfinite(table), table, self.medians)) + self.svm.offset

    def record(self) -> dict[str, Any]:
        return {"features": self.names, "c": self.svm.c, "gamma": self.svm.gamma, "threshold": self.svm.threshold}

    def arrays(self, stage: str) -> dict[str, np.ndarray]:
        return {f"{stage}_medians": self.medians, **self.svm.arrays(f"{stage}_")}

    @classmethod
    def from_file(cls, file: ModelFile, stage: str) -> "Classifier":
        names, medians = tuple(file.parameters[stage]["features"]), file.arrays[f"{stage}_medians"]
        svm = Svm.from_arrays(file.arrays, f"{stage}_")
        if not medians.shape == svm.support.shape[1:] == (len(names),):
            raise InputError("The model file is damaged: its features do not fit its SVM. Train it again.")
        return cls(names, medians, svm)


@dataclass(frozen=True, eq=False)
class Findings:
    """Arrays hold a value for each candidate. Without a second stage, those about grade are NaN."""

    candidates: Candidates
    peak: np.ndarray  # stage one's highest probability of cancer
    high_grade: np.ndarray  # stage two's probability, given that the region is cancer
    composite: np.ndarray  # what ranks regions as high-grade cancer

    def described(self, threshold: float) -> list[dict[str, Any]]:
        """Further columns for the table of candidates. `threshold` is stage two's."""
        return [
            {
                "grade": UNGRADED if np.isnan(high) else HIGH_GRADE if high >= threshold else NOT_HIGH_GRADE,
                "high_grade_if_cancer": high,
                "high_grade_score": score,
            }
            for high, score in zip(self.high_grade.tolist(), self.composite.tolist(), strict=True)
        ]

    def painted(self, values: np.ndarray) -> np.ndarray:
        """A detection map: each candidate filled with its value, and 0 elsewhere."""
        return np.append(0, values).astype(np.float32)[self.candidates.labels.array]


@dataclass(frozen=True, eq=False)
class TwoStage:
    voxels: Classifier
    regions: Classifier | None  # None if the training patients' cancers were all of one class

    def probability(self, table: np.ndarray, stack: Stack, settings: ExamSettings) -> np.ndarray:
        """Stage one's map, from the table of the scored voxels. It is NaN elsewhere."""
        log_odds = stack.scattered(self.voxels.log_odds(table))
        if not settings.as_published:
            log_odds = np.where(stack.scored, stack.smoothed(log_odds, SMOOTHING_MM), np.nan)
        return expit(log_odds).astype(np.float32)

    def findings(
        self, probability: np.ndarray, features: Features, settings: ExamSettings, threshold: float | None = None
    ) -> Findings:
        stack = features.stack
        regions = candidate_regions(probability, threshold or self.voxels.svm.threshold, stack, settings)
        if threshold is None and not settings.as_published:
            regions[peak_map(probability, regions) < MIN_PEAK] = 0
        candidates = rank_candidates(stack.volume(stack.with_rim(probability)), regions)
        peak = np.array([row["peak_probability"] for row in candidates.rows])
        high_grade = np.full(len(peak), np.nan)
        if self.regions and len(peak):
            masks = (candidates.labels.array == number for number in range(1, len(peak) + 1))
            table = np.array([features.of_region(mask, self.regions.names) for mask in masks])
            high_grade = expit(self.regions.log_odds(table))
        return Findings(candidates, peak, high_grade, high_grade if settings.as_published else peak * high_grade)

    def predict(self, stack: Stack, settings: ExamSettings, threshold: float | None = None) -> Findings:
        """Computes only the features that were selected."""
        features = Features(stack, not settings.as_published)
        features.check(self.voxels.names, self.regions.names if self.regions else ())
        probability = self.probability(features.of_voxels(self.voxels.names), stack, settings)
        return self.findings(probability, features, settings, threshold)

    def parameters(self) -> dict[str, Any]:
        return {"voxels": self.voxels.record(), "regions": self.regions.record() if self.regions else None}

    def arrays(self) -> dict[str, np.ndarray]:
        return self.voxels.arrays("voxels") | (self.regions.arrays("regions") if self.regions else {})

    @classmethod
    def from_file(cls, file: ModelFile) -> "TwoStage":
        regions = Classifier.from_file(file, "regions") if file.parameters["regions"] else None
        return cls(Classifier.from_file(file, "voxels"), regions)
