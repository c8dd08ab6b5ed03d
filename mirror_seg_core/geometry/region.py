"""Connected mirror pixels with their plane."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import FARTHEST_M, from_inverse
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.odometry import Motion

FALLBACK_M = 0.3
"""Where a mirror is put when nothing tells where it is."""
NEAREST_M = 0.05
FILLING_SHARE = 0.7
"""A mask over this much of the view leaves too little to judge it by."""
_TRUSTED_WITHIN_M = 3.0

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
    """`pixels` is a bool image of `window` (rows, columns).

    Each row p of `planes` gives inverse depth as p . ray; the nearest of them is the surface.
    """

    window: Window
    pixels: np.ndarray
    intrinsics: Intrinsics
    planes: np.ndarray
    confidence: float
    farthest: float
    """A limit in metres, for where a plane runs off towards its horizon."""
    trust: float = 0
    """Grows with each frame that finds these planes where the frame before expected them."""
    reach: np.ndarray | None = None
    """Further pixels of `window`, which belong to the mirror if they are measured behind it."""

    @property
    def distance(self) -> float:
        """Metres from the camera to the first plane."""
        return 1 / float(np.linalg.norm(self.planes[0]))

    @property
    def is_trusted(self) -> bool:
        return self.trust >= 1.5 and self.distance < _TRUSTED_WITHIN_M

    def after(self, motion: Motion) -> Region:
        """With its planes as the moved camera sees them, but no nearer than the fallback."""
        lengths = np.linalg.norm(self.planes, axis=1)
        left = np.maximum(1 - self.planes @ motion.step, np.minimum(FALLBACK_M * lengths, 1))
        return replace(self, planes=self.planes @ motion.rotation / left[:, None])

    def inverse_depths(self, window: Window) -> list[np.ndarray]:
        """Of each plane. The window's slices may have steps."""
        rows, columns = (np.arange(s.start, s.stop, s.step, dtype=np.float32) for s in window)
        fx, fy, cx, cy = map(float, vars(self.intrinsics).values())
        return [
            (b / fy * rows + (c - a * cx / fx - b * cy / fy))[:, None] + a / fx * columns
            for a, b, c in self.planes.tolist()
        ]

    def surface_depth(self, window: Window, dtype: np.dtype) -> np.ndarray:
        """As valid depth of this type."""
        inverse, *others = self.inverse_depths(window)
        for other in others:
            np.maximum(inverse, other, out=inverse)
        inverse.clip(1 / min(self.farthest, FARTHEST_M), 1 / NEAREST_M, out=inverse)
        return from_inverse(inverse, dtype)
