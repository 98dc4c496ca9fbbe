"""The inputs and settings of `prostatecad nomogram` and `prostatecad nomogram predict`."""

from dataclasses import dataclass
from pathlib import Path

from prostatecad.clinical.grades import EndpointName
from prostatecad.clinical.time_units import TimeUnit
from prostatecad.errors import InputError
from prostatecad.learning.settings import LogisticSettings
from prostatecad.settings import Settings, option, option_of


@dataclass(frozen=True, kw_only=True)
class NomogramInputs(Settings):
    table: Path = option(positional=True, metavar="TABLE", help="CSV or XLSX sheet; FILE::NAME picks a worksheet")
    mark: tuple[str, ...] = option(
        (),
        metavar="WHO",
        help="a patient to mark on the nomogram: an ID from the sheet, or COL=VALUE for each predictor",
    )
    robust: Path | None = option(
        None, metavar="TABLE", help="keep only robust features, by this table with the columns feature and icc"
    )
    workers: int = option(1, limits=(1, 256), help="cores for validation; the results do not depend on it")


@dataclass(frozen=True, kw_only=True)
class NomogramSettings(LogisticSettings):
    outcome: str = option(metavar="COL", help="column with yes or no, grades, or categories")
    predictors: tuple[str, ...] = option(
        (),
        metavar="COL",
        help="columns to predict from; damico or eau derives that risk group, and a pattern counts as --features",
    )
    features: tuple[str, ...] = option(
        (),
        metavar="COL",
        help="columns or patterns, such as 'adc_*', from which to select a radiomic score; the word radiomics "
        "stands for every column that is named as a radiomic feature, and is the default without --predictors",
    )
    time: tuple[str, ...] = option(
        (),
        metavar="COL",
        help="fit a Cox model, with the time to the event or last contact: a column of times; or dates of the start "
        "and the end; or dates of the start, the event and the last contact",
    )
    time_unit: TimeUnit | None = option(None, help="the unit of --time (default: as the sheet says; for dates, months)")
    horizon: str | None = option(
        None, metavar="TIME", help="when to give the risk, in the unit of --time or as in 5y (default: by follow-up)"
    )
    ignore_follow_up: bool = option(False, help="model a recurrence as yes or no, however briefly men were followed")
    patient_column: str | None = option(None, metavar="COL", help="column of patient IDs (default: found by its name)")
    endpoint: EndpointName | None = option(
        None, help="what counts as positive if the outcome is a grade (default: isup3)"
    )
    positive: tuple[str, ...] = option((), metavar="VALUE", help="values of the outcome that count as positive")
    categorical: tuple[str, ...] = option((), metavar="COL", help="predictors whose numbers are category codes")
    log: tuple[str, ...] = option((), metavar="COL", help="skewed predictors, such as PSA, to enter as logarithms")
    search: bool = option(False, help="choose the best combination of the predictors, inside each fold")
    max_correlation: float = option(0.9, limits=(0.1, 1), help="of two features that correlate more, the first stays")
    min_icc: float = option(0.75, limits=(0, 1), help="the lowest ICC of a feature that --robust keeps")
    combat: bool = option(True, help="with --site, harmonise the features by ComBat inside each fold")

    def check(self) -> None:
        super().check()
        if not self.search:
            self.refuse_changed("max_predictors", because="without --search")
        if self.positive:
            self.refuse_changed("endpoint", because="with --positive")
        if self.site is None:
            self.refuse_changed("combat", because="without --site")
        for flag, names in (("--categorical", self.categorical), ("--log", self.log)):
            if stray := [name for name in names if name not in self.predictors]:
                raise InputError(f"{flag} names {stray[0]}, which is not among --predictors.")
        if "intercept" in self.predictors:
            raise InputError("A predictor cannot be called intercept. Rename the column.")
        if not self.time:
            self.refuse_changed("time_unit", "horizon", because="without --time")
            return
        self.refuse_changed("threshold", "permutations", "bootstrap", "ignore_follow_up", because="with --time")
        if len(self.time) > 3:
            raise InputError(f"--time names {len(self.time)} columns. Name one of times, or two or three of dates.")
        if self.validation == "leave-one-out":
            raise InputError("Concordance compares patients within a fold, so --time needs another --validation.")


@dataclass(frozen=True, kw_only=True)
class PredictionInputs(Settings):
    table: Path = option_of(NomogramInputs, "table")
    model: Path = option(help="the model.pcad that `nomogram` wrote", metavar="FILE")


@dataclass(frozen=True, kw_only=True)
class PredictionSettings(Settings):
    horizon: str | None = option(None, metavar="TIME", help="for a Cox model, another time at which to give the risk")
