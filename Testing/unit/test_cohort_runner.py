"""The batch runner: crashes, kills, reuse, unsafe IDs, full disks and Dask."""

import csv
import json
import os
import random
import resource
import subprocess
import sys
import threading
import time

import psutil
import pytest
from cohort_support import obey
from hypothesis import given
from hypothesis import strategies as st

from prostatecad.cli.main import main
from prostatecad.cohort.batch import executors
from prostatecad.cohort.batch.outcomes import batch_result, remarks, write_results
from prostatecad.cohort.batch.runner import Outcome, run_cases
from prostatecad.cohort.case import Case, folder_names
from prostatecad.cohort.edits import read_rows
from prostatecad.cohort.manifest import read_cohort
from prostatecad.cohort.settings import BatchInputs
from prostatecad.dce.settings import TimingSettings
from prostatecad.errors import InputError
from prostatecad.method import single_values
from prostatecad.phantom.cohort import write_cohort
from prostatecad.phantom.settings import SyntheticSettings
from prostatecad.results import Result
from prostatecad.tables.write import write_csv

ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


def make(folder, orders):
    (folder / "Jane Doe").mkdir(exist_ok=True)
    for number, order in enumerate(orders.values()):
        (folder / f"Jane Doe/{number}.nii").write_text(order)
    write_csv(
        folder / "cohort.csv", [{"patient": p, "t2": f"Jane Doe/{n}.nii", "psa": 4} for n, p in enumerate(orders)]
    )


def run(folder, output="out", settings=None, pause_s=0.0, columns=(), progress=lambda *_: None, **batch):
    """The outcomes, and who was started."""
    log = folder / "log"
    log.write_text("")
    outcomes = run_cases(
        obey,
        read_cohort(folder).cases,
        settings or TimingSettings(),
        folder / output,
        BatchInputs(cohort=folder, **batch),
        columns=columns,
        arguments={"log": str(log), "pause_s": pause_s},
        progress=progress,
    )
    write_results(folder / output, outcomes, single_values)
    return outcomes, sorted(log.read_text().splitlines())


def test_no_case_stops_the_rest(tmp_path):
    make(tmp_path, {order: order for order in ("a", "crash", "b", "refuse", "fault", "hang", "c")})
    steps = []
    outcomes, _ = run(tmp_path, workers=2, case_minutes=0.06, progress=lambda *step: steps.append(step))
    failed = batch_result(outcomes).failed
    assert list(failed) == ["crash", "refuse", "fault", "hang"]
    assert "crashed" in failed["crash"] and "ZeroDivisionError" in failed["fault"] and "stopped" in failed["hang"]
    assert failed["refuse"] == "3.nii is no good."
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a", "b", "c", "results.csv"]
    assert steps[-1] == (1.0, "7 of 7 cases, about 0 s left")


def test_a_result_is_reused_only_while_all_that_made_it_stands(tmp_path, monkeypatch):
    make(tmp_path, {"a": "one", "b": "two", "c": "six"})

    def started(**options):
        return run(tmp_path, workers=1, columns=["psa"], **options)[1]

    assert started() == ["a", "b", "c"]
    assert started() == []
    before = (tmp_path / "Jane Doe/0.nii").stat()
    (tmp_path / "Jane Doe/0.nii").write_text("ten")
    os.utime(tmp_path / "Jane Doe/0.nii", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "Jane Doe/1.json").write_text("{}")
    assert started() == ["a", "b"]
    (tmp_path / "out/b/second.txt").write_text("")
    (tmp_path / "out/c/my notes.txt").write_text("mine")
    (tmp_path / "cohort.csv").write_text((tmp_path / "cohort.csv").read_text().replace("2.nii,4", "2.nii,5"))
    assert started() == ["b", "c"]
    assert (tmp_path / "out/c/my notes.txt").exists()
    assert started(settings=TimingSettings(arrival_s=3)) == ["a", "b", "c"]
    monkeypatch.setattr("prostatecad.cohort.batch.task.__version__", "9")
    assert started(settings=TimingSettings(arrival_s=3)) == ["a", "b", "c"]


