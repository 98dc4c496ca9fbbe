"""The Model tab: the open patient's probability on a trained nomogram."""

import json
from pathlib import Path
from typing import Any

import qt

from prostatecad.cli.commands.scr_predict import COMMAND
from prostatecad.errors import InputError
from prostatecad.learning.equation import Equation
from prostatecad.learning.model_file import ModelFile, load_model
from prostatecad.results import RESULT_FILE
from prostatecad.scr.model_settings import FIGURES, ScrPredictSettings
from prostatecad.scr.settings import CHANNEL_TITLES
from prostatecad.settings import options_of
from ProstateCADLib import Exchange
from ProstateCADLib.Child import jobFolder
from ProstateCADLib.Panel import Panel
from ProstateCADLib.Segments import Mask
from ProstateCADLib.Tasks import Steps
from ProstateSCRLib.Logic import referenceOf
from ProstateSCRLib.Outlines import stampOf

_WIDTH = 560


class ModelPanel(Panel):
    """The exam is the Analyze tab's. It is measured again with the model's own channels and thresholds."""

    title = "Model"
    command = COMMAND
    applyText = "Predict for this patient"
    needsPackages = True

    def setup(self) -> None:
        section = self.addSection("Model")
        self.form.add(section, "model", "Model file", patterns=["Models (*.pcad)"])
        self.about, self.probability, self.nomogram = qt.QLabel(), qt.QLabel(), qt.QLabel()
        for label in (self.about, self.probability):
            label.wordWrap = True
            label.setTextFormat(qt.Qt.PlainText)
        self.probability.styleSheet = "font-size: 14pt; font-weight: bold"
        section.layout().addRow(self.about)
        self.form.add(section, "values", "Clinical values")
        self.runBar.copyButton.hide()
        for widget in (self.runBar.widget, self.probability, self.nomogram):
            self.layout.addWidget(widget)
        self._loaded: tuple[Any, ModelFile] | None = None
        self.sceneClosed()

    def sceneClosed(self) -> None:
        self._shownFor: Any = None

    def _model(self) -> ModelFile:
        path: Path | None = self.form["model"].value
        if path is None:
            raise InputError("Choose a model. The Cohort tab trains one.")
        stamp = path, path.is_file() and path.stat().st_mtime_ns
        if self._loaded is None or self._loaded[0] != stamp:
            self._loaded = stamp, load_model(path, "scr")
        return self._loaded[1]

    def _roles(self) -> dict[str, Any]:
        analyze = self.module.panels["Analyze"]
        try:
            given = analyze.inputs()
        except InputError as error:
            raise InputError(f"On the Analyze tab: {error}") from None
        roles = {role: given[role] for role in ("t2", "adc", "dce", "ktrans", "gland", "zones") if role in given}
        dwi = given.get("dwi") or []
        roles |= {f"dwi_{n}": node for n, node in enumerate(dwi if isinstance(dwi, list | tuple) else [dwi], 1)}
        if self._model().preprocessing["signature"] == "lesion":
            found = analyze.analysis and Mask(self.logic.tumour.outlines.node, "lesion")
            roles["lesion"] = given.get("outline") or given.get("signature") or found
            if not roles["lesion"]:
                raise InputError("This model needs the lesion. On the Analyze tab, click it or choose its segment.")
        return roles

    def inputs(self) -> dict[str, Any]:
        clinical = _clinical(self._model())
        if clinical and not self.form["values"].value:
            raise InputError(f"Enter the clinical values, as {', '.join(f'{name}=...' for name in clinical)}.")
        self._roles()
        return super().inputs()

    def settings(self) -> ScrPredictSettings:
        analyze = self.module.panels["Analyze"].settings()
        return ScrPredictSettings(**{name: getattr(analyze, name) for name in options_of(ScrPredictSettings)})

    def _state(self) -> Any:
        """All that the prediction depends on."""
        roles = {role: stampOf(item) if isinstance(item, Mask) else item for role, item in self._roles().items()}
        return roles, self.inputs(), self.settings(), self._loaded and self._loaded[0]

    def job(self) -> Steps[dict[str, Any]]:
        state, space = self._state(), referenceOf(self.module.panels["Analyze"].inputs())
        with jobFolder() as folder:
            result, exam = yield from Exchange.runOnExam(
                COMMAND, self._roles(), self.inputs(), self.settings(), folder, space, figures=True
            )
            if result["failed"]:
                raise InputError(next(iter(result["failed"].values())))
            found = json.loads((exam / RESULT_FILE).read_text(encoding="utf-8"))
            picture = qt.QPixmap(str(exam / "nomogram.png"))
        self.nomogram.setPixmap(picture.scaledToWidth(_WIDTH, qt.Qt.SmoothTransformation))
        self.probability.text = f"{found['probability']:.0%} probability of {result['endpoint']}"
        self._shownFor = state
        return found

    def done(self, result: dict[str, Any]) -> None:
        self.result = result
        self.runBar.say("\n".join(result["cautions"]))

    def update(self) -> None:
        model, current = None, False
        try:
            model = self._model()
            self.form.setVisible("values", bool(_clinical(model)))
            current = self._shownFor is not None and self._state() == self._shownFor
        except InputError:
            pass  # the run bar says why
        self.probability.visible = self.nomogram.visible = current
        self.about.text = _describe(model) if model else ""


def _clinical(model: ModelFile) -> list[str]:
    return [predictor.name for predictor in Equation.from_model(model).predictors if predictor.name not in FIGURES]


def _describe(model: ModelFile) -> str:
    facts, (low, high) = model.validation, model.validation["auc_ci"]
    interval = "" if low is None else f" ({low:.2f} to {high:.2f})"
    return (
        f"{'SYNTHETIC: it says nothing about patients. ' * model.synthetic}Predicts {model.endpoint} from "
        f"{', '.join(CHANNEL_TITLES[name] for name in model.channels)}. AUC {facts['auc']:.2f}{interval}, "
        f"{facts['scored_as']}, in {facts['patients']} patients."
    )
