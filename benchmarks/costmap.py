"""Small grids that mark and clear as the two sensor layers of config/nav2.yaml's local costmap."""

import cv2
import numpy as np

CELL_M, SIDE_CELLS = 0.05, 200
RANGE_M = 3.0
"""Of marking and of clearing."""
MIRROR_HEIGHTS_M, CAMERA_HEIGHTS_M = (0.1, 2.0), (0.1, 1.5)
VOXEL_HEIGHT_M, VOXELS = 0.125, 16
_STANDOFF_M = 2 * CELL_M
"""The voxel layer ends its rays this far short of their points."""


class Layer:
    """Nav2's obstacle layer. It starts free; an update clears along every ray, then marks."""

    def __init__(self, centre: np.ndarray) -> None:
        self.corner = centre[:2] - SIDE_CELLS * CELL_M / 2
        self.lethal = np.zeros((SIDE_CELLS, SIDE_CELLS), np.uint8)

    def cells(self, points: np.ndarray) -> np.ndarray:
        return np.floor((points[..., :2] - self.corner) / CELL_M).astype(np.int32)

    def centres(self) -> np.ndarray:
        """World x and y (rows, columns, 2) of every cell."""
        cells = np.dstack(np.meshgrid(range(SIDE_CELLS), range(SIDE_CELLS)))
        return self.corner + (cells + 0.5) * CELL_M

    def update(self, origin: np.ndarray, clearing: np.ndarray, marking: np.ndarray) -> None:
        """Points (n, 3) in the world."""
        rays = clearing[:, :2] - origin[:2]
        rays *= np.minimum(1, RANGE_M / np.linalg.norm(rays, axis=1, keepdims=True).clip(1e-6))
        start = self.cells(origin).tolist()
        for end in np.unique(self.cells(origin[:2] + rays), axis=0).tolist():
            cv2.line(self.lethal, start, end, 0)
        x, y = self.cells(_marked(origin, marking, MIRROR_HEIGHTS_M)).T
        self.lethal[y, x] = 1


class VoxelLayer(Layer):
    """It clears in 3D, and one voxel that no ray has passed keeps its cell lethal."""

    def __init__(self, centre: np.ndarray) -> None:
        super().__init__(centre)
        self._marks = np.zeros((VOXELS, SIDE_CELLS, SIDE_CELLS), np.uint8)

    def _set(self, points: np.ndarray, value: int) -> None:
        levels = np.floor(points[:, 2] / VOXEL_HEIGHT_M).astype(int)
        inside = (levels >= 0) & (levels < VOXELS)
        x, y = self.cells(points[inside]).T
        self._marks[levels[inside], y, x] = value

    def update(self, origin: np.ndarray, clearing: np.ndarray, marking: np.ndarray) -> None:
        lengths = np.linalg.norm(clearing - origin, axis=1)
        directions = (clearing - origin) / lengths[:, None]
        for along_m in np.arange(0, RANGE_M, CELL_M):
            self._set(origin + along_m * directions[lengths - _STANDOFF_M >= along_m], 0)
        self._set(_marked(origin, marking, CAMERA_HEIGHTS_M), 1)
        self.lethal = self._marks.max(0)


def _marked(origin: np.ndarray, points: np.ndarray, heights_m: tuple[float, float]) -> np.ndarray:
    is_near = np.linalg.norm(points - origin, axis=1) < RANGE_M
    return points[is_near & (points[:, 2] >= heights_m[0]) & (points[:, 2] <= heights_m[1])]
