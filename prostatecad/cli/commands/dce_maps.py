from typing import Any

from prostatecad.dce.settings import DceInputs, DceSettings
from prostatecad.job import Command, Job
from prostatecad.progress import span


def run(inputs: DceInputs, settings: DceSettings, job: Job) -> dict[str, Any]:
    from prostatecad.cli.dce_inputs import read_exam
    from prostatecad.dce.analysis import dce_maps
    from prostatecad.dce.output import result_of, write_maps
    from prostatecad.dce.summary import summarise

    job.progress(0.0, "Reading the exam")
    exam = read_exam(inputs, settings)
    maps = dce_maps(exam, settings, span(job.progress, 0.3, 0.7))
    segments = summarise(exam, maps)
    write_maps(maps, segments, job.folder, span(job.progress, 0.7, 0.85))
    if job.figures:
        from prostatecad.report.dce_overview import draw_overview

        job.progress(0.85, "Drawing the overview")
        draw_overview(maps, segments, job.folder / "overview.png")
    return result_of(maps, segments)


COMMAND = Command("dce maps", "Model-free and pharmacokinetic maps from a DCE series.", DceInputs, DceSettings, run)
