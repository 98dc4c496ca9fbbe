"""For the topic `interfaces`: each command's tab in the Slicer test host, filled in as a user would.

Each function takes the host and the inputs' paths, and returns a `Tab` that is ready to run.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock


@dataclass(frozen=True)
class Tab:
    bar: Any  # the RunBar that shows the job
    start: Callable[[], None]  # what the user does
    steps: Callable[[], Any]  # the same job, for the logic to run without its button


def _apply(panel):
    return Tab(panel.runBar, panel.runBar.applyButton.click, panel.job)


def exam(host, paths, module="ProstateSCR", folder="export"):
    panel = host.open(module).panels["Exam"]
    panel.form["folder"].set(paths[folder])
    return _apply(panel)


def _beside_exam(host, paths, module, title, folder="files"):
    """A tab that has taken the images and masks of the open exam."""
    opening = exam(host, paths, module, folder)
    host.press(opening.bar)
    return host.open(module).panels[title]


def segment(host, paths):
    import prostatecad
    from ProstateCADLib.mrml.Volumes import addVolume

    addVolume(prostatecad.read_volume(paths["t2"]), "t2")
    row = host.open("ProstateSCR").panels["Analyze"].gland
    return Tab(row.bar, row.bar.applyButton.click, row._steps)


def dce_maps(host, paths):
    panel = _beside_exam(host, paths, "ProstateDCE", "Maps")
    host.waitUntil(lambda: panel.form["arrival_s"].widget.placeholderText != "automatic")
    return _apply(panel)


def dce_slides(host, paths):
    panel = _beside_exam(host, paths, "ProstateDCE", "Slides")
    panel.form["slides"].set(paths["slides"])
    return _apply(panel)


def scr_analyze(host, paths):
    panel = _beside_exam(host, paths, "ProstateSCR", "Analyze")
    panel.form["dce"].set(None)
    return _apply(panel)


def pet_register(host, paths):
    from ProstateRiskLib.Registration import registerSteps

    panel = _beside_exam(host, paths, "ProstateRisk", "PET/MRI risk")
    rows, form = panel.images, panel.form
    host.waitUntil(lambda: rows.suv is not None and not rows.bar.busy)
    return Tab(
        rows.bar,
        panel.buttons["Register PET to MRI"].click,
        lambda: registerSteps(form["pet"].value, rows.suv, rows.mri, form["gland"].value),
    )


def radiomics_region(host, paths):
    from ProstateCADLib.mrml.Segments import Mask

    panel = _beside_exam(host, paths, "ProstateRisk", "Radiomics")
    gland = panel.module.exam.get("gland")
    panel.form["mask"].set(Mask(gland.node, gland.segmentID))
    return _apply(panel)


def radiomics_map(host, paths):
    host.press(radiomics_region(host, paths).bar)
    panel = host.open("ProstateRisk").panels["Radiomics"]
    return Tab(
        panel.mapBar,
        panel.mapBar.applyButton.click,
        lambda: panel.radiomics.mapSteps(panel.inputs(), panel._mapSettings()),
    )


def export_dicom(host, paths):
    from PyQt5.QtWidgets import QFileDialog

    from ProstateCADLib.panels.DicomExport import exportSteps

    panel = _beside_exam(host, paths, "ProstateSCR", "Exam", "export")
    folder = host.packages.with_name("dicom")

    def start():
        with mock.patch.object(QFileDialog, "getExistingDirectory", lambda *_: str(folder)):
            panel.exportBar.applyButton.click()

    return Tab(panel.exportBar, start, lambda: exportSteps(*panel._exported(), folder))


def prediction(module, title, method):
    def fill(host, paths):
        from ProstateCADLib.mrml.Segments import Mask

        panel = _beside_exam(host, paths, module, title)
        host.chooseModel(panel, paths[f"{method}_model"])
        if method == "scr":
            analyze, opened = panel.module.panels["Analyze"], panel.module.exam
            analyze.form["source"].set("segment")
            analyze.form["signature"].set(Mask(opened.segmentation, next(iter(opened.lesions()))))
        host.waitUntil(lambda: not any(bar.busy for bar in panel.sideBars))
        return _apply(panel)

    return fill


def cohort_scan(host, paths):
    panel = host.open("ProstateSCR").panels["Cohort"]
    panel.form["cohort"].set(host.packages.with_name("study"))
    panel.form["folder"].set(paths["exports"])
    return _apply(panel)


def cohort_step(module, title, cohort, **rows):
    """A row that is given as "{name}" takes that path."""

    def fill(host, paths):
        panel = host.open(module).panels["Cohort"]
        panel.form["cohort"].set(paths[cohort])
        host.settle()
        step = panel.steps[title]
        step.output = lambda: host.packages.with_name("results")  # the cohort's own would be reused by the next run
        for name, value in rows.items():
            step.form[name].set(value.format(**paths) if isinstance(value, str) else value)
        return _apply(step)

    return fill
