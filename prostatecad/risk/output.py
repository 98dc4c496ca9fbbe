"""A study as result.json, a model file and tables of held-out scores."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from prostatecad.imaging.diffusion import ADC_UNIT
from prostatecad.imaging.suv_settings import SUV_UNIT
from prostatecad.learning.model_file import ModelFile
from prostatecad.risk.evidence import Evidence
from prostatecad.risk.model import METHOD
from prostatecad.risk.settings import FEATURES_VERSION, OUTCOMES, ExamSettings, variant_of
from prostatecad.risk.study import Study
from prostatecad.risk.table import LesionTable
from prostatecad.tables import write_csv

_UNITS = {"pet": SUV_UNIT, "t2": "", "adc": ADC_UNIT}


@dataclass(frozen=True, eq=False)
class Source:
    """The lesions, and what is known of where they came from."""

    table: LesionTable
    endpoint: str
    synthetic: bool
    assumed: list[str]
    ignored: dict[str, str] = field(default_factory=dict)  # of a table: why a column is no feature
    patient_column: str | None = None  # of a table
    measuring: ExamSettings | None = None  # of a cohort
    excluded: dict[str, str] = field(default_factory=dict)  # of a cohort: why a case is not used
    batch: dict[str, Any] = field(default_factory=dict)

    @property
    def variant(self) -> str:
        return variant_of(self.measuring.images) if self.measuring else "feature-table"


def scored_as(study: Study) -> str:
    return "as published, which flatters" if study.settings.as_published else "held-out"


def result_of(study: Study, evidence: dict[str, Evidence], source: Source) -> dict[str, Any]:
    table, lesion = study.table, evidence["lesion"].figures
    counts = {
        "patients": len(set(table.patients)),
        "lesions": int(table.labelled.sum()),
        "high_risk_lesions": int(np.nansum(table.y)),
        "features": len(table.names),
    }
    summary = [
        f"The {source.variant} lesion model for {source.endpoint}: AUC {lesion['auc']}, {scored_as(study)}.",
        "{lesions} lesions ({high_risk_lesions} high risk) of {patients} patients, {features} features.".format(
            **counts
        ),
        f"Selected: {', '.join(study.model.lesion.features)}.",
    ]
    summary += [f"With shuffled labels: AUC {lesion['sham_auc'].value:.3f}."] if study.sham else []
    patient: dict[str, Any] = {}
    for name in OUTCOMES:
        if name in study.untrained:
            patient[name] = None
            summary += [f"No {name.upper()} model. {study.untrained[name]}"] * any(not e.lacks for e in table.exams)
        else:
            labels = table.outcome(name)
            patient[name] = {"exams": int(np.isfinite(labels).sum()), "positive": int(np.nansum(labels))}
            patient[name] |= evidence[name].result()
            summary.append(f"{OUTCOMES[name]}: AUC {evidence[name].figures['auc']}.")
    return {
        **source.batch,
        "variant": source.variant,
        "endpoint": source.endpoint,
        "validation": scored_as(study),
        "synthetic": source.synthetic,
        **evidence["lesion"].result(),
        **counts,
        "unlabelled_lesions": int((~table.labelled).sum()),
        "folds": study.folds,
        "held_out_patients": study.held_out,
        "selected_features": study.model.lesion.features,
        "feature_occurrence": study.occurrence,
        **patient,
        "untrained": study.untrained,
        "ignored_columns": source.ignored,
        "excluded": source.excluded,
        "units": {"feature_occurrence": "folds"},
        "assumed": source.assumed,
        "summary": [*summary, *source.batch.get("summary", ())],
    }


def model_file(study: Study, result: dict[str, Any], source: Source) -> ModelFile:
    table, model, measuring = study.table, study.model, source.measuring
    values = model.lesion.values(table.X[table.labelled], table.names)
    ranges = {
        name: (np.nanmin(column), np.nanmax(column))
        for name, column in zip(model.lesion.features, values.T, strict=True)
    }
    if model.patient:
        psa = [exam.psa_ng_ml for exam in table.exams if not exam.lacks]
        ranges["PSA"] = min(psa), max(psa)
    validation = {key: result[key] for key in ("validation", "auc", "auc_ci", "patients", "lesions")}
    validation |= {name: {key: result[name][key] for key in ("auc", "auc_ci", "exams")} for name in model.patient}
    parts = model.parts()
    return ModelFile(
        method=METHOD,
        endpoint=source.endpoint,
        channels={role: _UNITS[role] for role in measuring.images} if measuring else {},
        ranges=ranges,
        preprocessing={"features_version": FEATURES_VERSION, "normalise": measuring.normalise}
        if measuring
        else {"patient_column": source.patient_column},
        parameters={"variant": source.variant, **parts["parameters"]},
        validation=validation,
        synthetic=source.synthetic,
        arrays=parts["arrays"],
    )


def write_scores(study: Study, folder: Path) -> None:
    """Each lesion's and each exam's mean score over the folds that held it out."""
    table = study.table
    title = "score_as_published" if study.settings.as_published else "held_out_score"
    lesions = zip(table.exam, table.lesions, table.y, study.held["lesion"].mean_scores(len(table.y)), strict=True)
    write_csv(
        folder / "lesion_scores.csv",
        ({"patient": table.exams[n].title, "lesion": name, "label": y, title: score} for n, name, y, score in lesions),
    )
    if study.model.patient:
        columns: dict[str, Any] = {"patient": [exam.title for exam in table.exams]}
        for name in study.model.patient:
            columns |= {name: table.outcome(name), f"{name}_{title}": study.held[name].mean_scores(len(table.exams))}
        rows = zip(*columns.values(), strict=True)
        write_csv(folder / "patient_scores.csv", (dict(zip(columns, row, strict=True)) for row in rows))
