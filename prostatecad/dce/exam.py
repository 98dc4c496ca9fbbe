"""Everything that may come with a DCE series."""

from dataclasses import dataclass

from prostatecad.dce.aif import Aif
from prostatecad.errors import InputError
from prostatecad.imaging.masks import Segment
from prostatecad.imaging.volume import Volume


@dataclass(frozen=True, eq=False)
class DceExam:
    """The volumes need not share a grid. Give at most one source of T1, and one of the AIF."""

    series: Volume
    gland: Volume | None = None
    segments: tuple[Segment, ...] = ()
    vfa: tuple[Volume, ...] = ()
    b1: Volume | None = None
    pd: Volume | None = None
    t1_map: Volume | None = None
    artery: Volume | None = None
    aif: Aif | None = None


def at_most_one(what: str, **given: object) -> str | None:
    """The flag of the one source that is given, if any."""
    flags = ["--" + name.replace("_", "-") for name, value in given.items() if value]
    if len(flags) > 1:
        raise InputError(f"{' and '.join(flags)} each give {what}. Choose one.")
    return flags[0] if flags else None
