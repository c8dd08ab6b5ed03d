"""Move images between a depth camera and the colour camera beside it. Both are pinhole cameras."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import resize_nearest, to_metres
from mirror_seg_core.geometry.distortion import Calibration, Size

_MAX_SIDE = 400
"""Of registered depth: more than the network takes, and enough to fit planes to."""
_OVERSAMPLING = 1.1
"""Depth samples for each registered pixel, along one side, so that few pixels get none."""
_REACH_PX = 31
"""A surface's depth is continued this widely round it, to cover the parallax at its edge."""
_FAR_M = 3.0
"""Stands for unmeasured depth when a pixel is looked up in the other camera."""


def _scaled(size: Size, factor: float) -> Size:
    return max(round(size[0] * factor), 2), max(round(size[1] * factor), 2)


@dataclass(frozen=True)
class Registration:
    depth: Calibration
    colour: Calibration
    depth_to_colour: np.ndarray
    """4x4, in metres."""

    @property
    def registered(self) -> Calibration:
        """The colour camera's view, no finer than the depth camera can fill."""
        finest = self.depth.intrinsics.fx / self.colour.intrinsics.fx / _OVERSAMPLING
        factor = min(finest, _MAX_SIDE / max(self.colour.size))
        return self.colour.resized(_scaled(self.colour.size, factor))

    def register(self, depth: np.ndarray) -> np.ndarray:
        """float32 metres as `registered` sees them. The nearest point wins; holes are 0."""
        target = self.registered
        factor = min(_OVERSAMPLING * target.intrinsics.fx / self.depth.intrinsics.fx, 1)
        metres = to_metres(resize_nearest(depth, _scaled(self.depth.size, factor)))
        columns, rows, distances = self._project(metres, target)
        width, height = target.size
        seen = (metres > 0) & (distances > 0)
        seen &= (columns > -0.5) & (columns < width - 0.5) & (rows > -0.5) & (rows < height - 0.5)
        index = (rows[seen] + 0.5).astype(np.int32) * width + (columns[seen] + 0.5).astype(np.int32)
        nearest = np.full(width * height, np.inf, np.float32)
        np.minimum.at(nearest, index, distances[seen])
        nearest[nearest == np.inf] = 0
        return nearest.reshape(height, width)

    def to_depth_view(self, image: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """An image of the colour camera's view at the depth image's pixels; 0 beyond that view."""
        metres = to_metres(resize_nearest(depth, self._coarse_size))
        metres[metres == 0] = _FAR_M
        source = self.colour.resized((image.shape[1], image.shape[0]))
        maps = (cv2.resize(each, self.depth.size) for each in self._project(metres, source)[:2])
        return cv2.remap(image, *maps, cv2.INTER_LINEAR)

    def surfaces_to_depth_view(
        self, mask: np.ndarray, metres: np.ndarray
    ) -> tuple[tuple[slice, slice], np.ndarray, np.ndarray]:
        """Of surfaces in the `registered` image: a window of the depth image, and within it which
        pixels they cover and at what depth. The sensor's own depth there is the reflection's, and
        would misplace them."""
        source, inverse = self.registered, np.linalg.inv(self.depth_to_colour)
        nearness = np.divide(1, metres, out=np.zeros_like(metres), where=mask)
        guess = 1 / np.median(nearness[mask][::16])
        for side in (3, _REACH_PX):
            nearness = np.where(nearness > 0, nearness, cv2.dilate(nearness, np.ones((side, side))))
        spread = np.divide(1, nearness, out=np.full_like(metres, guess), where=nearness > 0)
        spread = Registration(source, self.depth, inverse)._project(spread, self.depth)[2]

        coarse = np.full(self._coarse_size[::-1], guess, np.float32)
        for _ in range(2):
            columns, rows, _ = self._project(coarse, source)
            coarse = cv2.remap(spread, columns, rows, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
        maps = [cv2.resize(each, self.depth.size) for each in self._project(coarse, source)[:2]]
        covered = cv2.remap(mask * np.uint8(255), *maps, cv2.INTER_LINEAR) > 127
        left, top, width, height = cv2.boundingRect(covered.view(np.uint8))
        window = np.s_[top : top + max(height, 1), left : left + max(width, 1)]
        maps = [each[window] for each in maps]
        depth = cv2.remap(spread, *maps, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return window, covered[window] & (depth > 0), depth

    @property
    def _coarse_size(self) -> Size:
        return _scaled(self.depth.size, min(_MAX_SIDE / 2 / max(self.depth.size), 1))

    def _project(self, metres: np.ndarray, target: Calibration) -> tuple[np.ndarray, ...]:
        """Column, row and depth in `target` for each pixel of the depth image at any scale."""
        height, width = metres.shape
        source = self.depth.resized((width, height)).intrinsics.matrix
        projection = target.intrinsics.matrix @ self.depth_to_colour[:3]
        turn = (projection[:, :3] @ np.linalg.inv(source)).astype(np.float32)
        columns, rows = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)
        x, y, z = (
            (a * columns + (b * rows + c)[:, None]) * metres + shift
            for (a, b, c), shift in zip(turn, projection[:, 3].astype(np.float32), strict=True)
        )
        with np.errstate(all="ignore"):
            return x / z, y / z, z
