"""DCE maps from nodes, with no widget."""

from pathlib import Path
from typing import Any

from prostatecad.cli.commands.dce_maps import COMMAND
from prostatecad.dce.settings import DceSettings
from ProstateCADLib import Exchange, Tasks
from ProstateCADLib.Child import jobFolder
from ProstateCADLib.Geometry import Node
from ProstateCADLib.Module import ModuleLogic
from ProstateDCELib.Curves import Curves
from ProstateDCELib.Maps import Maps


class ProstateDCELogic(ModuleLogic):
    def __init__(self) -> None:
        super().__init__()
        self.maps = Maps(self.outputs("Maps"))
        self.curves = Curves(self.maps)

    def computeMaps(self, series: Node, settings: DceSettings | None = None, **inputs: Any) -> dict[str, Any]:
        """Wait for the maps, put them in the scene, and return result.json.

        `series` is a sequence, its proxy or a MultiVolume. The keywords are those of `DceInputs`, with nodes or
        `Mask`s in place of files. Raises InputError for what the command line would refuse.
        """
        return Tasks.finish(self.mapSteps({"series": series, **inputs}, settings or DceSettings()))

    def mapSteps(
        self, inputs: Exchange.Inputs, settings: DceSettings, output: Path | None = None
    ) -> Tasks.Steps[dict[str, Any]]:
        series = inputs["series"]
        with jobFolder() as folder:
            result = yield from Exchange.runCommand(COMMAND, inputs, settings, folder, series, output)
            yield from self.maps.load(output or folder / "out", result, series)
        self.curves.plotSegment(0)
        return result
