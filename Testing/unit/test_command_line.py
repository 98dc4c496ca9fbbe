"""Settings, output folders and the promises that every command shares."""

import csv
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prostatecad import InputError
from prostatecad.cli.commands import all_commands
from prostatecad.cli.main import main
from prostatecad.cli.parser import parse
from prostatecad.dce.method import MAPS as COMMAND
from prostatecad.dce.settings import DceInputs, DceSettings
from prostatecad.job import Command, execute
from prostatecad.results import Result
from prostatecad.settings import Settings, option
from prostatecad.tables.write import cell_text, write_csv


@dataclass(frozen=True, kw_only=True)
class Source(Settings):
    path: Path | None = option(None, help="an input")


def write(output, files, *, name="write", source=None, then=None):
    def run(inputs, settings, job):
        for file, text in files.items():
            (job.folder / file).parent.mkdir(exist_ok=True)
            (job.folder / file).write_text(text)
        if then:
            raise then
        return Result()

    execute(Command(name, "", Source, Settings, run), Source(path=source), Settings(), output)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_text() for path in folder.rglob("*")}


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    write(tmp_path, {"a": "1", "old/b": "1"})
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, {"a": "2"})
    found = contents(tmp_path)
    assert set(found) == {"a", "notes", "result.json", ".prostatecad.json"}
    assert (found["a"], found["notes"]) == ("2", "mine")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"then": InputError("bad input")}, "bad input"),
        ({"then": OSError(28, "No space left on device")}, "No space left"),
        ({"files": {"notes": "theirs"}}, "already holds notes"),
        ({"name": "other"}, "holds the result of `write`"),
        ({"source": "a"}, "would replace the input a"),
        ({"source": "a::Prostate"}, "would replace the input a"),
    ],
)
def test_a_refused_run_leaves_the_earlier_result_untouched(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"a": "1"})
    (tmp_path / "notes").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=cause):
        write(tmp_path, **{"files": {"a": "2"}, **options})
    assert contents(tmp_path) == before


def test_a_file_locked_by_another_program_rolls_the_result_back(tmp_path, monkeypatch):
    write(tmp_path, {"a": "1", "b": "1"})
    before, replace = contents(tmp_path), Path.replace

    def locked(path, target):
        if path == tmp_path / "b":
            raise PermissionError(13, "In use", str(path))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="In use"):
        write(tmp_path, {"a": "2", "b": "2"})
    assert contents(tmp_path) == before


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "new" / "out", {"a": "1"}, then=KeyboardInterrupt())
    assert not contents(tmp_path)


def test_the_output_must_be_a_folder_with_a_sound_ledger(tmp_path):
    (tmp_path / ".prostatecad.json").write_text("{")
    with pytest.raises(InputError, match="is damaged"):
        write(tmp_path, {})
    with pytest.raises(InputError, match="is a file"):
        write(tmp_path / ".prostatecad.json", {})


@given(
    st.builds(
        DceSettings,
        injection_s=st.none() | st.floats(-120, 100).map(lambda value: round(value, 9)),
        frame_times_s=st.lists(st.integers(-5, 5), max_size=3).map(tuple),
        motion_correction=st.booleans(),
        model=st.sampled_from(["tofts", "extended-tofts"]),
    )
)
def test_a_copied_command_gives_back_its_settings(settings):
    inputs = DceInputs(series=Path("my exam"), segments=(Path("a"), Path("b c")), gland=Path("-g.nrrd"))
    request = parse(COMMAND.words(inputs, settings, Path("out")))
    assert (request.inputs, request.settings, request.output) == (inputs, settings, Path("out"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--haematocrit", "42"], "from 0.1 to 0.7"),
        (["--tr", "nan"], "must be a number"),
        (["--model", "brix"], "invalid choice"),
        (["--signal", "relative", "--t10", "1400"], "--t10 does not apply"),
        (["--frame-times", "0", "5", "--frame-interval", "5"], "--frame-interval does not apply"),
        (["--typo"], "Unrecognized"),
    ],
)
def test_bad_settings_are_refused_in_one_line(refused, words, cause):
    assert cause in refused("dce", "maps", "series", *words)


def test_python_callers_get_the_same_checks():
    with pytest.raises(InputError, match="whole number"):
        DceSettings(components=2.5)
    with pytest.raises(InputError, match="Choose from"):
        DceSettings(model="brix")


def test_help_for_every_command_loads_no_numerical_library():
    script = f"""
import contextlib, sys
from prostatecad.cli.main import main
for name in {["", *(command.name for command in all_commands())]}:
    with contextlib.suppress(SystemExit):
        main([*name.split(), "--help"])
sys.exit("numpy" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("usage:") == len(all_commands()) + 1


def test_text_in_tables_is_never_a_formula(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "'=quoted", "-x", "it's", "前立腺, 1"]
    write_csv(tmp_path / "t.csv", [{"=name": text, "value": -1.5, "gap": float("nan")} for text in texts])
    header, *rows = csv.reader((tmp_path / "t.csv").read_text(encoding="utf-8-sig").splitlines())
    assert not any(row[0].startswith(("=", "@", "-")) for row in (header, *rows))
    assert [(cell_text(row[0]), *row[1:]) for row in rows] == [(text, "-1.5", "") for text in texts]


def test_a_closed_pipe_and_a_narrow_encoding_do_not_fail_a_finished_run(tmp_path, monkeypatch):
    (tmp_path / "cohort.csv").write_text("patient,t2\nP1,t2.nii\n")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", encoding="cp1252") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert main(["cohort", "check", str(tmp_path), "-o", str(tmp_path / "前立腺")]) == 0


def test_a_command_leaves_no_thread_to_spin(tmp_path):
    script = (
        "from prostatecad.cli.main import main; main(); import threadpoolctl;"
        "print(max(pool['num_threads'] for pool in threadpoolctl.threadpool_info()))"
    )
    words = ["cohort", "synthesize", "--patients", "1", "--sequences", "t2", "-o", tmp_path / "out"]
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    printed = subprocess.check_output([sys.executable, "-c", script, *words], env=environment, text=True)
    assert printed.splitlines()[-1] == "1"