def test_odd_ids_stay_inside_the_output_and_apart(tmp_path):
    ids = ["../x", "..", "/abs", "a\\b", "p1", "P1", "results.csv", "CON", "=1+1", "P 7", "患者7"]
    make(tmp_path, dict.fromkeys(ids, "ok"))
    outcomes, _ = run(tmp_path, output="deep/out", workers=1)
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]
    assert [(one.folder / "first.txt").read_text() for one in outcomes] == ids
    assert {one.folder.parent for one in outcomes} == {tmp_path / "deep/out"}
    assert len({one.folder.name.casefold() for one in outcomes}) == len(ids)
    assert [one.folder.name for one in outcomes[-2:]] == ids[-2:]


@given(
    st.lists(st.tuples(st.text("aA_./\\ ß1:", min_size=1, max_size=4), st.sampled_from(["", "1", "a"])), unique=True)
)
def test_folder_names_are_safe_and_distinct(keys):
    names = folder_names(keys)
    assert len({name.upper() for name in names}) == len(keys)
    assert not any(set(name) & set("/\\:") or name != name.strip(". ") for name in names)


def test_a_full_disk_stops_the_run_and_keeps_what_was_finished(tmp_path):
    make(tmp_path, {"a": "ok", "b": "full", "c": "hang"})
    with pytest.raises(InputError, match=r"cannot be written \(second.txt: No space left"):
        run(tmp_path, workers=1)
    assert [path.parent.name for path in tmp_path.glob("out/*/result.json")] == ["a"]
    assert not [child for child in psutil.Process().children() if "prostatecad.cohort.batch.child" in child.cmdline()]


def test_a_missing_package_is_no_fault_of_the_case(tmp_path):
    make(tmp_path, {"a": "import"})
    with pytest.raises(ModuleNotFoundError, match="not_installed"):
        run(tmp_path)


def test_results_never_go_among_the_inputs(tmp_path):
    (tmp_path / "P1").mkdir()
    (tmp_path / "P1/t2.nii").write_text("ok")
    write_csv(tmp_path / "cohort.csv", [{"patient": "P1", "t2": "P1/t2.nii"}])
    with pytest.raises(InputError, match="among its inputs"):
        run(tmp_path, output=".")


@pytest.fixture(scope="module")
def dce(tmp_path_factory):
    """The words that run a small synthetic cohort, and the table of an undisturbed run."""
    folder = tmp_path_factory.mktemp("dce")
    cohort = write_cohort(folder, SyntheticSettings(patients=8, sequences=("dce",), frames=20))
    words = ["cohort", "run", str(cohort), "dce", "--no-figures", "--set", "components=0"]
    assert main([*words, "--workers", "1", "-o", str(folder / "out")]) == 0
    return words, folder / "out"


def test_relative_and_absolute_ktrans_never_share_a_column(tmp_path, cli):
    cohort = write_cohort(tmp_path / "study", SyntheticSettings(patients=2, sequences=("dce",), frames=20))
    sidecar = tmp_path / "study/SYN-002/dce.json"
    sidecar.write_text(json.dumps({"FrameTimesSeconds": list(range(0, 120, 6))}))
    folder, _ = cli("cohort", "run", cohort, "dce", "--no-figures", "--set", "components=0", "--workers", 1)
    absolute, relative = read_rows(folder / "results.csv")
    assert absolute["ktrans_median"] and not absolute["ktrans_median_relative"]
    assert relative["ktrans_median_relative"] and not relative["ktrans_median"] and not relative["ve_median"]
    assert absolute["kep_median"] and relative["kep_median"]


