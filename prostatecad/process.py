"""Setting up a process that exists only to run one command."""

import atexit
import gc
import os


def dedicate_process() -> None:
    """Call this before numpy is imported, and never in a user's own Python."""
    # Our matrices are small: further threads only spin, and take a core from the cases.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A last search for garbage among the libraries' objects would take half a second.
    atexit.register(gc.freeze)
