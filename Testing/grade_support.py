"""Small synthetic cohorts and quick options for the tests of two-stage grading."""

import csv
import json

from prostatecad.cli.main import main
from prostatecad.phantom.cohort import write_cohort
from prostatecad.phantom.settings import SyntheticSettings

QUICK = ("--workers", "1", "--synthetic-maps", "4", "--voxels", "400", "--pixel-mm", "2")
BARE = ("--no-compare", "--no-sham", "--no-figures")


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def train(folder, synthetic: SyntheticSettings, *options):
    """Write a cohort into `folder`, train into folder / "model", and return result.json."""
    write_cohort(folder, synthetic)
    assert main(["grade", "train", str(folder), *QUICK, *options, "-o", str(folder / "model")]) == 0
    return json.loads((folder / "model/result.json").read_text())
