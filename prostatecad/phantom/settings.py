"""Settings of the synthetic cohort."""

import typing
from dataclasses import dataclass
from typing import Literal

from prostatecad.errors import InputError
from prostatecad.settings import Settings, option

Sequence = Literal["t2", "t2_echoes", "dwi", "adc", "hbv", "dce", "ktrans", "pet"]
SEQUENCES: tuple[Sequence, ...] = typing.get_args(Sequence)


@dataclass(frozen=True, kw_only=True)
class SyntheticSettings(Settings):
    patients: int = option(20, help="number of patients", limits=(1, 5000))
    sequences: tuple[Sequence, ...] = option(SEQUENCES, help="the images to make")
    size: Literal["small", "full"] = option("small", help="T2 pixels of 1.5 mm, or of 0.5 mm as on a scanner")
    format: Literal["nifti", "dicom"] = option("nifti", help="format of the images; masks are always NIfTI")
    frames: int = option(40, help="number of DCE frames", limits=(10, 200))
    frame_s: float = option(6.0, help="seconds between DCE frames", limits=(1, 30), flag="--frame-interval")
    noise: float = option(1.0, help="image noise, relative to the usual level", limits=(0, 10))
    misalignment_mm: float = option(
        1.0, help="standard deviation of the movement between series", limits=(0, 6), flag="--misalignment"
    )
    seed: int = option(0, help="the same seed gives the same patients", limits=(0, 2**32 - 1))

    def check(self) -> None:
        if "dce" not in self.sequences:
            self.refuse_changed("frames", "frame_s", because="without dce among --sequences")
        if self.frames * self.frame_s < 90:
            raise InputError("The DCE series must last 90 s or more. Raise --frames or --frame-interval.")
