"""The module's self-test: Reload and Test in Slicer's developer mode, or the Self Tests module."""

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from ProstateCADLib.Segments import Mask
from ProstateCADLib.Tables import readTable
from ProstateDCELib.Logic import ProstateDCELogic
from ProstateDCELib.Sample import loadSample


class ProstateDCETest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_the_synthetic_lesion_is_recovered()

    def test_the_synthetic_lesion_is_recovered(self) -> None:
        from prostatecad.phantom.dce import TISSUES

        series, segmentation = loadSample()
        gland = Mask(segmentation, segmentation.GetSegmentation().GetSegmentIdBySegmentName("gland"))
        logic = ProstateDCELogic()
        result = logic.computeMaps(series, gland=gland, segments=[segmentation])

        self.assertEqual(result["units"]["ktrans"], "1/min")
        table = readTable(logic.maps.outputs.get("segments"))
        measured = table["ktrans_median"][table["segment"].index("lesion")]
        self.assertAlmostEqual(measured / TISSUES["lesion"].ktrans_per_min, 1, delta=0.05)
        ktrans = slicer.util.arrayFromVolume(logic.maps.outputs.get("ktrans"))
        self.assertEqual(np.isfinite(ktrans).sum(), result["fitted_voxels"])
        self.delayDisplay(f"Passed: the lesion's Ktrans is {measured:.3f}/min.")
