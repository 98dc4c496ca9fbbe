"""The PET/MRI tab."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import qt
import slicer

from prostatecad.cli.commands.risk_predict import COMMAND
from prostatecad.cohort.images import is_lesion_name
from prostatecad.cohort.sheet_numbers import parse_number
from prostatecad.errors import InputError
from prostatecad.imaging.suv_settings import SuvSettings
from prostatecad.learning.risk_groups import parse_stage
from prostatecad.risk.settings import IMAGES, GrowSettings
from prostatecad.risk.uptake import MEASURES, muscle_remark
from prostatecad.settings import Settings, option
from ProstateCADLib import Guesses, Markups, Segments
from ProstateCADLib.Fields import SliderField
from ProstateCADLib.Findings import plainLabel
from ProstateCADLib.Geometry import Node, worldOfLps
from ProstateCADLib.NodeFields import MaskField, NodeField, PointsField
from ProstateCADLib.Outputs import isOutput
from ProstateCADLib.Panel import Panel
from ProstateCADLib.RunBar import RunBar
from ProstateCADLib.Sources import acquisitionOf
from ProstateCADLib.Tasks import Step, Steps
from ProstateRiskLib import Lesions
from ProstateRiskLib.Logic import needsOf
from ProstateRiskLib.Results import Results, showTable

_SUV_LABELS = {"dose_mbq": "Dose (MBq)", "uptake_min": "Uptake time (min)", "height_cm": "Height (cm)"}
_SUV_LABELS |= {"half_life_s": "Half-life (s)", "bq_per_count": "Bq/ml per count"}


@dataclass(frozen=True, kw_only=True)
class Choices(Settings):
    """What a cohort file would say about this exam."""

    pet: Path | None = option(None, help="PSMA PET; one that is not in SUV is converted from its DICOM source")
    t2: Path | None = option(None, help="axial T2")
    adc: Path | None = option(None, help="the ADC map")
    gland: Path | None = option(None, help="keeps grown lesions inside the prostate; needed to find candidates")
    reference: Path | None = option(None, help="muscle by whose mean PET and T2 are divided")
    muscle: Path | None = option(None, help="click in the gluteus muscle, where both PET and T2 show it")
    segments: Path | None = option(None, help="a segment per lesion; a new segmentation is made if none is chosen")
    clicks: Path | None = option(None, help="each click on a focus grows a lesion")
    psa: str | None = option(None, help="before treatment, in ng/ml")
    stage: str | None = option(None, help="the clinical T stage, such as cT2a")


def _isPet(node: Node) -> bool:
    named = re.search(r"(?<![a-z])(pet|psma|suv)", node.GetName(), re.IGNORECASE)
    uncorrected = re.search(r"(?<![a-z])nac|uncorr|no.?ac|mip", node.GetName(), re.IGNORECASE)
    try:
        modality = acquisitionOf(node, 1).modality
    except InputError:  # its sidecar is that of a series
        return False
    return not isOutput(node) and not uncorrected and (modality == "PT" if modality else bool(named))


def _holdsLesions(node: Node) -> bool:
    if isOutput(node) or not node.IsA(Segments.MASK_TYPES[0]):
        return False
    names = [name for name in Segments.segmentNames(node).values() if is_lesion_name(name)]
    return any(re.search(r"lesion|tumou?r|gtv|\[", name, re.IGNORECASE) for name in names)


class RiskPanel(Panel):
    title = "PET/MRI risk"
    command = COMMAND
    extraSettings = (Choices, SuvSettings)
    applyText = "Score lesions and patient"
    needsPackages = True

    def setup(self) -> None:
        add = self.form.add
        self.buttons: dict[str, Any] = {}
        self.tools = RunBar("Convert to SUV", self.form.plain, self.module.refresh)
        images = self.addSection("Images")
        add(images, "pet", "PET", NodeField, guess=_isPet)
        add(images, "t2", "T2", NodeField, guess=Guesses.named("t2"))
        add(images, "adc", "ADC", NodeField, guess=Guesses.named("adc"))
        add(images, "gland", "Gland", MaskField)
        self.suvNote = plainLabel()
        images.layout().addRow(self.suvNote)
        self._addButtons(images, {"Register PET to MRI": self._onRegister})
        self.facts = self.addSection("Facts for SUV, if the header lacks them", collapsed=True)
        for name, label in _SUV_LABELS.items():
            add(self.facts, name, label)
        self.form.addRest(self.facts, SuvSettings)
        self.layout.addWidget(self.tools.widget)
        outlines = self.addSection("Lesions")
        add(outlines, "muscle", "Click the gluteus", PointsField)
        add(outlines, "reference", "Reference", MaskField)
        add(outlines, "clicks", "Click a focus", PointsField, several=True)
        add(outlines, "iso_percent", "Iso-count (%)", SliderField, decimals=0)
        add(outlines, "segments", "Lesions", NodeField, types=Segments.MASK_TYPES, guess=_holdsLesions)
        self._addButtons(outlines, {"Find candidates": self._onCandidates, "Edit segments": self._onEdit})
        self.table, self.lesionNote, self.lesionBox = slicer.qMRMLTableView(), plainLabel(), qt.QComboBox()
        self.table.setFixedHeight(140)
        outlines.layout().addRow(self.lesionNote)
        outlines.layout().addRow(self.table)
        outlines.layout().addRow("Go to", self.lesionBox)
        patient = self.addSection("Patient and model")
        add(patient, "psa", "PSA (ng/ml)")
        add(patient, "stage", "Clinical stage")
        add(patient, "model", "Model", patterns=["Models (*.pcad)"])
        self.layout.addWidget(self.runBar.widget)
        self.results = Results(self)
        for bar in (self.tools, self.runBar):
            bar.copyButton.hide()  # the commands take a cohort file, not nodes
        self.connect(self.tools.applyButton, "clicked()", self._convert)
        self.connect(self.tools.cancelButton, "clicked()", self.tools.cancel)
        self.connect(self.lesionBox, "activated(int)", self._onGoTo)
        self._timer = qt.QTimer()  # acts once an edit or a click is complete
        self._timer.setSingleShot(True)
        self.connect(self._timer, "timeout()", self._catchUp)
        self.sceneClosed()

    def sceneClosed(self) -> None:
        self.tools.cancel()
        self.tools.say("")
        self.suv: Node = None
        self.measured: dict[str, dict[str, Any]] = {}
        self._reference: list[dict[str, Any]] = []
        self._measuredFor: Any = None
        self._triedToConvert: Node = None
        self._shownColumns: Any = None
        self._trouble = self._said = ""

    def leave(self) -> None:
        super().leave()
        self._measuredFor = None

    def cleanup(self) -> None:
        self._timer.stop()
        self.tools.cancel()
        super().cleanup()

    def inputs(self) -> dict[str, Any]:
        """The exam's columns."""
        form = self.form
        if self._trouble or not self.measured:
            raise InputError(self._trouble or "Click a focus, or choose a segmentation with lesions.")
        needs = needsOf(super().inputs()["model"])
        names = [*needs.images, *["reference"] * (needs.normalise == "reference")]
        if lacking := [form[name].label.text for name in names if form[name].value is None]:
            raise InputError(f"This model needs: {', '.join(lacking)}.")
        if "pet" in names and self.suv is None:
            raise InputError("Convert the PET to SUV first.")
        if (psa := parse_number(form["psa"].value or "")) < 0:
            raise InputError("The PSA cannot be negative.")
        exam = {name: self.suv if name == "pet" else form[name].value for name in names}
        return exam | {"psa": f"{psa:.6f}", "stage": str(parse_stage(form["stage"].value or "") or "")}

    def job(self) -> Steps[dict[str, Any]]:
        stamp = self._stamp()
        result = yield from self.logic.scoreSteps(self.form["model"].value, self._lesions(), self.inputs())
        self.parameters.set("scored", stamp)
        return result

    def done(self, result: dict[str, Any]) -> None:
        self.runBar.say(f"{result['high_risk_lesions']} of {result['lesion_count']} lesions are high risk.")

    def update(self) -> None:
        form = self.form
        if (labels := form["segments"].value) and not labels.IsA(Segments.MASK_TYPES[0]):
            form["segments"].set(Lesions.segmentationOfLabels(labels))
        self._findSuv()
        for name in ("muscle", "clicks"):
            self.watch(name, form[name].node, (slicer.vtkMRMLMarkupsNode.PointPositionDefinedEvent,), self._later)
        reference = form["reference"].value
        events = (
            slicer.vtkSegmentation.SourceRepresentationModified,
            slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
        )
        watched = {"segments": form["segments"].value, "reference": reference and reference.node}
        for name, node in (watched | {role: form[role].value for role in IMAGES}).items():
            self.watch(name, node, events, self._onChanged)
        self._measure()
        result = self.logic.result
        current = result is not None and self.parameters.get("scored") == self._stamp()
        self._showLesions({row["segment"]: row for row in result["lesions"]} if current else {})
        self.results.update(result, current)
        idle, gland = not self.tools.busy, form["gland"].value is not None
        form["clicks"].widget.enabled = self.suv is not None
        form["muscle"].widget.enabled = self._image() is not None
        self._enable(
            "Register PET to MRI", idle and self.suv and gland and self._mri(), "PET in SUV, T2 or ADC, and the gland"
        )
        self._enable("Find candidates", idle and self.suv and gland, "PET in SUV, and the gland")
        self._enable("Edit segments", self._image(), "an image")

    def _addButtons(self, section: Any, slots: dict[str, Callable[[], None]]) -> None:
        line = qt.QHBoxLayout()
        for text, slot in slots.items():
            self.buttons[text] = qt.QPushButton(text)
            line.addWidget(self.buttons[text])
            self.connect(self.buttons[text], "clicked()", slot)
        section.layout().addRow(line)

    def _enable(self, text: str, possible: Any, needs: str) -> None:
        self.buttons[text].enabled = bool(possible)
        self.buttons[text].toolTip = "" if possible else f"This needs {needs}."

    def _mri(self) -> Node:
        return self.form["t2"].value or self.form["adc"].value

    def _image(self) -> Node:
        return self.suv or self._mri()

    def _lesions(self) -> list[Segments.Mask]:
        return Lesions.lesionMasks(
            self.form["segments"].value, [self.form[name].value for name in ("gland", "reference")]
        )

    def _segmentation(self) -> Node:
        if self.form["segments"].value is None:
            self.form["segments"].set(Lesions.newSegmentation("Lesions", self._image()))
        return self.form["segments"].value

    def _findSuv(self) -> None:
        pet, problem = self.form["pet"].value, ""
        try:
            self.suv, note = self.logic.pet.suvOf(pet, self.form.of(SuvSettings)) if pet else (None, "")
        except InputError as error:
            self.suv, note, problem = None, "", str(error)
        self.suvNote.text, self.suvNote.visible = note, bool(note)
        self.facts.visible = pet is not None and (self.suv != pet or not pet.GetVoxelValueUnits())
        self.tools.setProblem(problem)
        self.tools.applyButton.visible = pet is not None and self.suv is None
        if pet and not self.suv and not problem and self._triedToConvert != pet and not self.tools.busy:
            self._triedToConvert = pet
            self._convert()

    def _convert(self) -> None:
        def steps() -> Steps[Node]:
            try:
                return (yield from self.logic.pet.convertSteps(self.form["pet"].value, self.form.of(SuvSettings)))
            except InputError:
                self.facts.collapsed = False
                raise

        self.tools.run(steps, lambda node: None)

    def _measure(self) -> None:
        masks, reference = self._lesions(), self.form["reference"].value
        if (key := (self.suv, masks, reference)) == self._measuredFor:
            return
        self._measuredFor, self._trouble, self.measured, self._reference = key, "", {}, []
        try:
            self.measured = Lesions.measure(masks, self.suv)
            self._reference = list(Lesions.measure([reference] if reference else [], self.suv).values())
        except InputError as error:
            self._trouble = str(error)

    def _stamp(self) -> str:
        """Changes with all that the scores depend on, and survives saving the scene."""
        images = [self.form[role].value for role in IMAGES]
        places = [node and [worldOfLps(point, node) for point in 100 * np.eye(3)] for node in images]
        sizes = [
            [*row["lps"], row["volume_ml"], row.get("SUVmean", 0)]
            for row in (*self.measured.values(), *self._reference)
        ]
        model = self.form["model"].value
        trained = model.stat().st_mtime_ns if model and model.is_file() else None
        numbers = [(np.round(part, 2) + 0).tolist() for part in (*places, *sizes) if part]
        texts = [self.form[name].value for name in ("psa", "stage")]
        return repr([[node and node.GetID() for node in images], list(self.measured), numbers, texts, trained])

    def _showLesions(self, scored: dict[str, dict[str, Any]]) -> None:
        names = Segments.segmentNames(self.form["segments"].value) if self.measured else {}
        columns: dict[str, list[Any]] = {"Lesion": [names[key] for key in self.measured]}
        if scored:
            columns["Risk"] = [scored[key]["risk"] for key in self.measured]
            columns["Score"] = [scored[key]["score"] and round(scored[key]["score"], 2) for key in self.measured]
        for title, measure in {"ml": "volume_ml", **{name: name for name in MEASURES if self.suv}}.items():
            columns[title] = [round(row[measure], 2) for row in self.measured.values()]
        outputs = self.logic.outputs("Risk")
        if self.measured and (columns != self._shownColumns or not outputs.get("lesions")):
            self._shownColumns = columns
            outputs.begin("Lesion risk", self._image())
            outputs.table("lesions", "Lesion table", columns)
            self.lesionBox.clear()
            self.lesionBox.addItems(columns["Lesion"])
        showTable(self.table, outputs.get("lesions") if self.measured else None)
        self.lesionBox.enabled = bool(self.measured)
        muscle = [row["SUVmean"] for row in self._reference if "SUVmean" in row]
        remarks = [line for suv in muscle for line in muscle_remark(suv) or [f"The reference's SUV is {suv:.2f}."]]
        self.lesionNote.text = "\n".join(filter(None, [self._said, *remarks]))

    def _later(self) -> None:
        self._timer.start(0)

    def _onChanged(self) -> None:
        self._measuredFor = None
        self._later()

    def _catchUp(self) -> None:
        """Clicks are used up: what they made is in the segments."""
        for name, act in (("muscle", self._placeReference), ("clicks", self._grow)):
            node = self.form[name].node
            for index in reversed(range(node.GetNumberOfControlPoints() if node else 0)):
                if node.GetNthControlPointPositionStatus(index) == node.PositionDefined:
                    ras = tuple(node.GetNthControlPointPositionWorld(index))
                    node.RemoveNthControlPoint(index)
                    self._attempt(act, ras)
        self.module.refresh()

    def _attempt(self, act: Callable[..., str], *arguments: Any) -> None:
        try:
            if self._image() is None:
                raise InputError("Choose an image first.")
            self._said = act(*arguments)
        except InputError as error:
            self._said = str(error)
        self._measuredFor = None

    def _percent(self) -> float:
        return self.form.of(GrowSettings).iso_percent

    def _grow(self, ras: tuple[float, ...]) -> str:
        if self.suv is None:
            raise InputError("Growing a lesion needs the PET in SUV.")
        return Lesions.grow(self.suv, ras, self._segmentation(), self.form["gland"].value, self._percent())

    def _placeReference(self, ras: tuple[float, ...]) -> str:
        mask = Lesions.placeReference(ras, self._mri() or self.suv, self.parameters.node("ball"))
        self.parameters.setNode("ball", mask.node)
        self.form["reference"].set(mask)
        return ""

    def _onCandidates(self) -> None:
        self._attempt(Lesions.addCandidates, self.suv, self._segmentation(), self.form["gland"].value, self._percent())
        self.module.refresh()

    def _onRegister(self) -> None:
        def steps() -> Steps[str]:
            yield Step(0.3, "Registering", waiting=True)
            pet, gland, outlines = (self.form[name].value for name in ("pet", "gland", "segments"))
            return Lesions.register(pet, self.suv, self._mri(), gland, outlines)

        self.tools.run(steps, lambda reason: self.tools.say(f"{reason} Check the overlay."))

    def _onEdit(self) -> None:
        Segments.openSegmentEditor(next(iter(self._lesions()), Segments.Mask(self._segmentation())), self._image())

    def _onGoTo(self, index: int) -> None:
        Markups.jumpTo(list(self.measured.values())[index]["lps"])
