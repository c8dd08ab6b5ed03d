"""Connected mirror pixels with their plane."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import FARTHEST_M, from_inverse
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.surfaces import MIRROR, Surface

if TYPE_CHECKING:
    from mirror_seg_core.geometry.planes.border import Samples

NEAREST_M = 0.05
_OUTLINE_TOLERANCE_PX = 2

Window = tuple[slice, slice]


def cell_size(shape: tuple[int, ...]) -> int:
    """In pixels, of the coarse grid on which regions are found. Their windows start on it."""
    return max(1, max(shape) // 160)


def enlarge(
    cells: np.ndarray, shape: tuple[int, ...], spanned: np.ndarray, origin: tuple[int, int] = (0, 0)
) -> tuple[Window, np.ndarray]:
    """The window round the `spanned` cells in an image of `shape`, and the pixels of `cells` in it.

    Both grids are uint8, and start at the row and column `origin` of the image.
    """
    cell, (x, y, width, height) = cell_size(shape), cv2.boundingRect(spanned)
    part = cells[y : y + height, x : x + width]
    # OpenCV repeats columns faster than NumPy, but rows slower.
    pixels = cv2.resize(part, (width * cell, height), None, 0, 0, cv2.INTER_NEAREST).repeat(cell, 0)
    top, left = origin[0] + y * cell, origin[1] + x * cell
    pixels = pixels[: shape[0] - top, : shape[1] - left].view(bool)
    return (slice(top, top + len(pixels)), slice(left, left + pixels.shape[1])), pixels


@dataclass(frozen=True)
class Region:
    """Where one surface meets a frame's rays. `pixels` is a bool image of `window` (rows, columns).

    Each row p of `planes` gives inverse depth as p . ray; the nearest of them is the surface.
    """

    window: Window
    pixels: np.ndarray
    """Those that the network flagged."""
    intrinsics: Intrinsics
    planes: np.ndarray
    confidence: float
    farthest: float
    """A limit in metres, for where a plane runs off towards its horizon."""
    kind: str = MIRROR
    border: Samples | None = None
    """The depth round it; None if too little was measured to fit a plane to."""
    down: np.ndarray | None = None
    """The unit vector that its planes were fitted with."""
    margin: np.ndarray | None = None
    """Further pixels of `window`, which belong to the surface if they are measured behind it..."""
    fills_holes: bool = False
    """...or, with this, not measured at all."""
    surface: Surface | None = None
    """The known surface that it shows."""

    @property
    def distance(self) -> float:
        """Metres from the camera to the first plane."""
        return 1 / float(np.linalg.norm(self.planes[0]))

    def by_plane(self) -> list[Region]:
        """One region for each plane, with the pixels where that plane is the nearest."""
        if len(self.planes) == 1:
            return [self]
        first, second = self.inverse_depths(self.window)
        return [
            replace(
                self,
                pixels=self.pixels & own,
                margin=None if self.margin is None else self.margin & own,
                planes=plane[None],
            )
            for plane, own in zip(self.planes, (first >= second, first < second), strict=True)
        ]

    def inverse_depths(self, window: Window) -> list[np.ndarray]:
        """Of each plane. The window's slices may have steps."""
        rows, columns = (np.arange(s.start, s.stop, s.step, dtype=np.float32) for s in window)
        (fx, _, cx), (_, fy, cy), _ = self.intrinsics.matrix.tolist()
        return [
            (b / fy * rows + (c - a * cx / fx - b * cy / fy))[:, None] + a / fx * columns
            for a, b, c in self.planes.tolist()
        ]

    def surface_depth(self, window: Window, dtype: np.dtype) -> np.ndarray:
        """As valid depth of this type."""
        inverse, *others = self.inverse_depths(window)
        for other in others:
            np.maximum(inverse, other, out=inverse)
        least, most = 1 / min(self.farthest, FARTHEST_M), 1 / NEAREST_M
        corners = (
            inverse[:: max(len(inverse) - 1, 1), :: max(inverse.shape[1] - 1, 1)].ravel().tolist()
        )
        if others or min(corners) < least or max(corners) > most:
            inverse.clip(least, most, out=inverse)
        return from_inverse(inverse, dtype)


def describe_surfaces(regions: Sequence[Region], mask: np.ndarray) -> list[Surface]:
    """One for each known surface, or else each plane, that still has pixels in the final `mask`."""
    found: dict[int, tuple[Region, list[np.ndarray]]] = {}
    parts = (part for region in regions for part in region.by_plane())
    for number, part in enumerate(parts, 1):
        pixels = part.pixels if part.margin is None else part.pixels | part.margin
        contours, _ = cv2.findContours(
            (pixels & mask[part.window]).view(np.uint8),
            cv2.RETR_EXTERNAL,
            cv2.CHAIN_APPROX_SIMPLE,
            offset=(part.window[1].start, part.window[0].start),
        )
        if contours:
            key = part.surface.id if part.surface else -number
            found.setdefault(key, (part, []))[1].extend(contours)
    return [_visible_surface(region, contours) for region, contours in found.values()]


def _visible_surface(region: Region, contours: list[np.ndarray]) -> Surface:
    hull = cv2.convexHull(np.concatenate(contours))
    columns, rows = cv2.approxPolyDP(hull, _OUTLINE_TOLERANCE_PX, closed=True)[:, 0].T
    rays, plane, offset = region.intrinsics.rays(columns, rows), region.planes[0], region.distance
    outline = rays / np.clip(rays @ plane, 1 / region.farthest, 1 / NEAREST_M)[:, None]
    geometry = -plane * offset, offset, outline, region.confidence
    if known := region.surface:
        return Surface(*geometry, known.kind, known.id, known.state, known.belief)
    return Surface(*geometry, region.kind)
