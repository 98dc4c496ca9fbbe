"""DICOM files as 2D slices, whether classic or enhanced, and the facts that each one states."""

import functools
import math
import re
import struct
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from prostatecad.errors import InputError

FILE_LIST_SUFFIX = ".txt"
DAMAGE = (OSError, EOFError, ValueError, NotImplementedError, struct.error, BytesLengthException)
"""What pydicom raises on a damaged file."""

_IMAGE_STORAGE = re.compile(r"(MR|CT|PET|Tomography) Image Storage|Parametric Map")
_COMPONENTS = {
    "subtraction": {"SUB", "SUBTRACTION", "SUBTRACTED"},
    "phase": {"P", "PHASE", "PHASE MAP"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
    "water": {"W", "WATER"},
    "fat": {"F", "FAT"},
    "in-phase": {"IP", "IN_PHASE"},
    "opposed-phase": {"OP", "OUT_PHASE", "OPP_PHASE", "OUT_OF_PHASE"},
    "adc": {"ADC", "ADC_MAP"},
}
_GE_COMPONENTS = {1: "phase", 2: "real", 3: "imaginary"}


@functools.cache
def _tag(key: str | int) -> BaseTag:
    return Tag(key)


@dataclass(frozen=True, eq=False)
class Slice:
    path: Path
    dataset: Dataset
    frame: int  # within the file
    scopes: tuple[Dataset, ...]  # searched in order: this frame's functional groups, the shared ones, the file

    def get(self, *keys: str | int) -> Any:
        """The first of these keywords or tags that has a value, else None."""
        try:  # pydicom parses an element when it is first used
            for tag in map(_tag, keys):
                for scope in self.scopes:
                    if tag in scope and not (element := scope[tag]).is_empty:
                        return element.value
        except DAMAGE as error:
            raise damaged(self.path) from error
        return None

    def number(self, *keys: str | int) -> float | None:
        """As `get`, for the first value of a numeric element. Text that is no number counts as absent."""
        try:
            value = self.get(*keys)
            if isinstance(value, bytes):  # a private element whose type was lost
                value = value.split(b"\\")[0].strip(b"\0")
            number = float(value[0] if isinstance(value, MultiValue | list) else value)
        except (TypeError, InputError, *DAMAGE):
            return None
        return number if math.isfinite(number) else None

    def text(self, *keys: str | int) -> str | None:
        value = self.get(*keys)
        return None if value is None else str(value).strip()

    @functools.cached_property
    def position(self) -> np.ndarray:
        return np.array(self.get("ImagePositionPatient"), dtype=float)

    @functools.cached_property
    def orientation(self) -> np.ndarray:
        """The directions of i and j, as rows."""
        return np.array(self.get("ImageOrientationPatient"), dtype=float).reshape(2, 3)

    @functools.cached_property
    def image_type(self) -> tuple[str, ...]:
        value = self.get("FrameType", "ImageType") or ()
        return tuple(str(word).upper() for word in ([value] if isinstance(value, str) else value))

    @functools.cached_property
    def component(self) -> str:
        """Magnitude, phase, subtraction and so on."""
        words = {*self.image_type[2:], self.text("ComplexImageComponent")}
        for name, marks in _COMPONENTS.items():
            if words & marks:
                return name
        if (self.text("Manufacturer") or "").upper().startswith("GE"):
            return _GE_COMPONENTS.get(int(self.number(0x0043102F) or 0), "magnitude")
        return "magnitude"

    @functools.cached_property
    def echo_ms(self) -> float | None:
        return self.number("EffectiveEchoTime", "EchoTime")

    @functools.cached_property
    def b_value(self) -> float | None:
        """From the standard element, or where Siemens, GE and Philips keep it."""
        maker = (self.text("Manufacturer") or "").upper()
        private = [
            tag
            for name, tag in (("SIEMENS", 0x0019100C), ("GE", 0x00431039), ("PHILIPS", 0x20011003))
            if maker.startswith(name)
        ]
        if (value := self.number("DiffusionBValue", *private)) is not None:
            return value % 1e9  # GE adds 1e9
        named = re.search(r"ep_b(\d+)(?![\d_])", self.text("SequenceName") or "")
        return float(named[1]) if named else None


def dicom_paths(source: Path) -> list[Path]:
    """The files below a folder, those that a text file lists relative to itself, or the one file given."""
    if source.is_dir():
        return sorted(path for path in source.rglob("*") if path.is_file() and not path.name.startswith("._"))
    if source.suffix.lower() != FILE_LIST_SUFFIX:
        return [source]
    lines = source.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    paths = [source.parent / line for line in lines if line.strip()]
    for path in paths:
        if not path.is_file():
            raise InputError(f"{source.name} lists {path.name}, which is missing. Has the folder moved?")
    return paths


def read_dataset(path: Path) -> Dataset | None:
    """None if the file is not DICOM. Pixels are read when first used."""
    try:
        return pydicom.dcmread(path, defer_size=2048)
    except InvalidDicomError:
        return None
    except PermissionError:
        raise
    except DAMAGE as error:
        raise damaged(path) from error


def damaged(path: Path) -> InputError:
    return InputError(f"{path.parent.name}/{path.name} is truncated or damaged. Export it again.")


def read_slices(paths: Iterable[Path]) -> list[Slice]:
    """All slices that have a place in the patient. Screenshots, reports, masks and other files are passed over."""
    slices: list[Slice] = []
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote header values
        for path in paths:
            if (dataset := read_dataset(path)) is not None:
                try:
                    slices += slices_of(path, dataset)
                except (IndexError, TypeError, AttributeError, *DAMAGE) as error:
                    raise damaged(path) from error
    return slices


def slices_of(path: Path, dataset: Dataset) -> Iterator[Slice]:
    if not any(name in dataset for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        storage = dataset.file_meta.get("MediaStorageSOPClassUID")
        if not storage or _IMAGE_STORAGE.search(storage.name):
            raise EOFError
        return
    if dataset.get("Modality") in ("SEG", "RTDOSE") or dataset.get("SamplesPerPixel", 1) != 1:
        return
    shared = _macros(dataset.get("SharedFunctionalGroupsSequence") or [])
    for frame, groups in enumerate(dataset.get("PerFrameFunctionalGroupsSequence") or [Dataset()]):
        found = Slice(path, dataset, frame, (*_macros([groups]), *shared, dataset))
        placed = all(found.get(name) for name in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))
        if placed and not any(word.startswith("SCREEN") for word in found.image_type):
            _check_layout(found)
            yield found


def _check_layout(piece: Slice) -> None:
    """What every later step takes for granted."""
    sizes = np.array([*piece.get("PixelSpacing"), piece.get("Rows"), piece.get("Columns")], dtype=float)
    numbers = np.concatenate([piece.position, sizes, *piece.orientation])
    if (len(piece.position), len(sizes)) != (3, 4) or not np.isfinite(numbers).all():
        raise damaged(piece.path)


def _macros(groups: Iterable[Dataset]) -> list[Dataset]:
    """Standard macros first: Philips repeats standard elements, with other values, inside a private one."""
    elements = [element for group in groups for element in group if element.VR == "SQ" and element.value]
    return [element.value[0] for element in sorted(elements, key=lambda element: element.tag.is_private)]
