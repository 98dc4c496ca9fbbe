"""Writing a synthetic volume as a scanner would export it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, PositronEmissionTomographyImageStorage, generate_uid
from pydicom.valuerep import DSfloat

from prostatecad.imaging.volume import Volume

_DATE = "20200101"
_LARGEST_STORED = 30_000


def clock(seconds: float) -> str:
    """A DICOM time of day."""
    minutes, rest = divmod(round(seconds % 86_400, 6), 60)
    return f"{int(minutes // 60):02d}{int(minutes % 60):02d}{rest:09.6f}"


def slice_datasets(
    volume: Volume, patient: str, series_number: int, *, start_s: float = 36_000, **tags: Any
) -> Iterator[Dataset]:
    """One classic dataset per slice, frame after frame, in one series. `tags` are further DICOM keywords."""
    facts, grid = volume.acquisition, volume.grid
    modality = facts.modality or "MR"
    common = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": PositronEmissionTomographyImageStorage if modality == "PT" else MRImageStorage,
        "Modality": modality,
        "Manufacturer": "Synthetic",
        "PatientID": patient,
        "PatientName": "Synthetic",
        "StudyDate": _DATE,
        "SeriesDate": _DATE,
        "SeriesTime": clock(start_s),
        "AcquisitionDate": _DATE,
        "StudyInstanceUID": facts.study or generate_uid(entropy_srcs=[patient, "study"]),
        "SeriesInstanceUID": generate_uid(entropy_srcs=[patient, facts.study or "", str(series_number)]),
        "FrameOfReferenceUID": facts.frame_of_reference or generate_uid(entropy_srcs=[patient, "frame"]),
        "SeriesNumber": series_number,
        "SeriesDescription": facts.description,
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "RepetitionTime": _decimals(facts.tr_ms),
        "FlipAngle": _decimals(facts.flip_angle_deg),
        "MagneticFieldStrength": _decimals(facts.field_strength_t),
        "ContrastBolusAgent": facts.contrast_agent,
        "PixelSpacing": _decimals(grid.spacing_mm[1::-1]),
        "SliceThickness": _decimals(grid.spacing_mm[2]),
        "ImageOrientationPatient": _decimals(grid.direction[:, :2].T.ravel()),
    }
    frames = np.nan_to_num(volume.array.reshape(-1, *grid.shape))
    slope = 1.0 if frames.dtype.kind in "iub" else float(f"{np.abs(frames).max() / _LARGEST_STORED:.3g}") or 1.0
    for frame, array in enumerate(frames):
        for k, pixels in enumerate(array):
            number = frame * len(array) + k + 1
            own = {
                "SOPInstanceUID": generate_uid(entropy_srcs=[common["SeriesInstanceUID"], str(number)]),
                "InstanceNumber": number,
                "ImagePositionPatient": _decimals(grid.to_lps((k, 0, 0))),
                "AcquisitionTime": clock(start_s + (facts.times_s[frame] if facts.times_s else 0)),
                "EchoTime": _decimals(facts.echo_times_ms[frame]) if facts.echo_times_ms else None,
                "DiffusionBValue": facts.b_values[frame] if facts.b_values else None,
                "RescaleSlope": _decimals(slope),
                "RescaleIntercept": 0,
            }
            dataset = Dataset()
            for keyword, value in {**common, **own, **tags}.items():
                if value is not None:
                    setattr(dataset, keyword, value)
            dataset.file_meta = FileMetaDataset()
            dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
            stored = np.rint(pixels / slope).astype(np.int16)
            dataset.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
            yield dataset


def write_series(volume: Volume, folder: Path, patient: str, series_number: int, **tags: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for dataset in slice_datasets(volume, patient, series_number, **tags):
        dataset.save_as(folder / f"{series_number:03d}-{dataset.InstanceNumber:05d}.dcm", enforce_file_format=True)


def _decimals(values: Any) -> Any:
    """DICOM allows 16 characters per number."""
    if values is None:
        return None
    return [_decimals(value) for value in values] if np.ndim(values) else DSfloat(float(values), auto_format=True)
