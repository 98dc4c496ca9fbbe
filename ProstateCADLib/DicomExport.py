"""Exporting a panel's maps and segments as DICOM that refers to the original series."""

from pathlib import Path
from typing import Any

import numpy as np
import qt
import slicer

from prostatecad.cli.commands.export_dicom import COMMAND
from prostatecad.errors import InputError
from prostatecad.imaging.dicom_slices import FILE_LIST_SUFFIX, read_slices
from ProstateCADLib import Exchange
from ProstateCADLib.Child import jobFolder
from ProstateCADLib.Geometry import Node, sequenceOf
from ProstateCADLib.Outputs import Outputs
from ProstateCADLib.Panel import Panel, summary
from ProstateCADLib.Sources import dicomFiles
from ProstateCADLib.Tasks import Steps
from ProstateCADLib.Volumes import Frames


def addExportButton(panel: Panel, section: Any, outputs: Outputs) -> Any:
    """Add the button to a section with a QFormLayout, and return it."""

    def export() -> None:
        try:
            sourceFiles(outputs.space)
        except InputError as error:
            panel.runBar.say(str(error), error=True)
            return
        if panel.runBar.busy:
            return
        if folder := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), "Folder for the DICOM files"):
            panel.runBar.run(lambda: exportSteps(outputs, Path(folder)), lambda done: panel.runBar.say(summary(done)))

    button = qt.QPushButton("Export as DICOM...")
    button.toolTip = COMMAND.help
    section.layout().addRow(button)
    panel.connect(button, "clicked()", export)
    return button


def exportSteps(outputs: Outputs, destination: Path) -> Steps[dict[str, Any]]:
    """Maps become Parametric Maps and segmentations SEG, as they now are in the scene."""
    space, files = outputs.space, []
    sources = sourceFiles(space)
    with jobFolder() as folder:
        for role, node in outputs.nodes.items():
            isMap = node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetHideFromEditors()
            if isMap or (node.IsA("vtkMRMLSegmentationNode") and node.GetSegmentation().GetNumberOfSegments()):
                files.append((yield from Exchange.export(node, folder / role, space)))
        listing = folder / f"source{FILE_LIST_SUFFIX}"
        listing.write_text("\n".join(map(str, sources)), encoding="utf-8")
        inputs = {"results": files, "source": listing}
        return (yield from Exchange.runCommand(COMMAND, inputs, COMMAND.settings(), folder, output=destination))


def sourceFiles(space: Node) -> list[Path]:
    """The DICOM files of the image on which results were computed. It must still lie where they put it."""
    files = dicomFiles(sequenceOf(space)) if space else []
    if not files:
        raise InputError("DICOM export needs the original files. Load the images through the DICOM module, and Apply.")
    grid = next(iter(Frames(space, space))).grid
    index = grid.to_index([piece.position for piece in read_slices([files[0], files[-1]])])
    corners = np.array(grid.shape) - 1
    if not ((np.minimum(abs(index), abs(index - corners)) < 0.25).sum(axis=1) >= 2).all():
        raise InputError(
            f"{space.GetName()} has been moved or cropped since it was loaded, so the results may not fit its DICOM "
            "files. Load it again, and Apply."
        )
    return files
