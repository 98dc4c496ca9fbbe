"""The results of the Risk tab: the patient's risks, the features behind each score, and the report."""

from pathlib import Path
from typing import Any

import qt
import slicer

from prostatecad.risk.settings import OUTCOMES
from ProstateCADLib.Findings import plainLabel
from ProstateCADLib.Panel import Panel

STALE = "The lesions or inputs have changed since they were scored. Score them again."


def showTable(view: Any, node: Any) -> None:
    if view.mrmlTableNode() != node:
        view.setMRMLTableNode(node)
    view.visible = node is not None
    view.resizeColumnsToContents()


class Results:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._outputs = panel, panel.logic.outputs("Risk")
        self._shown: Any = None
        self.widget = panel.addSection("Risk")
        self.risks, self.notes, self.features = plainLabel(), plainLabel(), slicer.qMRMLTableView()
        self.risks.styleSheet = "font-weight: bold"
        self.features.toolTip = (
            "In brackets: the score, minus what it would be with that feature at its training median."
        )
        self.features.setFixedHeight(190)
        self.reportButton = qt.QPushButton("Save and open the patient report...")
        for widget in (self.risks, self.features, self.notes, self.reportButton):
            self.widget.layout().addRow(widget)
        panel.connect(self.reportButton, "clicked()", self._onReport)

    def update(self, result: dict[str, Any] | None, current: bool) -> None:
        self.widget.visible = result is not None
        if result is None:
            return
        if (result != self._shown or not self._outputs.get("features")) and current:
            self._shown = result
            rows = result["lesions"]
            columns = {"Feature": list(rows[0]["features"])} | {row["lesion"] + " ": _cells(row) for row in rows}
            self._outputs.table("features", "Features behind the scores", columns)
        lines = [
            f"{title}: {result[f'{name}_risk']}{_bracketed(result[f'{name}_score'])}"
            for name, title in OUTCOMES.items()
        ]
        clh = "not assessable" if result["clh"] is None else f"{result['clh']:.2f}"
        self.risks.text = "\n".join([*lines, f"Volume-weighted lesion score (CLH): {clh}"]) if current else STALE
        self.notes.text = "\n".join([*result["about"], *result["assumed"], *result["cautions"]]) * current
        showTable(self.features, self._outputs.get("features") if current else None)
        self.reportButton.enabled = current and self._outputs.get("report") is not None

    def _onReport(self) -> None:
        if name := qt.QFileDialog.getSaveFileName(self.widget, "Patient report", "risk-report.html", "HTML (*.html)"):
            try:
                self._panel.logic.saveReport(Path(name))
            except OSError as error:
                self._panel.runBar.say(f"The report cannot be saved there: {error.strerror}.", error=True)
            else:
                qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(name))


def _bracketed(score: float | None) -> str:
    return "" if score is None else f" (score {score:.2f})"


def _cells(row: dict[str, Any]) -> list[str]:
    return [
        "missing" if value is None else f"{value:.4g} ({row['effects'][name]:+.2f})"
        for name, value in row["features"].items()
    ]
