"""The feature sets of the paper's Table 5."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

FeatureSetName = Literal["pharmacokinetic", "empirical", "ktrans-empirical", "pca", "ktrans-pca", "lasso"]
KINETIC = ("ktrans", "ve", "vp")
EMPIRICAL = ("imax", "time_to_peak", "onset_time", "initial_gradient", "mean_gradient", "washout_gradient")
FIRST_COMPONENTS = 5


@dataclass(frozen=True)
class FeatureSet:
    title: str
    named: tuple[str, ...] = ()
    components: Literal["none", "first", "lasso"] = "none"

    def with_adc(self) -> "FeatureSet":
        return dataclasses.replace(self, title=f"{self.title}, with ADC", named=(*self.named, "adc"))


FEATURE_SETS = {
    "pharmacokinetic": FeatureSet("Pharmacokinetic parameters", KINETIC),
    "empirical": FeatureSet("Empirical parameters", EMPIRICAL),
    "ktrans-empirical": FeatureSet("Ktrans and empirical parameters", ("ktrans", *EMPIRICAL)),
    "pca": FeatureSet("First five components", (), "first"),
    "ktrans-pca": FeatureSet("Ktrans and first five components", ("ktrans",), "first"),
    "lasso": FeatureSet("LASSO-isolated components", (), "lasso"),
}
