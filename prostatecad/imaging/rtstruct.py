"""RTSTRUCT contours as masks."""

import numpy as np
from pydicom.dataset import Dataset

from prostatecad.errors import InputError
from prostatecad.imaging.masks import Segment
from prostatecad.imaging.volume import Acquisition, Grid, Volume, check_size

_FINE_MM = 0.4  # pixel size for contours that were drawn on some other image's planes
_ON_PLANE = 0.1  # slices
MAX_EXTENT_MM = 2_500.0


def rtstruct_segments(dataset: Dataset, reference: Grid | None) -> list[Segment]:
    """A voxel is inside if its centre is. Contours within contours are holes."""
    outlines = {
        int(item.ReferencedROINumber): [
            np.array(contour.ContourData, dtype=float).reshape(-1, 3)
            for contour in item.get("ContourSequence", [])
            if contour.ContourGeometricType.startswith("CLOSED") and len(contour.ContourData) >= 9
        ]
        for item in dataset.get("ROIContourSequence", [])
    }
    everything = [contour for contours in outlines.values() for contour in contours]
    if everything and not np.ptp(np.concatenate(everything), axis=0).max() <= MAX_EXTENT_MM:
        raise InputError(f"The contours span more than the limit of {MAX_EXTENT_MM:,.0f} mm. Export them again.")
    segments = []
    for roi in dataset.get("StructureSetROISequence", []):
        contours = outlines.get(int(roi.ROINumber))
        mask = fill_contours(contours, _lattice(contours, everything, reference)) if contours else _empty()
        facts = Acquisition(frame_of_reference=roi.get("ReferencedFrameOfReferenceUID") or None)
        name = roi.get("ROIName") or f"ROI {roi.ROINumber}"
        segments.append(Segment(str(name), Volume(mask.array, mask.grid, "", facts), int(roi.ROINumber)))
    return segments


def fill_contours(contours: list[np.ndarray], lattice: Grid) -> Volume:
    """Fill LPS polygons that lie in the slices of `lattice`. The result covers them, even beyond its shape."""
    indices = [lattice.to_index(contour) for contour in contours]
    points = np.concatenate(indices)
    low, high = np.floor(points.min(axis=0)) - 1, np.ceil(points.max(axis=0)) + 2
    grid = Grid(tuple(high - low), lattice.spacing_mm, tuple(lattice.to_lps(low)), lattice.direction)
    check_size("A contour", grid.shape)
    mask = np.zeros(grid.shape, bool)
    for polygon in indices:
        mask[round(polygon[:, 0].mean() - low[0])] ^= fill_polygon(polygon[:, 1:] - low[1:], grid.shape[1:])
    return Volume(mask, grid)


def fill_polygon(vertices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres lie inside a polygon of (row, column) vertices, by the even-odd rule."""
    (y0, x0), (y1, x1) = vertices.T, np.roll(vertices, -1, axis=0).T
    rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((y0 <= rows) != (y1 <= rows))
    crossing = x0[edge] + (row - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    toggles = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(toggles, (row, np.clip(np.ceil(crossing), 0, shape[1]).astype(int)), True)
    return np.logical_xor.accumulate(toggles, axis=1)[:, :-1]


def _empty() -> Volume:
    return Volume(np.zeros((1, 1, 1), bool), Grid((1, 1, 1)))


def _lattice(contours: list[np.ndarray], everything: list[np.ndarray], reference: Grid | None) -> Grid:
    """The reference if the contours were drawn on its slices; otherwise a fine grid through their own planes."""
    largest = max(contours, key=lambda contour: np.ptp(contour, axis=0).sum())
    axes = np.linalg.svd(largest - largest.mean(axis=0), full_matrices=False)[2]
    depths = np.sort([contour.mean(axis=0) @ axes[2] for contour in everything if np.ptp(contour @ axes[2]) < 0.2])
    steps = np.diff(depths)[np.diff(depths) > 0.2]
    # Two structures far apart say nothing about the slice spacing.
    spacing = float(steps.min()) if len(steps) and steps.min() <= 10 else None
    if reference is not None:
        slices = reference.to_index(np.concatenate(contours))[:, 0]
        on_planes = np.abs(slices - slices.round()).max() < _ON_PLANE
        if on_planes and (spacing is None or spacing < 1.5 * reference.spacing_mm[2]):
            return reference
    if spacing is None:
        spacing = reference.spacing_mm[2] if reference else 1.0
    else:
        spacing = float(steps[steps < 1.5 * spacing].mean())
    return Grid((1, 1, 1), (_FINE_MM, _FINE_MM, spacing), tuple(largest.mean(axis=0)), axes.T)
