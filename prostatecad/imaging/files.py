"""NIfTI, NRRD and MetaImage files."""

import dataclasses
import gzip
import math
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from prostatecad.errors import InputError
from prostatecad.imaging.itk import grid_of, to_itk
from prostatecad.imaging.multivolume import multivolume_facts
from prostatecad.imaging.sidecar import read_sidecar, write_sidecar
from prostatecad.imaging.volume import Grid, Volume, check_geometry, check_size, check_stored

IMAGE_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")
_UNIT_KEY, _UNIT_PREFIX = "ITK_FileNotes", "unit="  # the one free-text field that all three formats keep
_NIFTI_HEADER_BYTES = 352
_NIFTI_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}


def is_image_file(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def read_header(path: Path) -> tuple[Grid, int, dict[str, str]]:
    """A file's grid, number of frames and metadata, without its voxels."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise _unreadable(path, error) from error
    frames = math.prod(reader.GetSize()[3:]) * reader.GetNumberOfComponents()
    check_size(path.name, reader.GetSize()[:3], frames)
    grid = grid_of(reader)
    check_geometry(path.name, grid)
    # SimpleITK hands over bytes that are not UTF-8 as surrogates, which neither it nor a table takes back.
    texts = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
    return grid, frames, {key: text.encode(errors="replace").decode() for key, text in texts.items()}


def read_image_file(path: Path) -> Volume:
    """Frames may be stored as a fourth axis or as components."""
    grid, frames, metadata = read_header(path)
    if path.suffix.lower() not in (".nhdr", ".mhd"):  # their voxels are in other files
        check_stored(path.name, frames * math.prod(grid.shape), path.stat().st_size)
    try:
        array = (
            _nifti_voxels(path, metadata, frames * math.prod(grid.shape)) if "vox_offset" in metadata else _voxels(path)
        )
    except (RuntimeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise _unreadable(path, error) from error
    if np.iscomplexobj(array):
        raise InputError(f"{path.name} holds complex values. Give the magnitude image.")
    sidecar = read_sidecar(path, frames)
    embedded = {k: v for k, v in multivolume_facts(metadata.get, frames).items() if getattr(sidecar, k) is None}
    notes = metadata.get(_UNIT_KEY, "")
    return Volume(
        array.reshape(grid.shape if frames == 1 else (frames, *grid.shape)),
        grid,
        notes.removeprefix(_UNIT_PREFIX) if notes.startswith(_UNIT_PREFIX) else "",
        dataclasses.replace(sidecar, **embedded),
    )


def write_volume(volume: Volume, path: str | Path, *, sidecar: bool = False, compress: bool = True) -> None:
    """Write the format that the suffix names. A series always gets a sidecar with its acquisition facts."""
    path = Path(path)
    image = to_itk(volume)
    if volume.unit:
        image.SetMetaData(_UNIT_KEY, _UNIT_PREFIX + volume.unit)
    write_itk(image, path, compress=compress)
    if sidecar or volume.array.ndim == 4:
        write_sidecar(path, volume.acquisition)


def write_itk(image: sitk.Image, path: Path, *, compress: bool = True) -> None:
    """Raises OSError on a full disk, where ITK's NIfTI and MetaImage writers may stop without a word."""
    try:
        sitk.WriteImage(image, str(path), useCompression=compress)
        if ".nii" not in path.suffixes[-2:]:
            sitk.ReadImage(str(path))
        elif not _has_size(path, _NIFTI_HEADER_BYTES + sitk.GetArrayViewFromImage(image).nbytes):
            raise RuntimeError("The file was cut short.")
    except RuntimeError as error:
        raise OSError(None, "could not be written. Is the disk full, or the folder read-only?", str(path)) from error


def _has_size(path: Path, size: int) -> bool:
    if path.suffix != ".gz":
        return path.stat().st_size == size
    with path.open("rb") as file:  # a gzip file ends with the size of its content
        file.seek(max(path.stat().st_size - 4, 0))
        return file.read() == (size % 2**32).to_bytes(4, "little")


def _voxels(path: Path) -> np.ndarray:
    image = sitk.ReadImage(str(path))
    array = sitk.GetArrayFromImage(image)
    return np.moveaxis(array, -1, 0) if array.ndim > image.GetDimension() else array


def _nifti_voxels(path: Path, header: dict[str, str], count: int) -> np.ndarray:
    """ITK's NIfTI reader turns NaN into zero and pads a truncated file, so only the header comes from it."""
    if int(header["datatype"]) not in _NIFTI_TYPES:
        raise InputError(f"{path.name} holds colour or complex values. Give a grey-scale magnitude image.")
    array = np.empty(count, _NIFTI_TYPES[int(header["datatype"])])
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"  # some browsers unpack a download and keep its name
    with (gzip.open if packed else open)(path, "rb") as file:
        swapped = np.frombuffer(file.read(4), "i4")[0] not in (348, 540)
        file.seek(int(float(header["vox_offset"])))
        raw, step = array.view(np.uint8), 1 << 24
        if sum(file.readinto(raw[at : at + step].data) for at in range(0, raw.size, step)) < raw.size:
            raise EOFError("the file is truncated")
        file.read(1)  # at the end of the stream, gzip verifies its checksum
    if swapped:
        array.byteswap(inplace=True)
    # ITK prints these with six digits; its own scaling has them all.
    if float(header["scl_slope"]) not in (0, 1) or float(header["scl_inter"]):
        scaled = _voxels(path).reshape(-1)
        return np.where(np.isfinite(array), scaled, np.nan)
    return array


def _unreadable(path: Path, error: Exception) -> InputError:
    reason = str(error).strip().splitlines()[-1].rpartition("ERROR: ")[2].replace(str(path), path.name)
    return InputError(f"{path.name} cannot be read ({reason}). Export it again.")
