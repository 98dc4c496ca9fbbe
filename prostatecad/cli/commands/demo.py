from pathlib import Path
from typing import Any

from prostatecad.job import Command, Job, execute
from prostatecad.settings import Settings


def run(inputs: Settings, settings: Settings, job: Job) -> dict[str, Any]:
    from prostatecad.cli.commands import dce_maps
    from prostatecad.dce.settings import DceInputs, DceSettings
    from prostatecad.imaging.files import write_volume
    from prostatecad.phantom.dce import dce_phantom
    from prostatecad.report.page import Report

    phantom = dce_phantom()
    exam = DceInputs(series=job.folder / "dce.nii.gz", gland=job.folder / "gland.nii.gz")
    write_volume(phantom.series, job.folder / "dce.nii.gz")
    write_volume(phantom.masks["gland"], job.folder / "gland.nii.gz")
    maps = execute(dce_maps.COMMAND, exam, DceSettings(), job.folder / "maps", progress=job.progress)
    report = Report("ProstateCAD demo", job.folder, synthetic=True)
    report.text(*maps["summary"])
    report.image(job.folder / "maps" / "overview.png", "DCE maps of a synthetic exam.")
    report.write(settings, methods="The extended Tofts model was fitted to a synthetic exam.", assumed=maps["assumed"])
    return {"summary": [*maps["summary"], f"Open {job.destination / 'report.html'}"]}


COMMAND = Command("demo", "Analyse a synthetic exam.", Settings, Settings, run, default_output=Path("demo-output"))
