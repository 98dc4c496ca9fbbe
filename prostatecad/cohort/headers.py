"""What an image or a mask is, from its headers alone."""

import dataclasses
import functools
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.tag import Tag

from prostatecad.errors import InputError
from prostatecad.imaging.dicom_series import protocol_key
from prostatecad.imaging.dicom_slices import DAMAGE, Slice, dicom_paths, read_slices
from prostatecad.imaging.files import is_image_file, read_header
from prostatecad.imaging.read import existing
from prostatecad.imaging.sidecar import image_stem, read_sidecar

_PLANES = ("sagittal", "coronal", "axial")
_SHARED = [
    *map(
        Tag,
        (
            *("SpecificCharacterSet", "PatientID", "StudyInstanceUID", "StudyDate", "SeriesInstanceUID", "Modality"),
            *("SeriesNumber", "SeriesDescription", "ProtocolName", "ImageType", "Manufacturer", "FrameOfReferenceUID"),
            *("ImageOrientationPatient", "PixelSpacing", "SliceThickness", "SamplesPerPixel", "NumberOfFrames"),
            *("SequenceName", "ScanningSequence", "RepetitionTime", "EchoTime", "FlipAngle", "MagneticFieldStrength"),
            *("DiffusionBValue", "CorrectedImage", "ComplexImageComponent"),
        ),
    ),
    *map(Tag, (0x0019100C, 0x00431039, 0x0043102F, 0x20011003)),  # makers' own b-values and components
]
_POSITION, _INSTANCE = Tag("ImagePositionPatient"), Tag("SOPInstanceUID")
_CREATORS = [Tag(0x00190010), Tag(0x00430010), Tag(0x20010010)]
WANTED_TAGS = [*_SHARED, *_CREATORS, _POSITION, _INSTANCE]


@dataclass(eq=False)
class Series:
    """A DICOM series of one plane and component, a DICOM mask, or an image file."""

    key: str  # the same in every scan
    description: str
    files: list[str] = field(default_factory=list)
    dicom: bool = False
    patient: str = ""
    study: str = ""
    date: str = ""
    frame_of_reference: str = ""
    modality: str = ""
    number: int = 0
    protocol: tuple[Any, ...] = ()  # equal for time points that were exported as series of their own
    hints: str = ""  # the image type, the sequence's name and the like
    component: str = "magnitude"
    plane: str = ""  # blank if the voxels are about as thick as wide
    slices: int = 0
    frames: int = 1
    b_values: set[float] = field(default_factory=set)
    echo_times_ms: set[float] = field(default_factory=set)
    tr_ms: float | None = None
    flip_angle_deg: float | None = None
    field_strength_t: float | None = None
    pixel_mm: float | None = None
    slice_mm: float | None = None
    corrected: bool | None = None  # PET, for attenuation
    segments: tuple[str, ...] | None = None  # the names in a file of named segments
    synthetic: bool = False


def series_at(path: Path) -> list[Series]:
    """What a cell of a cohort file holds."""
    if is_image_file(existing(path)):
        return [file_series(path)]
    catalogue = DicomCatalogue()
    for file in dicom_paths(path):
        catalogue.add(str(file))
    if catalogue.damaged:
        raise InputError(f"{Path(catalogue.damaged[0]).name} is truncated or damaged. Export it again.")
    return catalogue.series()


def file_series(path: Path) -> Series:
    grid, frames, metadata = read_header(path)
    names = tuple(metadata[key] for n in range(len(metadata)) if (key := f"Segment{n}_Name") in metadata)
    facts = read_sidecar(path, frames)
    thickest, spacing = int(np.argmax(grid.spacing_mm)), grid.spacing_mm
    flat = max(spacing) > 1.5 * min(spacing)
    return Series(
        str(path),
        image_stem(path),
        [str(path)],
        modality=facts.modality or "",
        hints=facts.description or "",
        plane=_PLANES[np.abs(grid.direction[:, thickest]).argmax()] if flat else "",
        slices=grid.shape[2 - thickest] if flat else grid.shape[0],
        frames=frames,
        b_values=set(facts.b_values or ()),
        echo_times_ms=set(facts.echo_times_ms or ()),
        tr_ms=facts.tr_ms,
        flip_angle_deg=facts.flip_angle_deg,
        field_strength_t=facts.field_strength_t,
        pixel_mm=min(spacing),
        slice_mm=max(spacing),
        segments=names if "Segment0_ID" in metadata else None,
        synthetic=(facts.description or "").startswith("synthetic "),
    )


