"""A test host for Slicer modules: real MRML from slicer-core, and real Qt 5 under PythonQt's rules.

It supplies only what slicer-core lacks. Product code never knows that it is here. `Host` in `driver` is the way in.
"""
