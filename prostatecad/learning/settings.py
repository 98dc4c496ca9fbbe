"""The settings of a validated logistic model, shared by `nomogram` and `scr train`."""

from dataclasses import dataclass
from typing import Literal

from prostatecad.settings import Settings, option


@dataclass(frozen=True, kw_only=True)
class LogisticSettings(Settings):
    as_published: bool = option(
        False, help="maximum likelihood, with no cross-validation; its figures flatter, and are labelled so"
    )
    max_predictors: int = option(3, limits=(1, 20), help="the most predictors in one searched combination")
    validation: Literal["k-fold", "leave-one-out", "monte-carlo", "split"] = option(
        "k-fold", help="how patients are held out; split holds out every other patient once"
    )
    folds: int = option(5, limits=(2, 50), help="folds of k-fold; Monte Carlo holds out one in this many patients")
    repeats: int = option(20, limits=(1, 1000), help="how often k-fold or Monte Carlo holds out each patient")
    permutations: int = option(0, limits=(0, 10_000), help="repeat the validation on this many shuffled outcomes")
    bootstrap: int = option(0, limits=(0, 10_000), help="resamples for the optimism-corrected AUC")
    threshold: float | None = option(
        None, limits=(0, 1), help="probability at which to call a patient positive (default: the training prevalence)"
    )
    harm: float = option(0.0, limits=(0, 1), help="harm of the test itself, in true positives, for decision curves")
    seed: int = option(0, limits=(0, 2**32 - 1), help="seed of the folds")

    def check(self) -> None:
        if self.as_published:
            self.refuse_changed("validation", "folds", "repeats", "permutations", because="with --as-published")
        elif self.validation in ("leave-one-out", "split"):
            self.refuse_changed("folds", "repeats", because=f"to --validation {self.validation}")
