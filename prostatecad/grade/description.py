"""A trained model in sentences."""

from prostatecad.grade.settings import CHANNEL_TITLES, MODEL_FIELDS, ExamSettings, ReadingSettings
from prostatecad.learning.description import beats_chance, shown_auc, usual_cautions
from prostatecad.learning.model_file import ModelFile


def exam_settings(model: ModelFile, reading: ReadingSettings) -> ExamSettings:
    """How an exam must be prepared for this model."""
    return reading.part(ExamSettings, **{name: model.preprocessing[name] for name in MODEL_FIELDS})


def describe_model(model: ModelFile) -> list[str]:
    """What it is and how it did, then the cautions that go with every use of it."""
    facts = model.validation
    return [
        f"Two-stage model of {', '.join(CHANNEL_TITLES.get(name, name) for name in model.channels)}. "
        f"High-grade is {model.endpoint}.",
        f"{facts['patients']} patients, {facts['cancer_patients']} with cancer, {facts['validation']}.",
        f"Voxel AUC {shown_auc(facts, 'patient_voxel_auc')} per patient, "
        f"and {shown_auc(facts, 'pooled_voxel_auc')} pooled. "
        f"Grading AUC {shown_auc(facts, 'grading_auc')}.",
        *cautions_of(model),
    ]


def cautions_of(model: ModelFile) -> list[str]:
    facts = model.validation
    cautions = usual_cautions(
        model, facts["cancer_patients"], "had cancer", subject="detection", key="patient_voxel_auc"
    )
    if model.parameters["regions"] is None:
        cautions.append("It cannot grade: its training cancers did not include both high-grade and other ones.")
    elif not beats_chance(facts, "grading_auc"):
        cautions.append("Validation did not show grading to be better than chance.")
    return cautions
