"""The figures of a validation: of stage one, of stage two, and of the two in a row."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from prostatecad.grade.model import Findings
from prostatecad.grade.regions import Label, overlaps, region_labels
from prostatecad.grade.study import Tested
from prostatecad.learning.curves import roc
from prostatecad.learning.detection import Froc, match
from prostatecad.learning.held_out import HeldOut
from prostatecad.learning.metrics import UNDEFINED, Estimate, auc, patient_mean, plain_auc, rate

FALSE_POSITIVE_RATES = (0.5, 1, 2, 4)
_Part = tuple[Tested, np.ndarray, np.ndarray, float]  # labels, scores and the threshold


def candidate_labels(tested: Tested, findings: Findings) -> np.ndarray:
    exam = tested.truth.exam
    shared = overlaps(findings.candidates.labels.array, exam.lesions, len(exam.lesion_labels))
    return region_labels(shared, exam.lesion_labels)


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Of one run. A HeldOut is None where the held-out patients lack a class."""

    tested: Sequence[Tested]
    specificity: float

    @cached_property
    def exam_aucs(self) -> dict[Tested, float]:
        """Stage one's AUC within each exam that has cancer."""
        aucs = {one: plain_auc(one.truth.cancer, one.probability) for one in self.tested}
        return {one: value for one, value in aucs.items() if np.isfinite(value)}

    @property
    def patient_voxel_auc(self) -> Estimate:
        return patient_mean(list(self.exam_aucs.values()), [one.truth.exam.patient for one in self.exam_aucs])

    def voxels(self) -> HeldOut | None:
        """All voxels in one pool. It is large, and so not kept."""
        held = _held_out([(one, one.truth.cancer, one.probability, one.voxel_threshold) for one in self.tested])
        return held and dataclasses.replace(held, pooled=True)

    @cached_property
    def synthetic_regions(self) -> HeldOut | None:
        return _held_out(
            [
                (one, one.truth.graded_regions()[1], expit(one.region_log_odds), one.region_threshold)
                for one in self.tested
                if one.region_log_odds is not None
            ]
        )

    @cached_property
    def grading(self) -> HeldOut | None:
        """Stage two on those of stage one's candidates that touch cancer."""
        return self._candidates((Label.HIGH_GRADE, Label.NOT_HIGH_GRADE), lambda found: found.high_grade)

    @cached_property
    def composite(self) -> HeldOut | None:
        """High-grade candidates against all others, false positives included."""
        labels = (Label.HIGH_GRADE, Label.NOT_HIGH_GRADE, Label.FALSE_POSITIVE)
        return self._candidates(labels, lambda found: found.composite)

    @cached_property
    def detection(self) -> Froc:
        exams = [match(found.painted(found.peak), one.truth.exam.lesions > 0) for one, found in self.findings]
        return Froc(exams, [one.truth.exam.patient for one, _ in self.findings])

    @cached_property
    def high_grade_detection(self) -> Froc | None:
        """Only high-grade lesions are to be found. Exams with an ungraded one are left out."""
        known = [(one, found) for one, found in self.findings if Label.UNGRADED not in one.truth.lesion_labels]
        if not known or any(one.region_log_odds is None for one, _ in known):
            return None
        exams = [match(found.painted(found.composite), one.truth.exam.high_grade) for one, found in known]
        return Froc(exams, [one.truth.exam.patient for one, _ in known])

    @property
    def findings(self) -> list[tuple[Tested, Findings]]:
        return [(one, one.findings) for one in self.tested if one.findings]

    @cached_property
    def figures(self) -> dict[str, Estimate]:
        voxels, high = self.voxels(), self.high_grade_detection
        return {
            "patient_voxel_auc": self.patient_voxel_auc,
            "pooled_voxel_auc": auc_of(voxels),
            "sensitivity_at_specificity": roc(voxels).sensitivity_at(self.specificity) if voxels else UNDEFINED,
            **_rates("voxel", voxels),
            "average_precision": self.detection.average_precision,
            "patient_auroc": self.detection.patient_auroc,
            **{f"lesion_sensitivity_at_{n:g}_fp": self.detection.sensitivity_at(n) for n in FALSE_POSITIVE_RATES},
            "synthetic_region_auc": auc_of(self.synthetic_regions),
            "grading_auc": auc_of(self.grading),
            **_rates("grading", self.grading),
            "composite_auc": auc_of(self.composite),
            "high_grade_average_precision": high.average_precision if high else UNDEFINED,
            "high_grade_patient_auroc": high.patient_auroc if high else UNDEFINED,
        }

    def _candidates(self, among: tuple[Label, ...], score: Callable[[Findings], np.ndarray]) -> HeldOut | None:
        parts = []
        for one, found in self.findings:
            labels, scores = candidate_labels(one, found), score(found)
            used = np.isin(labels, among) & np.isfinite(scores)
            parts.append((one, labels[used] == Label.HIGH_GRADE, scores[used], one.region_threshold))
        return _held_out(parts)


def auc_of(held: HeldOut | None) -> Estimate:
    return auc(held) if held else UNDEFINED


def _rates(prefix: str, held: HeldOut | None) -> dict[str, Estimate]:
    """At each fold's own threshold."""
    return {
        f"{prefix}_{name}": rate(held, (held.score >= held.threshold) == held.y, held.y == side) if held else UNDEFINED
        for name, side in (("sensitivity", True), ("specificity", False))
    }


def _held_out(parts: Sequence[_Part]) -> HeldOut | None:
    parts = [part for part in parts if len(part[1])]
    if not parts:
        return None
    owners, labels, scores, thresholds = zip(*parts, strict=True)
    y, score, sizes = np.concatenate(labels), np.concatenate(scores), list(map(len, labels))
    if y.all() or not y.any():
        return None
    limits = {one.fold: limit for one, limit in zip(owners, thresholds, strict=True)}
    fold = np.repeat([one.fold for one in owners], sizes)
    patients = np.repeat(np.unique([one.truth.exam.patient for one in owners], return_inverse=True)[1], sizes)
    rows = [np.flatnonzero(fold == number) for number in limits]
    return HeldOut.from_folds(y, patients, rows, [score[part] for part in rows], thresholds=list(limits.values()))
