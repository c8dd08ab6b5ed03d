"""Where a robot fits in a building, and the way from one place to another."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from mirror_seg_core.synthesis.mesh import Mesh

CELL_M = 0.04
_CLEARANCE_M = 0.24
"""The robot's radius and a margin."""
_COMFORT_M = 0.55
"""Nearer to things than this, a path costs more."""
_BODY_HEIGHTS_M = (0.02, 1.15)


class FloorPlan:
    """Covers the floor from the origin to `size` (x, y). Points are (..., 2), in metres."""

    def __init__(self, meshes: Sequence[Mesh], size: np.ndarray) -> None:
        triangles = np.concatenate([patch.triangles for mesh in meshes for patch in mesh.patches])
        heights = triangles[..., 2]
        in_the_way = (heights.max(1) > _BODY_HEIGHTS_M[0]) & (heights.min(1) < _BODY_HEIGHTS_M[1])
        free = np.ones(self._cells(size)[::-1], np.uint8)
        cv2.polylines(free, self._cells(triangles[in_the_way, :, :2]), True, 0)
        free[[0, -1]] = free[:, [0, -1]] = 0
        self._clearance = cv2.distanceTransform(free, cv2.DIST_L2, 5) * CELL_M
        self._graph = self._connect()

    @staticmethod
    def _cells(points: np.ndarray) -> np.ndarray:
        return np.floor(points / CELL_M).astype(np.int32)

    def _connect(self) -> csr_array:
        width, clearance = self._clearance.shape[1], self._clearance.ravel()
        cost = 1 + 6 * np.maximum(1 - clearance / _COMFORT_M, 0)
        steps = np.array([(1, 0), (0, 1), (1, 1), (-1, 1), (2, 1), (-2, 1), (1, 2), (-1, 2)])
        starts = np.flatnonzero(clearance > _CLEARANCE_M)[:, None]
        ends = starts + steps @ (1, width)
        usable = clearance[ends] > _CLEARANCE_M
        weights = (cost[starts] + cost[ends]) * np.hypot(*steps.T)
        pairs = np.broadcast_to(starts, ends.shape)[usable], ends[usable]
        return csr_array((weights[usable], pairs), shape=(len(cost), len(cost)))

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """Metres from each point to the nearest thing in the way."""
        columns, rows = self._cells(points).T
        return self._clearance.take(rows * self._clearance.shape[1] + columns, mode="clip")

    def is_free(self, points: np.ndarray) -> bool:
        """Whether the robot fits at all these points."""
        return bool((self.clearance(points) > _CLEARANCE_M).all())

    def occupied(self) -> np.ndarray:
        """Points (n, 2) along the outlines of all that is in the way."""
        return (np.argwhere(self._clearance == 0)[:, ::-1] + 0.5) * CELL_M

    def _nearest_free(self, point: np.ndarray) -> int:
        free = np.flatnonzero(self._clearance > _CLEARANCE_M)
        rows, columns = np.divmod(free, self._clearance.shape[1])
        column, row = self._cells(point)
        return int(free[np.hypot(rows - row, columns - column).argmin()])

    def path(self, start: np.ndarray, goal: np.ndarray) -> np.ndarray | None:
        """Corners (n, 2) of the cheapest way, if there is one."""
        width = self._clearance.shape[1]
        first, last = self._nearest_free(start), self._nearest_free(goal)
        before = dijkstra(self._graph, False, last, return_predecessors=True)[1]
        cells = [first]
        while cells[-1] != last:
            cells.append(before[cells[-1]])
            if cells[-1] < 0:
                return None
        line = np.column_stack(np.divmod(cells, width)[::-1]).astype(np.int32)
        return (cv2.approxPolyDP(line, 1.5, closed=False)[:, 0] + 0.5) * CELL_M