def test_a_killed_run_resumes_to_the_same_table(dce, tmp_path):
    words, reference = dce
    chance, finished = random.Random(1), {}
    for _ in range(2):
        process = subprocess.Popen([sys.executable, "-m", "prostatecad", *words, "--workers", "1", "-o", tmp_path])
        while len(list(tmp_path.glob("SYN*/result.json"))) <= len(finished):
            assert process.poll() is None
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.1))
        children = psutil.Process(process.pid).children()
        process.kill()
        process.wait()
        while any(child.is_running() and child.status() != "zombie" for child in children):
            time.sleep(0.01)
        assert all(path.stat().st_mtime_ns == when for path, when in finished.items())
        finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("SYN*/result.json")}
    assert main([*words, "--workers", "1", "-o", str(tmp_path)]) == 0
    assert json.loads((tmp_path / "result.json").read_text())["reused"] == len(finished) < 8
    assert (tmp_path / "results.csv").read_text() == (reference / "results.csv").read_text()
    assert not list(tmp_path.rglob(".partial*"))


@pytest.mark.parametrize("largest_file", [3_000, 50_000])
def test_files_that_the_system_cuts_short_never_pass_as_results(dce, tmp_path, largest_file):
    ended = subprocess.run(
        [sys.executable, "-B", "-m", "prostatecad", *dce[0], "--workers", "1", "-o", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file)),
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 2 and "cannot be written" in ended.stderr
    assert not list(tmp_path.rglob("result.json"))


def test_what_a_run_refuses(dce, tmp_path, refused, capsys):
    words, reference = dce
    assert "does not apply to dce" in refused(*words, "pixel-mm=2")
    assert "no value for tr" in refused(*words, "tr=fast")
    assert "no method" in refused(*words[:3], "magic")
    assert "does not apply with --scheduler" in refused(*words, "--workers", 2, "--scheduler", "x")
    (tmp_path / "file").touch()
    assert main([*words, "-o", str(tmp_path / "file/out")]) == 2
    assert main([*words[:3], "scr", "-o", str(reference)]) == 2
    assert "another method" in capsys.readouterr().err


def test_a_dask_cluster_gives_the_same_table_though_a_worker_is_killed(tmp_path, monkeypatch):
    make(tmp_path, {f"P{number}": "crash" if number == 7 else "x" * number for number in range(1, 9)})
    run(tmp_path, output="local", workers=1)

    def dask(*words):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "scheduler.json"]
        return subprocess.Popen(
            command, env=ENVIRONMENT | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}, stderr=subprocess.DEVNULL
        )

    processes = [dask("scheduler", "--port", "0"), *(dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2))]
    try:
        import distributed

        with distributed.Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address

        def kill_one_at_work():
            while not psutil.Process(processes[1].pid).children() or len((tmp_path / "log").read_text().split()) < 3:
                time.sleep(0.01)
            processes[1].kill()

        threading.Thread(target=kill_one_at_work, daemon=True).start()
        run(tmp_path, output="cluster", pause_s=0.3, scheduler=address)
        assert processes[1].poll() is not None
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert (tmp_path / "cluster/results.csv").read_text() == (tmp_path / "local/results.csv").read_text()
    assert [row["status"] for row in csv.DictReader((tmp_path / "local/results.csv").open())].count("done") == 7

    monkeypatch.setattr(executors, "_CONNECT_S", 0.2)
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        run(tmp_path, output="late", scheduler=address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="needs Dask"):
        run(tmp_path, output="late", scheduler=address)


def test_a_dask_worker_that_cannot_do_the_same_work_stops_the_run(tmp_path):
    task = {"folder": str(tmp_path / "unshared/P1")}
    assert "has ProstateCAD" in executors._run_on_worker(task, "", 1, "0.0").reason
    assert "cannot see" in executors._run_on_worker(task, "", 1, executors.__version__).reason


def test_an_assumption_names_its_exams_unless_it_holds_for_all(tmp_path):
    def done(number, *assumed):
        return Outcome(Case(f"P{number}"), "done", tmp_path, Result(assumed=list(assumed)))

    assert remarks([done(0, "Own.", "All."), done(1, "All.")]) == ["All.", "P0: Own."]
    many = remarks([done(0, "Moved 0 mm."), *(done(n, f"Moved {n} mm.", "Most.") for n in range(1, 40))])
    assert many[0] == "39 exams: Most." and len(many) == 31 and many[-1].startswith("11 more")
