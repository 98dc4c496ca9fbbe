import os
import subprocess
import sys
import tempfile
import time

from threadpoolctl import threadpool_limits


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


# A forked child starts with its parent's peak memory, so a small process stands between the two.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command_cost(*words, repeats=2):
    """Elapsed seconds and peak megabytes of `prostatecad WORDS -o FOLDER` in a fresh process."""
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "prostatecad", *map(os.fspath, words), "-o", folder]
            start = time.perf_counter()
            peak = int(subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command]))
            costs.append((time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)))
    return min(costs)
