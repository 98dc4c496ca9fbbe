"""Volumes, their readers and writers, resampling and registration."""
