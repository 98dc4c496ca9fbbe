"""Each command through each interface, on synthetic input of two sizes."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks import _inputs, _tabs
from benchmarks._measure import PROSTATECAD, process_cost, slicer_session, wall_seconds
from prostatecad.cli.parser import parse
from prostatecad.job import execute

COLUMNS = "Command", "Input", "Python", "Command line", "Memory", "Slicer's logic", "Panel", "Longest block"


@dataclass(frozen=True)
class Row:
    title: str
    words: str  # {name} is that input, or what an earlier row keeps
    tab: Callable | None = None
    keeps: str = ""  # the name under which later rows find its result folder


def _run(method, module, cohort="mri"):
    tab = _tabs.cohort_step(module, f"{method} run", cohort)
    return Row(f"`cohort run` {method}", f"cohort run {{{cohort}}} {method}", tab, keeps=f"{method}_run")


def _train(method, module, cohort, options="", **rows):
    tab = _tabs.cohort_step(module, f"{method} train", cohort, **rows)
    return Row(f"`{method} train`", f"{method} train {{{cohort}}} {options}", tab, keeps=method)


def _predict(method, module, title):
    words = f"{method} predict --exam {{files}} --model {{{method}_model}}"
    return Row(f"`{method} predict`", words, _tabs.prediction(module, title, method))


STUDY_ROWS = (
    Row("`cohort synthesize`", "cohort synthesize --patients {patients}"),
    Row("`cohort scan`", "cohort scan {exports}", _tabs.cohort_scan, keeps="scanned"),
    Row("`cohort check`", "cohort check {scanned}"),
    Row(
        "`cohort run` segment",
        "cohort run {scanned} segment",
        _tabs.cohort_step("ProstateSCR", "segment run", "scanned"),
    ),
    _run("exam", "ProstateSCR"),
    _run("scr", "ProstateSCR"),
    _run("dce", "ProstateDCE", "study"),
    _run("radiomics", "ProstateRisk"),
    Row("`radiomics icc`", "radiomics icc {radiomics_run} {retest} --between exams"),
    _train("scr", "ProstateSCR", "mri"),
    _train("dce", "ProstateDCE", "study", "--no-compare --folds 4 --repeats 1", other_sets=False, folds=4, repeats=1),
    _train("risk", "ProstateRisk", "study", "--folds 100", folds=100),
    _train("grade", "ProstateRisk", "mri", "--no-compare --no-sham", other_sets=False, sham=False),
    Row(
        "`evaluate` risk",
        "evaluate {elsewhere} --model {risk_model}",
        _tabs.cohort_step("ProstateRisk", "risk evaluate", "elsewhere", model="{risk_model}"),
    ),
)
TABLE_ROWS = (
    Row("`nomogram`", "nomogram {table} --outcome y --predictors a b c", keeps="nomogram"),
    Row("`nomogram --time`", "nomogram {table} --outcome bcr --time months --predictors a b c"),
    Row("`nomogram predict`", "nomogram predict {other_table} --model {nomogram_model}"),
    Row("`evaluate` nomogram", "evaluate {other_table} --model {nomogram_model}"),
)
EXAM_ROWS = (
    Row("`exam`", "exam {export}", _tabs.exam),
    Row("`segment`", "segment {t2}", _tabs.segment),
    Row("`dce maps`", "dce maps {dce} --gland {gland}", _tabs.dce_maps),
    Row("`dce slides`", "dce slides {slides} --t2 {t2} --gland {gland} --dce {dce}", _tabs.dce_slides),
    Row("`scr analyze`", "scr analyze --t2 {t2} --adc {adc} --dwi {hbv} --gland {gland}", _tabs.scr_analyze),
    Row("`pet suv`", "pet suv {pet_dicom}"),
    Row("`pet register`", "pet register {pet} --mri {t2} --gland {gland}", _tabs.pet_register),
    Row("`radiomics region`", "radiomics region {t2} {gland} --kind t2", _tabs.radiomics_region),
    Row("`radiomics maps`", "radiomics maps {t2} {gland} --kind t2", _tabs.radiomics_map),
    Row("`export dicom`", "export dicom {gland} {lesion} --source {export}/t2", _tabs.export_dicom),
    _predict("scr", "ProstateSCR", "Model"),
    _predict("dce", "ProstateDCE", "Classifier"),
    _predict("risk", "ProstateRisk", "PET/MRI risk"),
    _predict("grade", "ProstateRisk", "Detect and grade"),
)


def seconds(value):
    return f"{value:.1f}"


def in_python(words, *, warm_up):
    """The job with its pictures, in a process that has its libraries loaded if `warm_up` is set."""

    def work():
        with tempfile.TemporaryDirectory() as folder:
            request = parse([*words, "-o", folder])
            execute(request.command, request.inputs, request.settings, request.output)

    return seconds(wall_seconds(work, 2 if warm_up else 1))


def in_logic(fill, paths):
    with slicer_session() as host:
        from ProstateCADLib.worker import Tasks

        host.installPackages()
        tab = fill(host, paths)
        host.settle()
        return seconds(wall_seconds(lambda: Tasks.finish(tab.steps()), 1))


def in_panel(fill, paths):
    """From the click to the results, and the longest CPU time for which the event loop waited."""
    with slicer_session() as host:
        host.installPackages()
        tab = fill(host, paths)
        host.settle()
        start, busy = time.perf_counter(), time.thread_time()
        tab.start()
        assert tab.bar.busy, tab.bar.message.text
        blocked = max(time.thread_time() - busy, host.waitUntil(lambda: not tab.bar.busy, 1200))
        assert not tab.bar._isError or fill is _tabs.exam, tab.bar.message.text  # that tab's cautions are red too
        return seconds(time.perf_counter() - start), f"{1000 * blocked:.0f} ms"


def timed(row, size, paths, output, *, warm_up):
    """One row of the table. What the command line writes into `output` is added to `paths`."""
    words = [word.format(**paths) for word in row.words.split()]
    elapsed, _, megabytes = process_cost(*PROSTATECAD, *words, "-o", output)
    if row.keeps:
        paths |= {row.keeps: output, f"{row.keeps}_model": output / "model.pcad"}
    has_logic = row in EXAM_ROWS and row.tab  # the Cohort tab hands its commands straight to the worker
    in_slicer = in_logic(row.tab, paths) if has_logic else "", *(in_panel(row.tab, paths) if row.tab else ("", ""))
    return row.title, size, in_python(words, warm_up=warm_up), seconds(elapsed), f"{megabytes:,.0f} MB", *in_slicer


def _both_sizes(rows, inputs, folder, *, warm_up=True):
    """`inputs` has the paths of the usual size, and then those of the large one."""
    for row in rows:
        for number, (size, paths) in enumerate(inputs.items()):
            output = Path(tempfile.mkdtemp(dir=folder))
            yield timed(row, size, paths, output, warm_up=warm_up and number == 0)


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        studies = {f"{count} patients": _inputs.write_study(folder / f"study{count}", count) for count in (12, 48)}
        yield from _both_sizes(STUDY_ROWS, studies, folder, warm_up=False)  # cases start processes of their own
        tables = {f"{count:,} rows": _inputs.write_tables(folder / f"rows{count}", count) for count in (1500, 15_000)}
        yield from _both_sizes(TABLE_ROWS, tables, folder)
        models = {name: path for name, path in studies["48 patients"].items() if name.endswith("_model")}
        exams = {size: _inputs.write_exam(folder / size, times) | models for size, times in (("usual", 1), ("10x", 10))}
        yield from _both_sizes(EXAM_ROWS, exams, folder)
