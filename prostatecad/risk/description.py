"""A trained model in sentences."""

from prostatecad.learning.description import beats_chance, shown_auc, usual_cautions
from prostatecad.learning.model_file import ModelFile
from prostatecad.risk.settings import OUTCOMES


def describe_model(model: ModelFile) -> list[str]:
    """What it is and how it did, then the cautions that go with every use of it."""
    facts = model.validation
    trained = {name: title for name, title in OUTCOMES.items() if name in facts}
    return [
        f"The {model.parameters['variant']} lesion model for {model.endpoint}: AUC {shown_auc(facts)}, "
        f"{facts['scored_as']}, in {facts['patients']} patients.",
        *(f"{title}: AUC {shown_auc(facts[name])}." for name, title in trained.items()),
        *usual_cautions(model, facts["rarer_patients"], "had a lesion of the rarer class", subject="its lesion scores"),
        *(
            f"Validation did not show its {name.upper()} model to be better than chance."
            for name in trained
            if not beats_chance(facts[name])
        ),
    ]
