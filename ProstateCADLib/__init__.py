"""What the Slicer modules share: MRML adapters, the worker, the panels and the headless entry."""
