"""A slice of an image with a map or outlines over it, in radiological orientation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from prostatecad.imaging.volume import Volume


class AxialView:
    """One axial slice around a mask. All volumes drawn must share the mask's grid."""

    def __init__(self, mask: Volume, weight: Volume | None = None, margin_mm: float = 10.0) -> None:
        """The slice is that where `weight`, or else the mask, sums highest."""
        mask = mask.canonical()
        sums = np.nansum(mask.array if weight is None else weight.canonical().array, axis=(1, 2))
        self._at = (int(sums.argmax()), *mask.grid.box_around(mask.array, margin_mm)[1:])
        self._aspect = mask.spacing_mm[1] / mask.spacing_mm[0]

    def pixels(self, volume: Volume) -> np.ndarray:
        return volume.canonical().array[self._at]

    def anatomy(self, axes: Axes, volume: Volume) -> None:
        pixels = self.pixels(volume)
        low, high = np.nanpercentile(pixels, (0.5, 99.5))
        axes.imshow(pixels, cmap="gray", vmin=low, vmax=high, aspect=self._aspect, interpolation="bilinear")
        axes.set_axis_off()

    def overlay(self, axes: Axes, volume: Volume, **style: Any) -> Any:
        return axes.imshow(self.pixels(volume), aspect=self._aspect, interpolation="nearest", **style)

    def outline(self, axes: Axes, mask: Volume, colour: str) -> None:
        pixels = self.pixels(mask)
        if pixels.any() and not pixels.all() and min(pixels.shape) > 1:
            axes.contour(pixels, [0.5], colors=colour, linewidths=0.9)
