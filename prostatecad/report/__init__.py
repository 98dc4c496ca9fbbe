"""Figures and HTML reports. These need matplotlib, which Slicer does not bundle."""
