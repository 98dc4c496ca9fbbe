"""Every speed ratio that the project promises, beside its peer, without the other topics' long evidence runs."""

import logging
import tempfile
import warnings
from pathlib import Path

from benchmarks import cohort, dce, dce_classifier, radiomics, risk, scr
from prostatecad.phantom.cohort import write_cohort
from prostatecad.phantom.settings import SyntheticSettings


def run():
    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):
        yield from dce.fitting()
    yield from scr.ace_speed()
    exams = [dce_classifier.tiled_exam(seed) for seed in range(16)]
    yield from dce_classifier.tuning_speed(dce_classifier.cohort_of(exams, dce_classifier.ONE_SET).table)
    yield from risk.forests()
    for case in (("0000", "t2", "lesion"), ("0000", "adc", "gland")):
        yield radiomics.region_speed(*case)
    for case in (("0000", "adc"), ("0000", "t2")):
        yield from radiomics.maps_speed(*case)
    with tempfile.TemporaryDirectory() as folder:
        yield from cohort.scanning(Path(folder))
        yield from cohort.cores(write_cohort(Path(folder, "dce"), SyntheticSettings(patients=10, sequences=("dce",))))
