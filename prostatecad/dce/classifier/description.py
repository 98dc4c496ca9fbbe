"""A trained model in sentences."""

from prostatecad.learning.description import shown_auc, usual_cautions
from prostatecad.learning.model_file import ModelFile


def describe_model(model: ModelFile) -> list[str]:
    """What it is and how it did, then the cautions that go with every use of it."""
    zones, facts = model.parameters["zones"], model.validation
    where = "the whole gland" if "gland" in zones else f"the {' and '.join(zones)} zone" + "s" * (len(zones) > 1)
    return [
        f"{model.parameters['title']}, for {model.endpoint} in {where}. "
        f"It needs {model.preprocessing['duration_s']:.0f} s of scan after the bolus.",
        f"AUC {shown_auc(facts)} on {facts['tiles']} tiles of {facts['patients']} patients, {facts['validation']}. "
        f"Probabilities hold where, as in those tiles, {facts['cancer_tiles'] / facts['tiles']:.0%} is tumour.",
        *usual_cautions(model, facts["cancer_patients"], "gave tumour tiles"),
    ]
