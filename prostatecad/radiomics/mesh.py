"""The surface of a mask by marching cubes.

cubes.csv lists the triangles for each filling of a cube's corners, as three hexadecimal edge numbers each. Inside
corners that meet only across a face's diagonal are kept apart. Where a polygon can be cut into triangles in several
ways, the cut is the one that reproduces the area and volume that pyradiomics reports for that cube.
"""

import csv
import functools
import itertools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prostatecad.compiled import kernel

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_EDGE_MIDDLES = np.array([(a + b) / 2 for a, b in itertools.combinations(_CORNERS, 2) if np.abs(a - b).sum() == 1])
_MIRRORED_CORNER = 6


@dataclass(frozen=True)
class Mesh:
    volume_mm3: float
    area_mm2: float
    vertices_mm: np.ndarray  # (n, 3) along the array's axes


@functools.cache
def _cubes(pyradiomics: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each case, its triangles' area vectors (256, 5, 3), and the volume between them and the cube's origin."""
    triangles = np.zeros((256, 5, 3, 3))
    with Path(__file__).with_name("cubes.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            for number, word in enumerate(row["triangles"].split()):
                triangles[int(row["case"]), number] = _EDGE_MIDDLES[[int(digit, 16) for digit in word]]
    if pyradiomics:  # it takes half of the cases from their complements, which can leave small holes
        cases = np.flatnonzero(np.arange(256) >> _MIRRORED_CORNER & 1)
        triangles[cases] = triangles[255 - cases][:, :, ::-1]
    first, second, third = np.moveaxis(triangles, 2, 0)
    return np.cross(second - first, third - first) / 2, np.linalg.det(triangles).sum(axis=1) / 6


def mesh_of(mask: np.ndarray, spacing_mm: np.ndarray, pyradiomics: bool) -> Mesh:
    """`mask` has an empty rim of one voxel, and `spacing_mm` is in array order."""
    cases = mask.view(np.uint8)
    cases = cases[:, :, :-1] + cases[:, :, 1:] * np.uint8(2)
    cases = cases[:, :-1] + cases[:, 1:] * np.uint8(4)
    cases = cases[:-1] + cases[1:] * np.uint8(16)
    cut = np.flatnonzero((cases != 0) & (cases != 255))
    found, origins = cases.ravel()[cut], np.stack(np.unravel_index(cut, cases.shape), axis=1)
    areas, cones = _cubes(pyradiomics)
    counts, voxel = np.bincount(found, minlength=256), spacing_mm.prod()
    volume = (counts @ cones + (areas.sum(axis=1)[found] * origins).sum() / 3) * voxel
    area = counts @ np.linalg.norm(areas * voxel / spacing_mm, axis=2).sum(axis=1)
    # Each vertex lies on one of the three edges that leave some cube's first corner.
    vertices = [origins[((found >> bit) ^ found) & 1 == 1] + _CORNERS[bit] / 2 for bit in (1, 2, 4)]
    return Mesh(float(volume), float(area), np.concatenate(vertices) * spacing_mm)


def diameter(points: np.ndarray, same: int | None = None) -> float:
    """The greatest distance between two points, or between two that share their coordinate along axis `same`."""
    offsets = points - points.mean(axis=0)
    planes = np.zeros(len(points))
    if same is not None:
        planes, offsets[:, same] = np.ascontiguousarray(points[:, same]), 0
    radii = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    order = np.argsort(planes * 1e6 - radii)
    return _farthest(offsets[order], radii[order], planes[order])


@kernel(_nrt=False)
def _farthest(points: np.ndarray, radii: np.ndarray, planes: np.ndarray) -> float:
    """Within a plane the points come farthest from the centre first, so most pairs are never looked at."""
    best = 0.0
    for a in range(len(points)):
        for b in range(a + 1, len(points)):
            if planes[b] != planes[a] or (radii[a] + radii[b]) ** 2 <= best:
                break
            x, y, z = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
            best = max(best, x * x + y * y + z * z)
    return math.sqrt(best)
