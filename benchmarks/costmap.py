"""A small grid that marks and clears as Nav2's obstacle layer does."""

import cv2
import numpy as np

RESOLUTION = 0.05
MARK_RANGE = CLEAR_RANGE = 3.0
HEIGHTS = (0.1, 2.0)
SIDE = 200


class Layer:
    """Starts free. An update clears along every ray, then marks the end points."""

    def __init__(self, centre: np.ndarray) -> None:
        self.corner = centre[:2] - SIDE * RESOLUTION / 2
        self.lethal = np.zeros((SIDE, SIDE), np.uint8)

    def cells(self, points: np.ndarray) -> np.ndarray:
        return np.floor((points[..., :2] - self.corner) / RESOLUTION).astype(np.int32)

    def centres(self) -> np.ndarray:
        """World x and y (rows, columns, 2) of every cell."""
        return self.corner + (np.dstack(np.meshgrid(range(SIDE), range(SIDE))) + 0.5) * RESOLUTION

    def update(self, origin: np.ndarray, clearing: np.ndarray, marking: np.ndarray) -> None:
        """Points (n, 3) in the world. The caller applies the clearing source's height limits."""
        rays = clearing[:, :2] - origin[:2]
        rays *= np.minimum(1, CLEAR_RANGE / np.linalg.norm(rays, axis=1, keepdims=True).clip(1e-6))
        start = self.cells(origin).tolist()
        for end in np.unique(self.cells(origin[:2] + rays), axis=0).tolist():
            cv2.line(self.lethal, start, end, 0)
        marking = within_heights(marking)
        x, y = self.cells(marking[np.linalg.norm(marking - origin, axis=1) < MARK_RANGE]).T
        self.lethal[y, x] = 1


def within_heights(points: np.ndarray) -> np.ndarray:
    return points[(points[:, 2] >= HEIGHTS[0]) & (points[:, 2] <= HEIGHTS[1])]
