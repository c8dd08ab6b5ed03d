"""A located depth frame on a coarse grid, for weighing evidence."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mirror_seg_core.frame import Frame, intrinsics_or_usual
from mirror_seg_core.geometry.depth import FARTHEST_M, noise_m, to_metres
from mirror_seg_core.geometry.rays import pixel_rays
from mirror_seg_core.geometry.region import Region, cell_size
from mirror_seg_core.geometry.rigid import invert, transform_points

_NEAREST_POINT_M = 0.05
_FLOOR_THICKNESS_M, _FLOOR_THICKNESS_SHARE = 0.08, 0.02


@dataclass(frozen=True)
class Comparison:
    """What the camera measures along the rays to some points. All are false out of view."""

    in_view: np.ndarray
    hidden: np.ndarray
    """Something nearer is in the way."""
    solid: np.ndarray
    """The measurement ends at the point."""
    passed: np.ndarray
    """It ends beyond the point."""


def compare_depths(measured: np.ndarray, expected: np.ndarray) -> Comparison:
    """Both in metres: `measured` NaN for a hole, and `expected` NaN where there is no point."""
    excess = (measured - expected) / noise_m(expected)
    return Comparison(expected > 0, excess < -1, np.abs(excess) <= 1, excess > 1)


class View:
    """Arrays over the grid are flat, with one entry for each cell."""

    def __init__(
        self, frame: Frame, to_world: np.ndarray, down: np.ndarray, floor_z: float | None = None
    ) -> None:
        """`down` is in the optical frame. `floor_z` is known with a pose from TF, whose z is up."""
        self.floor_z, self.has_tf = floor_z, floor_z is not None
        self.rgb, self.depth, self.down = frame.rgb, np.asarray(frame.depth), down
        self.intrinsics = intrinsics_or_usual(frame.intrinsics, self.depth.shape)
        self.to_world, self.to_camera, self.origin = to_world, invert(to_world), to_world[:3, 3]
        self.up = -to_world[:3, :3] @ down
        """In the world frame."""
        self.step = 2 * cell_size(self.depth.shape)
        rays = pixel_rays(self.intrinsics, self.depth.shape, self.step)
        self.shape, self.rays = rays.shape[1:], rays.reshape(3, -1)

    @cached_property
    def metres(self) -> np.ndarray:
        """NaN where nothing was measured."""
        metres = to_metres(self.depth[:: self.step, :: self.step]).ravel()
        metres[metres == 0] = np.nan
        return np.minimum(metres, FARTHEST_M)

    @cached_property
    def colours(self) -> np.ndarray:
        """(cells, 3), blurred so that a small error of the pose hardly changes them."""
        return cv2.blur(cv2.resize(self.rgb, self.shape[::-1]), (3, 3)).reshape(-1, 3)

    @cached_property
    def above_floor(self) -> np.ndarray:
        """Cells that are measured above the floor: without TF, above the lowest that are."""
        drops = self.down.astype(np.float32) @ self.rays * self.metres
        if self.floor_z is None:
            measured = np.sort(drops[::7][drops[::7] > 0])
            floor = measured[-1 - len(measured) // 10] if len(measured) else np.inf
        else:
            floor = self.origin[2] - self.floor_z
        return drops < floor - _FLOOR_THICKNESS_M - _FLOOR_THICKNESS_SHARE * self.metres

    def cell_width(self, point: np.ndarray) -> float:
        """In metres, as far away as this world point."""
        return float((point - self.origin) @ self.to_world[:3, 2]) * self.step / self.intrinsics.fx

    def cells_of(self, region: Region) -> np.ndarray:
        """Which cells it has flagged."""
        top, left = (-side.start % self.step for side in region.window)
        own = region.pixels[top :: self.step, left :: self.step]
        row, column = (-(-side.start // self.step) for side in region.window)
        cells = np.zeros(self.shape, bool)
        cells[row : row + len(own), column : column + own.shape[1]] = own
        return cells.ravel()

    def around(self, cells: np.ndarray, width: int) -> np.ndarray:
        """`cells`, and those within `width` of one."""
        square = np.ones((2 * width + 1,) * 2, np.uint8)
        return cv2.dilate(cells.view(np.uint8).reshape(self.shape), square).view(bool).ravel()

    @staticmethod
    def spread(cells: np.ndarray, most: int) -> np.ndarray:
        """The indices of up to `most` of the `cells`, evenly spaced."""
        chosen = np.flatnonzero(cells)
        return chosen[np.arange(most) * len(chosen) // most] if len(chosen) > most else chosen

    def points(self, indices: np.ndarray) -> np.ndarray:
        """The world points (n, 3) that these cells measure."""
        return transform_points(
            self.to_world, (self.rays.take(indices, 1) * self.metres[indices]).T
        )

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cell and the depth of world points (n, 3). Out of view, the depth is NaN."""
        x, y, z = self.intrinsics.matrix @ transform_points(self.to_camera, points).T
        scale = 1 / (self.step * np.maximum(z, _NEAREST_POINT_M))
        columns, rows = x * scale + 0.5, y * scale + 0.5
        inside = (np.minimum(columns, rows) >= 0) & (z > _NEAREST_POINT_M)
        inside &= (columns < self.shape[1]) & (rows < self.shape[0])
        cells = np.where(inside, np.floor(rows) * self.shape[1] + np.floor(columns), 0)
        return cells.astype(int), np.where(inside, z, np.nan)

    def compare(self, points: np.ndarray) -> Comparison:
        cells, depths = self.project(points)
        return compare_depths(self.metres[cells], depths)
