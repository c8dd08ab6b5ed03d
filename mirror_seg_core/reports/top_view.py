"""The occupancy map that a lidar's scans give, drawn from above."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from mirror_seg_core.frame import Scan
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.reports.pictures import SURFACE_COLOURS, side_by_side

_LONGEST_BEAM_M = 8.0
"""A longer beam clears this far, and marks nothing."""
_MOST_CELLS = 2048
"""Along either side. A map that outgrows this gets coarser, which bounds its memory."""
_OCCUPIED_SHARE, _FEWEST_HITS = 0.25, 2
"""A cell is occupied if a beam ended in it in this share of the scans that reached it."""
_UNKNOWN, _FREE, _OCCUPIED, _PATH = (205, 205, 205), (255, 255, 255), (0, 0, 0), (30, 110, 230)


class LidarMap:
    """Counts, for each cell of the floor, the scans that ended in it and that reached it."""

    def __init__(self, cell_m: float = 0.05) -> None:
        self.cell_m = cell_m
        self._corner = np.zeros(2)
        self._counts = np.zeros((0, 0, 3), np.int32)
        """Rows run along y. For each cell: hits, scans that reached it, and the lidar's visits."""

    def add(self, scan: Scan, ranges: np.ndarray | None = None) -> None:
        """With `ranges` in place of the scan's own. A scan without a pose is left out."""
        if scan.pose is None:
            return
        ranges = scan.ranges if ranges is None else ranges
        valid = (ranges >= scan.range_min) & (ranges <= scan.range_max)
        lengths = np.minimum(np.where(valid, ranges, 0), _LONGEST_BEAM_M)
        beams = np.column_stack([np.cos(scan.angles), np.sin(scan.angles)]) * lengths[:, None]
        origin = scan.pose.matrix[:2, 3]
        points = np.vstack([origin, origin + beams @ scan.pose.matrix[:2, :2].T])
        self._cover(points.min(0), points.max(0))
        cells = ((points - self._corner) / self.cell_m).astype(np.int32)
        left, top, width, height = cv2.boundingRect(cells)
        cells -= (left, top)
        hit, reached, visited = np.zeros((3, height, width), np.uint8)
        ends = cells[1:][valid & (ranges < _LONGEST_BEAM_M)]
        hit[ends[:, 1], ends[:, 0]] = visited[cells[0, 1], cells[0, 0]] = 1
        rays = np.stack(np.broadcast_arrays(cells[0], cells[1:]), 1)
        cv2.polylines(reached, np.ascontiguousarray(rays), False, 1)
        self._counts[top : top + height, left : left + width] += cv2.merge([hit, reached, visited])

    def _cover(self, low: np.ndarray, high: np.ndarray) -> None:
        """Grow the grid until it holds this rectangle."""
        if not self._counts.size:
            self._corner = np.floor(low / self.cell_m) * self.cell_m
        while True:
            size = np.array(self._counts.shape[1::-1])
            before = np.maximum(np.ceil((self._corner - low) / self.cell_m), 0)
            after = np.maximum((high - self._corner) // self.cell_m + 2 - size, 0)
            if (before + size + after).max() <= _MOST_CELLS:
                break
            even = np.pad(self._counts, ((0, size[1] % 2), (0, size[0] % 2), (0, 0)))
            self._counts = np.maximum.reduce([even[y::2, x::2] for y in (0, 1) for x in (0, 1)])
            self.cell_m *= 2
        if before.any() or after.any():
            (left, top), (right, bottom) = before.astype(int), after.astype(int)
            self._counts = np.pad(self._counts, ((top, bottom), (left, right), (0, 0)))
            self._corner = self._corner - before * self.cell_m

    def _centres(self, chosen: np.ndarray) -> np.ndarray:
        return self._corner + (np.argwhere(chosen)[:, ::-1] + 0.5) * self.cell_m

    @property
    def _is_occupied(self) -> np.ndarray:
        hits, reached = self._counts[..., 0], self._counts[..., 1]
        return (hits >= _FEWEST_HITS) & (hits >= _OCCUPIED_SHARE * reached)

    @property
    def occupied(self) -> np.ndarray:
        """The centres (n, 2) of the occupied cells."""
        return self._centres(self._is_occupied)

    @property
    def known(self) -> np.ndarray:
        """The centres (n, 2) of the cells that a beam has reached."""
        return self._centres(self._counts[..., 1] > 0)

    def draw(
        self, to_pixels: np.ndarray, size: tuple[int, int], with_path: bool = True
    ) -> np.ndarray:
        """RGB of this (width, height). `to_pixels` (2, 3) takes the world's x and y to it."""
        colours = np.full((*np.maximum(self._counts.shape[:2], 1), 3), _UNKNOWN, np.uint8)
        if self._counts.size:
            colours[self._counts[..., 1] > 0] = _FREE
            colours[self._is_occupied] = _OCCUPIED
            colours[(self._counts[..., 2] > 0) & with_path] = _PATH
        x, y = self._corner + self.cell_m / 2
        to_world = np.array([[self.cell_m, 0, x], [0, self.cell_m, y], [0, 0, 1]])
        return cv2.warpAffine(
            colours, to_pixels @ to_world, size, flags=cv2.INTER_NEAREST, borderValue=_UNKNOWN
        )


def top_view(
    maps: Mapping[str, LidarMap], surfaces: Sequence[Surface] = (), height: int = 480
) -> np.ndarray:
    """The maps side by side at one scale, with y up. The last one also shows `surfaces`, which are
    in the world frame: mirrors in magenta and glass in cyan. The lidar's path is blue."""
    points = np.vstack(
        [each.known for each in maps.values()] + [s.outline[:, :2] for s in surfaces]
    )
    points = points if len(points) else np.zeros((1, 2))
    extent = np.ptp(points, axis=0) + 1
    width = int(height * np.clip(extent[0] / extent[1], 0.75, 1.5))
    scale = min(np.divide((width, height), extent))
    x, y = (points.min(0) + points.max(0)) / 2
    to_pixels = np.array([[scale, 0, width / 2 - scale * x], [0, -scale, height / 2 + scale * y]])
    panels = {title: each.draw(to_pixels, (width, height)) for title, each in maps.items()}
    last = next(reversed(panels.values()))
    for surface in surfaces:
        outline = np.rint(surface.outline[:, :2] @ to_pixels[:, :2].T + to_pixels[:, 2])
        colour = SURFACE_COLOURS[surface.kind]
        cv2.polylines(last, [outline.astype(np.int32)], True, colour, 2, cv2.LINE_AA)
    return side_by_side(panels, height)
