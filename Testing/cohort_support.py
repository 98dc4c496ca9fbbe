"""Per-case work for tests of the batch runner. Child processes import it by name."""

import errno
import os
import signal
import time
from pathlib import Path

from prostatecad.errors import InputError


def obey(case, settings, job, log, pause_s=0.0):
    """Does what the case's T2 file says, and notes in `log` that it started."""
    order = case.path("t2").read_text()
    with Path(log).open("a") as file:
        print(case.patient, file=file)
    (job.folder / "first.txt").write_text(case.patient)
    time.sleep(60 if order == "hang" else pause_s)
    if order == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if order == "refuse":
        raise InputError(f"{case.path('t2')} is no good.")
    if order == "full":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "second.txt")
    if order == "import":
        import a_package_that_is_not_installed  # noqa: F401
    if order == "fault":
        raise ZeroDivisionError("oops")
    print("A library may print.")
    (job.folder / "second.txt").write_text(order)
    return {"length": len(order), "psa": case.values.get("psa")}
