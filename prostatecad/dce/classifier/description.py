"""A trained model in sentences. It reads the model file's header only, so a panel can show it at once."""

from prostatecad.learning.model_file import ModelFile

FEW_PATIENTS = 10  # with tumour tiles; with fewer, validation says next to nothing


def describe_model(model: ModelFile) -> list[str]:
    """What it is and how it did, then the cautions that go with every use of it."""
    zones, facts = model.parameters["zones"], model.validation
    where = "the whole gland" if "gland" in zones else f"the {' and '.join(zones)} zone" + "s" * (len(zones) > 1)
    low, high = facts["auc_ci"]
    return [
        f"{model.parameters['title']}, for {model.endpoint} in {where}. "
        f"It needs {model.preprocessing['duration_s']:.0f} s of scan after the bolus.",
        f"AUC {facts['auc']:.3f} ({low:.3f} to {high:.3f}) on {facts['tiles']} tiles of {facts['patients']} patients, "
        f"{facts['procedure']}.",
        *cautions_of(model),
    ]


def cautions_of(model: ModelFile) -> list[str]:
    facts = model.validation
    cautions = {
        "It was trained on synthetic data, and says nothing about patients.": model.synthetic,
        "As published, the AUC is that on which components, C and gamma were chosen, so it flatters.": facts[
            "as_published"
        ],
        f"Only {facts['cancer_patients']} patients gave tumour tiles. No accuracy can be claimed from so few.": (
            facts["cancer_patients"] < FEW_PATIENTS
        ),
        "Validation did not show it to be better than chance.": facts["auc_ci"][0] <= 0.5,
    }
    return [text for text, applies in cautions.items() if applies]
