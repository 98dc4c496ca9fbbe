"""Reading whatever a user gives as an image."""

from pathlib import Path
from typing import Literal

from prostatecad.errors import InputError
from prostatecad.imaging.files import is_image_file, read_image_file
from prostatecad.imaging.volume import Volume


def read_volume(path: str | Path) -> Volume:
    """A 3D or 4D image from a NIfTI, NRRD or MetaImage file, or from DICOM.

    DICOM is a folder that holds one acquisition, any file of a series, or a .txt file that lists the files.
    """
    return _read(path, "only")[0]


def read_image(path: str | Path) -> Volume:
    """As `read_volume`, for inputs that must be 3D."""
    volume = read_volume(path)
    if volume.frame_count > 1:
        raise InputError(f"{Path(path).name} holds {volume.frame_count} images of each slice. Give a single 3D image.")
    return volume


def read_series(path: str | Path) -> Volume:
    """As `read_volume`, for a dynamic series. It is picked out of a folder that holds a whole exam."""
    return _read(path, "dynamic")[0]


def read_all(path: str | Path) -> list[Volume]:
    """Every acquisition at a path, such as the flip angles of a T1 measurement."""
    return _read(path, "all")


def existing(path: str | Path) -> Path:
    if not Path(path).exists():
        raise InputError(f"{path} does not exist.")
    return Path(path)


def _read(path: str | Path, which: Literal["only", "dynamic", "all"]) -> list[Volume]:
    if is_image_file(path := existing(path)):
        return [read_image_file(path)]
    from prostatecad.imaging.dicom_sources import dicom_volumes  # pydicom is slow to import

    return dicom_volumes(path, which)
