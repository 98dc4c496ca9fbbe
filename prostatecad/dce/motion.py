"""Rigid motion correction of DCE frames.

Registering an enhanced frame to a pre-contrast one mistakes a brightening rim for a shift. Here every frame is
matched to a picture of itself instead: a patch-by-patch linear blend of frames that are already in place. Local
blending imitates any enhancement, but it cannot move an edge.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from prostatecad.dce.arrival import Arrival
from prostatecad.imaging.volume import Grid, Volume
from prostatecad.progress import Progress

_MARGIN_MM = 15.0
_REACH_MM = 12.0
_BLUR_MM = 1.5
_PATCH_MM = 9.0
_STILL_MM = 0.5  # a frame that seems to move less is left as it is, unblurred
_MEMORY = 0.3  # weight of the newest frame in the running template


def correct_motion(series: Volume, mask: np.ndarray, arrival: Arrival, progress: Progress) -> tuple[Volume, np.ndarray]:
    """The series in the pose of its last pre-contrast frame, and each frame's mean displacement in the mask, in mm."""
    grid = series.grid
    box = grid.box_around(mask, _MARGIN_MM + _REACH_MM)
    matcher = _Matcher(grid.cropped(box), mask[box])
    corrected, moved_mm = series.array.astype(np.float32), np.zeros(series.frame_count)
    anchor = arrival.baseline.stop - 1
    before = matcher.sample(matcher.blurred(corrected[anchor][box]), np.eye(4))
    done = 0
    for frames in (range(anchor - 1, -1, -1), range(anchor + 1, series.frame_count)):
        recent, pose = before, np.eye(4)
        for frame in frames:
            progress(done / series.frame_count, f"Correcting motion in frame {frame + 1}")
            done += 1
            image = matcher.blurred(corrected[frame][box])
            pose = matcher.align(image, (before, recent), pose)
            if (distance := matcher.displacement_mm(pose)) >= _STILL_MM:
                corrected[frame], moved_mm[frame] = _moved(corrected[frame], grid, pose), distance
            recent = (1 - _MEMORY) * recent + _MEMORY * matcher.sample(image, pose)
            if frame < anchor and frame >= arrival.baseline.start:
                before = before + (matcher.sample(image, pose) - before) / (anchor - frame + 1)
    return series.with_array(corrected), moved_mm


def _moved(array: np.ndarray, grid: Grid, pose: np.ndarray, order: int = 3) -> np.ndarray:
    """`pose` maps LPS positions of the result into `array`."""
    index = (np.linalg.inv(grid.affine) @ pose @ grid.affine)[np.ix_((2, 1, 0), (2, 1, 0, 3))]
    return ndimage.affine_transform(array, index, order=order, mode="nearest")


class _Matcher:
    def __init__(self, grid: Grid, mask: np.ndarray) -> None:
        self._grid, self._spacing = grid, np.array(grid.spacing_mm[::-1])
        self._points = grid.to_lps(np.argwhere(mask))
        self._centre = self._points.mean(axis=0)
        self._arms = grid.positions() - self._centre
        self._region = ndimage.distance_transform_edt(~mask, sampling=self._spacing) <= _MARGIN_MM
        if grid.shape[0] > 4:
            self._region[[0, -1]] = False  # the ends of the slab fade, and move out of view

    def blurred(self, array: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(np.nan_to_num(array), _BLUR_MM / self._spacing, mode="nearest")

    def sample(self, image: np.ndarray, pose: np.ndarray) -> np.ndarray:
        return _moved(image, self._grid, pose, order=1)

    def displacement_mm(self, pose: np.ndarray) -> float:
        return float(np.linalg.norm(self._points @ (pose[:3, :3] - np.eye(3)).T + pose[:3, 3], axis=1).mean())

    def align(self, image: np.ndarray, templates: tuple[np.ndarray, np.ndarray], pose: np.ndarray) -> np.ndarray:
        """Gauss-Newton steps on the difference from the local blend, with outlying voxels weighted down."""
        start = pose
        for _ in range(25):
            current = self.sample(image, pose)
            blend = self._blend(current, *templates)
            by_index = [
                np.gradient(blend + current, axis=axis) / 2 if size > 1 else 0 * blend
                for axis, size in enumerate(blend.shape)
            ]
            gradient = np.stack(by_index[::-1], axis=-1)[self._region] @ np.linalg.inv(self._grid.affine[:3, :3])
            jacobian = np.hstack([gradient, np.cross(self._arms[self._region], gradient)])
            misfit = (blend - current)[self._region]
            weights = 1 / (1 + (misfit / (3 * np.median(np.abs(misfit)) + 1e-12)) ** 2) ** 2
            step = np.linalg.lstsq((jacobian.T * weights) @ jacobian, (jacobian.T * weights) @ misfit, rcond=1e-9)[0]
            change = np.eye(4)
            change[:3, :3] = Rotation.from_rotvec(step[3:]).as_matrix()
            change[:3, 3] = self._centre - change[:3, :3] @ self._centre + step[:3]
            pose = pose @ change
            if self.displacement_mm(change) < 0.01:
                break
        return pose if self.displacement_mm(pose) <= _REACH_MM else start

    def _blend(self, image: np.ndarray, before: np.ndarray, recent: np.ndarray) -> np.ndarray:
        """The local least-squares fit of a * before + b * (recent - before) + c to the image."""
        size = np.maximum(2 * np.rint(_PATCH_MM / self._spacing).astype(int) + 1, 3)

        def mean(values: np.ndarray) -> np.ndarray:
            return ndimage.uniform_filter(values, size, mode="nearest")

        u, v, y = (values - mean(values) for values in (before, recent - before, image))
        uu, vv, uv, uy, vy = mean(u * u), mean(v * v), mean(u * v), mean(u * y), mean(v * y)
        ridge = 1e-3 * np.median(uu[self._region]) + 1e-12
        uu, vv = uu + ridge, vv + ridge
        determinant = uu * vv - uv * uv
        return image - y + ((vv * uy - uv * vy) * u + (uu * vy - uv * uy) * v) / determinant
