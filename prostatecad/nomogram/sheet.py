"""Reading the sheet that a nomogram is trained on, tested on or applied to."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from prostatecad.clinical.gleason_patterns import with_gleason_grades
from prostatecad.tables.sheet import Sheet, read_sheet


def read_model_sheet(path: Path, columns: Sequence[str]) -> Sheet:
    """If one of these columns is missing, columns of Gleason patterns may give it, as they do in a cohort."""
    sheet = read_sheet(path, columns)
    missing = [name for name in columns if not sheet.find(name)]
    if not missing:
        return sheet
    graded = with_gleason_grades(dataclasses.replace(sheet, assumed=list(sheet.assumed)))
    return graded if any(map(graded.find, missing)) else sheet
