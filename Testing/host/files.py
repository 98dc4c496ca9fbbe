"""`app.coreIOManager()`: what `slicer.util.loadVolume` and its kin call. Slicer's own logics do the reading."""

from pathlib import Path

import slicer


class IOManager:
    def loadNodes(self, fileType, properties, loaded, messages):
        path = properties["fileName"]
        name = properties.get("name") or Path(path).name.partition(".")[0]
        scene, modules = slicer.mrmlScene, slicer.modules
        if fileType == "SceneFile":
            return scene.ReadFromMRB(path, bool(properties.get("clear")), messages)
        if fileType == "VolumeFile":
            node = modules.volumes.logic().AddArchetypeVolume(path, name, 4 + bool(properties.get("labelmap")))
        elif fileType == "SegmentationFile":
            node = modules.segmentations.logic().LoadSegmentationFromFile(path, True, name)
        elif fileType == "SequenceFile":
            if node := modules.sequences.logic().AddSequence(path, messages):
                scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode").SetAndObserveMasterSequenceNodeID(node.GetID())
        else:
            raise NotImplementedError(f"Add {fileType} to host/files.py.")
        if node:
            loaded.AddItem(node)
        return node is not None

    def fileWriterFileType(self, node, extension=""):
        return "NodeFile"

    def saveNodes(self, fileType, properties, messages):
        if fileType == "SceneFile":
            return slicer.mrmlScene.WriteToMRB(properties["fileName"], None, messages)
        node = slicer.mrmlScene.GetNodeByID(properties["nodeID"])
        node.AddDefaultStorageNode()
        node.GetStorageNode().SetFileName(str(properties["fileName"]))
        return bool(node.GetStorageNode().WriteData(node))
