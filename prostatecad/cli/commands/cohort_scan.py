from typing import Any

from prostatecad.cohort.settings import ScanInputs, ScanSettings
from prostatecad.job import Command, Job
from prostatecad.tables import write_csv


def run(inputs: ScanInputs, settings: ScanSettings, job: Job) -> dict[str, Any]:
    from prostatecad.cohort.edits import SERIES_FILE
    from prostatecad.cohort.scan import scan

    listing, result = scan(inputs, settings, job.destination, job.progress)
    write_csv(job.folder / SERIES_FILE, listing)
    return result


COMMAND = Command(
    "cohort scan",
    "Sort a folder of exports by patient and role, join a clinical sheet, and write cohort.csv. A rescan keeps edits.",
    ScanInputs,
    ScanSettings,
    run,
)
