"""The Exam tab, which comes first in every module: open an exam, read it, and save its page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import qt
import slicer

from prostatecad.errors import InputError
from prostatecad.imaging.roles import IMAGE_ROLES, ROLES
from prostatecad.results import Result
from prostatecad.settings import Settings, option, options_of
from prostatecad.tables.numbers import parse_number
from prostatecad.workflows.exam_report.columns import gland_facts
from prostatecad.workflows.exam_report.command import COMMAND, METHOD
from ProstateCADLib.exam import Hanging
from ProstateCADLib.exam.LesionTable import LesionTable
from ProstateCADLib.exam.Measurements import Measurements
from ProstateCADLib.exam.SceneExam import CLINICAL
from ProstateCADLib.exam.StudyRows import StudyRows
from ProstateCADLib.forms.NodeFields import NodeField
from ProstateCADLib.forms.Widgets import Details, narrowComboBox, plainLabel, showItems, showText
from ProstateCADLib.mrml import Guesses, Segments
from ProstateCADLib.mrml.Geometry import Node
from ProstateCADLib.mrml.Volumes import SERIES_TYPES
from ProstateCADLib.panels.DicomExport import addExportBar
from ProstateCADLib.panels.GlandRow import GlandRow
from ProstateCADLib.panels.Panel import Panel
from ProstateCADLib.panels.RunBar import RunBar
from ProstateCADLib.worker.Child import jobFolder
from ProstateCADLib.worker.Tasks import Steps

_HEADLINE = ("Gland", "PSA density", "EAU risk group")
_SOURCES = {
    "folder": "A folder",
    "study": "A study in the DICOM database",
    "case": "A case of the cohort",
    "scene": "The images in the scene",
}


@dataclass(frozen=True, kw_only=True)
class Choices(Settings):
    """The rows that the command has no option for, or that take other values here."""

    source: Literal["folder", "study", "case", "scene"] = option("folder", help="where the exam comes from")
    psa: str | None = option(None, help="in ng/ml, for the PSA density")
    sagittal: Path | None = option(None, help="a T2 that is only shown")
    coronal: Path | None = option(None, help="a T2 that is only shown")
    segments: Path | None = option(None, help="the segmentation that holds the lesions")


class ExamPanel(Panel):
    title = "Exam"
    command = COMMAND
    extraSettings = (Choices,)
    applyText = "Open and measure"

    def __init__(self, module: Any) -> None:
        super().__init__(module, module.exam.parameters)
        self.exam, self.measurements = module.exam, Measurements(module.exam)
        self._restoredRun: str | None = None

    def setup(self) -> None:
        add, inputs = self.form.add, self.addSection("Inputs")
        add(inputs, "source", "Exam from", texts=_SOURCES)
        add(inputs, "folder", folder=True)
        self.studies, self.caseLabel, self.caseBox = StudyRows(self, inputs), qt.QLabel("Case"), narrowComboBox()
        inputs.layout().addRow(self.caseLabel, self.caseBox)
        add(inputs, "psa", "PSA (ng/ml)")
        add(inputs, "stage", "Clinical stage")
        add(inputs, "grade", "Biopsy grade")
        self._setupSeries(self.addSection("Series", collapsed=True))
        advanced = self.addSection("Advanced", collapsed=True)
        add(advanced, "label", "Study ID on the page")
        self.form.addRest(advanced, COMMAND.settings, without=("seed", "use_drawn"))
        self.layout.addWidget(self.runBar.widget)
        self._setupResults(self.addSection("Results"))

    def _setupSeries(self, section: Any) -> None:
        add, self.series = self.form.add, section
        for role in ("t2", "adc", "hbv", "ktrans", "pet"):
            add(section, role, IMAGE_ROLES[role], NodeField, guess=Guesses.named(role))
        add(section, "dwi", "DWI", Guesses.DwiField, types=SERIES_TYPES).takesHighB = False
        add(section, "dce", "DCE", NodeField, types=SERIES_TYPES, guess=Guesses.isDce)
        for plane in ("sagittal", "coronal"):
            add(section, plane, f"{plane.capitalize()} T2", NodeField, guess=f"(?=.*t2)(?=.*{plane[:3]})(?!.*loc)")
        self.gland = GlandRow(self, section)
        add(section, "zones", "Zones", Guesses.ZonesField)
        add(section, "segments", "Lesions", NodeField, types=(Segments.SEGMENTATION,), guess=Guesses.holdsLesions)

    def _setupResults(self, section: Any) -> None:
        self.results, rows = section, section.layout()
        self.headline, self.cautions, self.details = plainLabel(), plainLabel(), Details()
        self.headline.styleSheet = "font-weight: bold"
        self.measureBar = self.addRunBar("Measure", self._onMeasure)
        self.restoreBar = self.addRunBar("Prepare the images", self._restore)
        for widget in (self.headline, self.cautions, self.measureBar.widget, self.restoreBar.widget):
            rows.addRow(widget)
        self.lesions = LesionTable(self, section, self.measurements)
        rows.addRow(self.details.widget)
        self.hangBar = self.addRunBar("Hang the images again", self._onHang)
        self.pageBar = self.addRunBar("Save the page...", lambda: self._save(self.pageBar))
        self.targetsBar = self.addRunBar("Export the targets and tables...", lambda: self._save(self.targetsBar))
        for bar in (self.hangBar, self.pageBar, self.targetsBar):
            rows.addRow(bar.widget)
        self.exportBar = addExportBar(self, section, self._exported)

    def follow(self, exam: Any) -> None:
        """These rows are the exam."""

    def sceneClosed(self) -> None:
        Measurements.forget()
        self._restoredRun = None

    def leave(self) -> None:
        super().leave()
        self.studies.show(False)

    def check(self) -> None:
        source = self.form["source"].value
        if source == "folder":
            self.form.require("folder")
        elif source == "study":
            self.studies.title()
        elif source == "case" and not self._cohortTab().grid.cases:
            raise InputError("Choose a cohort on the Cohort tab first.")
        elif source == "scene":
            self.inputs()
        self._clinical()
        self.settings()

    def inputs(self) -> dict[str, Any]:
        """The command's inputs for the exam as it now is in the scene."""
        if self.exam.anatomy is None:
            raise InputError("Open an exam, or choose its images under Series.")
        masks = {role: self.exam.get(role) for role in ("gland", "zones")}
        return self._images() | masks | self._clinical() | self.measurements.lesionInputs()

    def settings(self) -> Any:
        typed = self.form["b_values"].value
        return self.form.of(COMMAND.settings, b_values=typed or Guesses.bValuesOf(self.exam.get("dwi")))

    def job(self) -> Steps[Any]:
        source = self.form["source"].value
        if source == "scene":
            yield from Hanging.hang(self.exam)
            return (yield from self._measureSteps([]))
        if source == "case":
            tab = self._cohortTab()
            cautions = yield from tab.openSteps(tab.grid.cases[self.caseBox.currentIndex])
        else:
            folder = self.form["folder"].value
            title = folder.name if source == "folder" else self.studies.title()
            files = str(folder.absolute()) if source == "folder" else self.studies.files()
            cautions = (yield from self.exam.open(title, "readExport", {"source": files})).cautions
        self.module.refresh()
        try:
            return (yield from self._measureSteps(cautions))
        except InputError as error:
            self.series.collapsed = False
            raise InputError("\n".join([*cautions, str(error)])) from None

    def done(self, cautions: list[str]) -> None:
        self.runBar.say("\n".join(cautions), error=True)
        self.lesions.selectFirst()

    def update(self) -> None:
        source = self.form["source"].value
        self.form.setVisible("folder", source == "folder")
        self.studies.show(source == "study")
        self.caseLabel.visible = self.caseBox.visible = source == "case"
        if source == "case":
            self._cohortTab().refresh()
            showItems(self.caseBox, [case.title for case in self._cohortTab().grid.cases])
        self.runBar.applyButton.text = "Measure" if source == "scene" else self.applyText
        self.results.visible = self.exam.identity is not None and self.exam.anatomy is not None
        if self.exam.identity:
            gland = self.exam.get("gland")
            edited = (slicer.vtkSegmentation.SourceRepresentationModified,)
            self.watch("gland", gland.node if gland else None, edited, self.module.refreshSoon)
            self._showResults()

    def _showResults(self) -> None:
        result, busy = self.measurements.outputs.result, self.runBar.busy or self.measureBar.busy
        measured = result is not None and self.parameters.get("measuredOn") == self._imageStamp()
        current = measured and self.parameters.get("measuredWith") == self._clinicalStamp()
        self.results.text = f"Results: {self.exam.title}"
        self.lesions.update(measured=measured and not busy)
        facts = gland_facts(result.figures) if result and current else {}
        showText(self.headline, ",  ".join(f"{title} {facts[title]}" for title in facts if title in _HEADLINE))
        cautions, details = "", [f"{title}: {text}" for title, text in facts.items()]
        if result and current:
            cautions = "\n".join(Result(cautions=result.cautions).lines())
            details += [f"{ROLES[role]}: {text}" for role, text in result["series"].items() if text]
            details += Result(assumed=result.assumed).lines()
        elif result and not busy:
            cautions = "The inputs or the gland have changed since they were measured."
        showText(self.cautions, self.form.plain(cautions))
        self.details.show(self.form.plain("\n".join(details)))
        self.measureBar.widget.visible = not current and not self.runBar.busy
        lacksMaps = measured and not busy and self.measurements.maps is None and self.lesions.needsMaps
        wasTried = self._restoredRun == self.parameters.get("run")  # if that failed or was cancelled, the user decides
        if lacksMaps and not wasTried:
            self._restore()
        self.restoreBar.widget.visible = bool(lacksMaps)
        for bar in (self.hangBar, self.pageBar, self.targetsBar):
            bar.setProblem("Wait until the exam is measured." if busy else "", asToolTip=True)

    def _cohortTab(self) -> Any:
        return self.module.panels["Cohort"]

    def _images(self) -> dict[str, Any]:
        roles = [role for role in IMAGE_ROLES if role in METHOD.roles]
        return {role: self.exam.get(role) for role in roles if self.exam.get(role)}

    def _clinical(self) -> dict[str, Any]:
        values = {name: self.form[name].value for name in CLINICAL}
        return values | {"psa": parse_number(values["psa"]) if values["psa"] else None}

    def _clinicalStamp(self) -> list[Any]:
        return [str(self.form[name].value or "") for name in CLINICAL]

    def _imageStamp(self) -> list[Any]:
        """Changes with all that a lesion's figures depend on but its outline, and survives saving the scene."""
        images = {role: [node.GetID() for node in self.parameters.nodes(role)] for role in self._images()}
        settings = [self.parameters.get(name) for name in options_of(COMMAND.settings)]
        return [self.exam.identity, images, settings, self.exam.anatomyStamp()]

    def _measureSteps(self, cautions: list[str]) -> Steps[list[str]]:
        """Returns those of the cautions that the result does not repeat."""
        self.exam.adoptChosenImages()
        self.exam.claimClinicalValues()
        images, clinical, hadGland = self._imageStamp(), self._clinicalStamp(), self.exam.get("gland")
        result = yield from self.measurements.measureSteps(self.inputs(), self.settings())
        self.parameters.set("measuredOn", images if hadGland else self._imageStamp())
        self.parameters.set("measuredWith", clinical)
        return [caution for caution in cautions if caution not in result.cautions]

    def _onMeasure(self) -> None:
        self.measureBar.run(lambda: self._measureSteps([]), lambda cautions: self.lesions.jump())

    def _restore(self) -> None:
        """No scene stores the maps on which a lesion is grown and measured, so they are computed when first needed."""
        self._restoredRun = run = self.parameters.get("run")

        def steps() -> Steps[None]:
            stamp = self._imageStamp()
            maps = yield from self.measurements.restoreSteps(self.inputs(), self.settings())
            if self.parameters.get("run") == run and self._imageStamp() == stamp == self.parameters.get("measuredOn"):
                self.measurements.keepMaps(maps)

        self.restoreBar.run(steps, lambda _: self.lesions.useClicks())

    def _onHang(self) -> None:
        self.hangBar.run(lambda: Hanging.hang(self.exam), lambda _: self.lesions.jump())

    def _save(self, bar: RunBar) -> None:
        """Both buttons run the command into a folder. Only its page needs the packages."""
        name = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), "Folder for this exam's files")
        if not name:
            return

        def steps() -> Steps[None]:
            work = self.exam.workStamp()
            with jobFolder() as folder:
                yield from self.measurements.runSteps(self.inputs(), self.settings(), folder, Path(name))
            if self.parameters.get("saved") is not None:  # a cohort's case keeps no such record
                self.parameters.set("saved", work)

        def done(_: None) -> None:
            bar.say(f"Saved in {name}, with lesions.csv, targets.csv and the masks.")
            if bar is self.pageBar:
                qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(Path(name, "report.html"))))

        bar.run(steps, done, needsPackages=bar is self.pageBar)

    def _exported(self) -> tuple[Node, dict[str, Node]]:
        masks = {role: self.exam.get(role) for role in ("zones", "gland")}
        roles = {mask.node: role for role, mask in masks.items() if mask} | {self.exam.segmentation: "segments"}
        if not self.exam.lesions():
            roles[self.measurements.outputs.get("candidates")] = "candidates"
        return self.exam.anatomy, {role: node for node, role in roles.items() if node}
