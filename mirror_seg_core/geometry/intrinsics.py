"""The pinhole camera model."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mirror_seg_core.errors import MirrorSegError


def rescaling(x: float, y: float) -> np.ndarray:
    """What a camera matrix is multiplied by when its image is resized by these factors."""
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


@dataclass(frozen=True)
class Intrinsics:
    """Focal lengths and principal point of the depth image, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        finite = all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy)))
        if not finite or self.fx <= 0 or self.fy <= 0:
            raise MirrorSegError(
                f"{self} needs finite values and positive focal lengths; calibrate the camera."
            )

    @classmethod
    def from_field_of_view(cls, degrees: float, width: int, height: int) -> Intrinsics:
        """A centred camera with square pixels that sees `degrees` along its longer side."""
        focal = max(width, height) / 2 / math.tan(math.radians(degrees) / 2)
        return cls(focal, focal, (width - 1) / 2, (height - 1) / 2)

    @classmethod
    def parse(cls, text: str, source: str) -> Intrinsics:
        """Read `fx fy cx cy` or a 3x3 camera matrix, separated by commas or white space."""
        try:
            values = [float(word) for word in re.sub(r"[,;\[\]()]", " ", text).split()]
        except ValueError:
            values = []
        if len(values) == 4:
            return cls(*values)
        if len(values) == 9 and values[6:] == [0, 0, 1]:
            return cls(values[0], values[4], values[2], values[5])
        raise MirrorSegError(
            f"{source} holds no intrinsics; give fx,fy,cx,cy or a row-major 3x3 camera matrix."
        )

    @classmethod
    def read(cls, path: Path) -> Intrinsics:
        try:
            return cls.parse(path.read_text("utf-8-sig", errors="replace"), str(path))
        except OSError as error:
            raise MirrorSegError(f"{path} cannot be read: {error.strerror}.") from error

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, self.matrix, "%.4f")

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def resized(self, x: float, y: float) -> Intrinsics:
        """For the same image, resized by these factors."""
        return Intrinsics(
            self.fx * x, self.fy * y, (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        )

    def rays(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Directions (..., 3) through these pixels with z = 1, so that ray * depth is a point."""
        rays = np.ones((*np.shape(columns), 3))
        rays[..., 0], rays[..., 1] = (columns - self.cx) / self.fx, (rows - self.cy) / self.fy
        return rays