class DicomCatalogue:
    """Sorts files into series. Slices of a series share nearly all of their header, which is decoded only once."""

    def __init__(self) -> None:
        self.damaged: list[str] = []
        self._series: dict[str, Series] = {}
        self._images: dict[str, dict[Any, str]] = {}  # by series: the file of each image, whatever copies there are
        self._places: dict[str, set[Any]] = {}
        self._decoded: dict[tuple[Any, ...], Series | None] = {}

    def add(self, file: str) -> bool:
        """Whether the file is a DICOM image or mask."""
        try:
            with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote header values
                return self._add(file, pydicom.dcmread(file, stop_before_pixels=True, specific_tags=WANTED_TAGS))
        except InvalidDicomError:
            return False
        except (InputError, AttributeError, KeyError, IndexError, TypeError, *DAMAGE):
            self.damaged.append(file)
            return False

    def series(self) -> list[Series]:
        """Five or more series that differ only in time are joined into one dynamic series."""
        alike: dict[Any, list[Series]] = {}
        for key, one in self._series.items():
            one.files = list(dict.fromkeys(self._images[key].values()))
            one.slices = len(self._places[key])
            one.frames = round(len(self._images[key]) / one.slices)
            contrast = (*sorted(one.b_values), *sorted(map(round, one.echo_times_ms)))
            joinable = one.modality == "MR" and one.frames == 1 and (one.tr_ms or 0) < 200
            alike.setdefault((one.protocol, one.plane, contrast) if joinable else key, []).append(one)
        found = []
        for group in alike.values():
            first = min(group, key=lambda one: (one.number, one.key))
            files = [file for one in group for file in one.files]
            found += [dataclasses.replace(first, files=files, frames=len(group))] if len(group) >= 5 else group
        return found

    def _add(self, file: str, dataset: Dataset) -> bool:
        raw = {tag: element.value for tag, element in dataset.items()}
        instance, place = raw.pop(_INSTANCE, None) or file, raw.pop(_POSITION, None)
        if place is None:
            return self._add_whole(file, dataset, instance)
        shared = tuple(value if isinstance(value, bytes) else str(value) for value in raw.values())
        if shared not in self._decoded:
            if len(self._decoded) > 20_000:
                self._decoded.clear()
            self._decoded[shared] = self._series_of(Slice(Path(file), dataset, 0, (dataset,)))
        if series := self._decoded[shared]:
            self._keep(series, (instance, place), _rounded(place), file)
        return series is not None

    def _add_whole(self, file: str, dataset: Dataset, instance: Any) -> bool:
        """Masks and enhanced multiframe files keep what we need in sequences."""
        if dataset.get("Modality") in ("SEG", "RTSTRUCT"):
            mask = _mask_series(file)
            self._keep(self._series.setdefault(mask.key, mask), instance, None, file)
            return True
        pieces = read_slices([Path(file)]) if "NumberOfFrames" in dataset else []
        for piece in pieces:
            if series := self._series_of(piece):
                self._keep(series, (instance, piece.frame), tuple(piece.position.round(1)), file)
        return bool(pieces)

    def _keep(self, series: Series, image: Any, place: Any, file: str) -> None:
        self._places.setdefault(series.key, set()).add(place)
        images = self._images.setdefault(series.key, {})
        if image not in images or Path(file).stat().st_size > Path(images[image]).stat().st_size:
            images[image] = file  # of two copies, one may be cut short

    def _series_of(self, piece: Slice) -> Series | None:
        placed = piece.get("ImageOrientationPatient") and piece.get("PixelSpacing")
        if not placed or piece.number("SamplesPerPixel") == 3 or any("SCREEN" in word for word in piece.image_type):
            return None
        plane = _PLANES[np.abs(np.cross(*piece.orientation)).argmax()]
        parts = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber")
        key = "/".join([*(piece.text(part) or "" for part in parts), plane, piece.component, *piece.image_type[:1]])
        if key not in self._series:
            corrections = piece.text("CorrectedImage")
            self._series[key] = dataclasses.replace(
                _identity(key, piece),
                protocol=protocol_key(piece),
                hints=" ".join(
                    [*piece.image_type, *(piece.text(name) or "" for name in ("SequenceName", "ScanningSequence"))]
                ),
                component=piece.component,
                plane=plane,
                tr_ms=piece.number("RepetitionTime"),
                flip_angle_deg=piece.number("FlipAngle"),
                field_strength_t=piece.number("MagneticFieldStrength"),
                pixel_mm=piece.number("PixelSpacing"),
                slice_mm=piece.number("SliceThickness"),
                corrected=None if corrections is None else "ATTN" in corrections,
            )
        series = self._series[key]
        series.b_values |= {piece.b_value} if piece.b_value is not None else set()
        series.echo_times_ms |= {echo} if (echo := piece.echo_ms) else set()
        return series


@functools.lru_cache(4096)
def _rounded(position: bytes) -> tuple[float, ...]:
    return tuple(round(float(part), 1) for part in position.strip(b"\0").split(b"\\"))


def _identity(key: str, piece: Slice) -> Series:
    return Series(
        key,
        piece.text("SeriesDescription", "ProtocolName") or "",
        dicom=True,
        patient=piece.text("PatientID") or "",
        study=piece.text("StudyInstanceUID") or "",
        date=piece.text("StudyDate") or "",
        frame_of_reference=piece.text("FrameOfReferenceUID") or "",
        modality=piece.text("Modality") or "",
        number=int(piece.number("SeriesNumber") or 0),
        synthetic=piece.text("Manufacturer") == "Synthetic",
    )


def _mask_series(file: str) -> Series:
    dataset = pydicom.dcmread(file, stop_before_pixels=True, defer_size=2048)
    scopes: Iterable[Dataset] = (dataset, *dataset.get("ReferencedFrameOfReferenceSequence", ()))
    series = _identity(str(dataset.SOPInstanceUID), Slice(Path(file), dataset, 0, tuple(scopes)))
    items = dataset.get("SegmentSequence") or dataset.get("StructureSetROISequence") or ()
    series.segments = tuple(str(item.get("SegmentLabel") or item.get("ROIName") or "") for item in items)
    return series
