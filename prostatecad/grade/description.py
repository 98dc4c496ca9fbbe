"""A trained model in sentences. It reads the model file's header only, so a panel can show it at once."""

from collections.abc import Mapping
from typing import Any

from prostatecad.grade.settings import CHANNEL_TITLES, MODEL_FIELDS, ExamSettings, ReadingSettings
from prostatecad.learning.model_file import ModelFile

FEW_PATIENTS = 10  # with cancer; with fewer, validation says next to nothing


def exam_settings(model: ModelFile, reading: ReadingSettings) -> ExamSettings:
    """How an exam must be prepared for this model."""
    return reading.part(ExamSettings, **{name: model.preprocessing[name] for name in MODEL_FIELDS})


def describe_model(model: ModelFile) -> list[str]:
    """What it is and how it did, then the cautions that go with every use of it."""
    facts = model.validation
    return [
        f"Two-stage model of {', '.join(CHANNEL_TITLES.get(name, name) for name in model.channels)}. "
        f"High-grade is {model.endpoint}.",
        f"{facts['patients']} patients, {facts['cancer_patients']} with cancer, {facts['procedure']}.",
        f"Voxel AUC {_shown(facts, 'patient_voxel_auc')} per patient, and {_shown(facts, 'pooled_voxel_auc')} pooled. "
        f"Grading AUC {_shown(facts, 'grading_auc')}.",
        *cautions_of(model),
    ]


def cautions_of(model: ModelFile) -> list[str]:
    facts, grades = model.validation, model.parameters["regions"] is not None
    cautions = {
        "It was trained on synthetic data, and says nothing about patients.": model.synthetic,
        "As published, features, C and gamma were chosen on the patients that were then tested, so the figures "
        "flatter.": model.preprocessing["as_published"],
        f"Only {facts['cancer_patients']} patients had cancer. No accuracy can be claimed from so few.": (
            facts["cancer_patients"] < FEW_PATIENTS
        ),
        "Validation did not show detection to be better than chance.": not _beats_chance(facts, "patient_voxel_auc"),
        "It cannot grade: its training cancers did not include both high-grade and other ones.": not grades,
        "Validation did not show grading to be better than chance.": grades and not _beats_chance(facts, "grading_auc"),
    }
    return [text for text, applies in cautions.items() if applies]


def _beats_chance(facts: Mapping[str, Any], key: str) -> bool:
    return (facts[f"{key}_ci"][0] or 0) > 0.5


def _shown(facts: Mapping[str, Any], key: str) -> str:
    value, (low, high) = facts[key], facts[f"{key}_ci"]
    return "not defined" if value is None else f"{value:.3f}" + ("" if low is None else f" ({low:.3f} to {high:.3f})")
