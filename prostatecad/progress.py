"""Progress as a plain callback, which the terminal, Slicer's worker and the batch runner each supply."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share done, from 0 to 1, and the name of the step under way."""


def silent(fraction: float, step: str) -> None:
    """Report to nobody."""


def span(progress: Progress, start: float, stop: float) -> Progress:
    """The callback for a sub-task that fills `start` to `stop` of its parent's bar."""
    return lambda fraction, step: progress(start + fraction * (stop - start), step)
