"""The logic and panels of the ProstateDCE module."""
