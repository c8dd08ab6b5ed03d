"""Mirrors and glass as polygons in space."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mirror_seg_core.geometry.rigid import cross

MIRROR, GLASS = "mirror", "glass"
State = Literal["tentative", "confirmed", "drawn"]


@dataclass(frozen=True)
class Surface:
    """normal . point + offset = 0, in metres: in the optical frame in a `Result`, and in the world
    frame in a map."""

    normal: np.ndarray
    """A unit vector. In a `Result` it faces the camera."""
    offset: float
    outline: np.ndarray
    """The corners (n, 3) of a convex polygon. In a `Result`, of what is visible."""
    confidence: float
    """The chance that the plane is within 5% of the true depth. In a `Result` it is 0 for one that
    this frame did not measure: remembered, drawn or guessed."""
    kind: str = MIRROR
    id: int = 0
    """Stays the same while a tracker knows the surface; 0 without one."""
    state: State = "tentative"
    belief: float = 0.5
    """That the surface is real, from 0 to 1."""


def plane_of(corners: np.ndarray) -> tuple[np.ndarray, float]:
    """The normal and the offset of a flat polygon (n, 3)."""
    centre = corners.mean(0)
    normal = cross(corners - centre, np.roll(corners, -1, 0) - centre).sum(0)
    normal /= max(np.sqrt(normal @ normal), 1e-12)
    return normal, -float(normal @ centre)


def as_quads(corners: np.ndarray) -> np.ndarray:
    """(q, 4, 3) that together cover a convex polygon (n, 3)."""
    last = len(corners) - 1
    return corners[np.array([(0, k, k + 1, min(k + 2, last)) for k in range(1, last, 2)])]
