"""The logic and panels of the ProstateSCR module."""
