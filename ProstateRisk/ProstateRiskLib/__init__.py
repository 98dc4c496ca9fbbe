"""The parts of the ProstateRisk module."""
