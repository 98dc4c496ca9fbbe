"""A slice view as a picture, drawn by Slicer's own pipeline and displayable managers."""

import contextlib
import ctypes.util
import sys
import unittest

import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

_MANAGERS = ("vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLColorLegendDisplayableManager")


@contextlib.contextmanager
def sliceView(name="Red"):
    """Yields a function that draws the view, and returns RGB rows from the top."""
    if sys.platform == "linux" and not ctypes.util.find_library("OSMesa"):  # VTK would crash
        raise unittest.SkipTest("Drawing without a display needs libosmesa6.")
    application = slicer.app.applicationLogic()
    logic = application.GetSliceLogicByLayoutName(name)
    renderer, window, interactor = vtk.vtkRenderer(), vtk.vtkRenderWindow(), vtk.vtkGenericRenderWindowInteractor()
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.SetSize(logic.GetSliceNode().GetDimensions()[:2])
    window.AddRenderer(renderer)
    interactor.SetRenderWindow(window)
    mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    actor.SetMapper(mapper)
    renderer.AddViewProp(actor)  # before the managers, or it would cover what they draw
    group = slicer.vtkMRMLDisplayableManagerGroup()
    group.SetRenderer(renderer)
    for className in _MANAGERS:
        manager = getattr(slicer, className)()
        manager.SetMRMLApplicationLogic(application)
        group.AddDisplayableManager(manager)
    group.SetMRMLDisplayableNode(logic.GetSliceNode())
    for legend in slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"):  # its manager sees only new ones
        slicer.mrmlScene.InvokeEvent(slicer.mrmlScene.NodeAddedEvent, legend)

    def draw():
        mapper.SetInputConnection(logic.GetImageDataConnection())
        window.Render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(window)
        grab.ReadFrontBufferOff()
        grab.Update()
        pixels = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())
        return pixels.reshape(*window.GetSize()[::-1], 3)[::-1].copy()

    try:
        yield draw
    finally:
        group.SetMRMLDisplayableNode(None)
        window.Finalize()
