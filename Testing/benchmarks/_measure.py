import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from threadpoolctl import threadpool_limits

PROSTATECAD = sys.executable, "-m", "prostatecad"


def cpu_seconds(work, repeats=3):
    """The best one-thread CPU time of `work()`, and its result."""
    best = float("inf")
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            result = work()
            best = min(best, time.process_time() - start)
    return best, result


def wall_seconds(work, repeats=3):
    """The best elapsed time of `work()`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process_cost(*command):
    """Elapsed seconds, CPU seconds and peak megabytes of a program and all the processes that it starts."""
    start, before, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            top = psutil.Process(process.pid)
            peak = max(peak, sum(one.memory_info().rss for one in (top, *top.children(recursive=True))))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
    assert process.returncode == 0, command
    return time.perf_counter() - start, sum(os.times()[2:4]) - before, peak / 1e6


def command_cost(*words, repeats=2):
    """Elapsed seconds and peak megabytes of `prostatecad WORDS -o FOLDER` in a fresh process."""
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            costs.append(process_cost(*PROSTATECAD, *words, "-o", folder)[::2])
    return min(costs)


@functools.cache
def _host():
    from host.driver import Host

    home = tempfile.TemporaryDirectory()
    return Host(Path(home.name)), home


@contextlib.contextmanager
def slicer_session():
    """The Slicer test host, with an empty scene. A process can have only one."""
    with tempfile.TemporaryDirectory() as folder, _host()[0].session(Path(folder)) as host:
        yield host
