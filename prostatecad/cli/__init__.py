"""The command line. Slicer's headless entry and worker take the same words."""
