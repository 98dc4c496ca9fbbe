"""Inputs and settings that the cohort commands share."""

from dataclasses import dataclass
from pathlib import Path

from prostatecad.settings import Settings, option


@dataclass(frozen=True, kw_only=True)
class CohortInputs(Settings):
    cohort: Path = option(
        help="the cohort file, or the folder that holds cohort.csv", positional=True, metavar="COHORT"
    )


@dataclass(frozen=True, kw_only=True)
class BatchInputs(CohortInputs):
    """Where the cases run. It changes no result, so it is no setting and is not recorded."""

    workers: int | None = option(
        None, help="cases at a time, each in up to 2 GB; one per core, at most 4, if not given", limits=(1, 256)
    )
    scheduler: str | None = option(
        None, help="run the cases on this Dask cluster, which must see the same files", metavar="ADDRESS"
    )
    case_minutes: float = option(60.0, help="a case that takes longer is stopped and fails", limits=(0.001, 10_000))

    def check(self) -> None:
        if self.scheduler:
            self.refuse_changed("workers", because="with --scheduler, where the cluster decides")


@dataclass(frozen=True, kw_only=True)
class PredictInputs(BatchInputs):
    model: Path = option(help="the model.pcad that training wrote", metavar="FILE")
