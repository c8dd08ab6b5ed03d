"""Collect coloured triangles into the one merged mesh that a room is rendered from."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

TILE = 128
"""Side of every texture, in pixels. One size lets a room keep them all in one array."""

Triple = tuple[float, float, float]

_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)])
_FACES = np.array([np.insert(_SQUARE, axis, side, 1) for axis in range(3) for side in range(2)])
"""The corners of a unit cube's triangles, face by face; then the axes along which each lies."""
_FACE_AXES = np.array([(1, 2), (0, 2), (0, 1)]).repeat(2, 0)[:, None]


class Finish(IntEnum):
    MATTE = 0
    MIRROR = 1
    GLASS = 2
    GLOWING = 3


@dataclass(frozen=True, eq=False)
class Material:
    """`colour` multiplies the sRGB `texture`, which repeats every `repeat` metres (0: stretch)."""

    colour: Triple = (1.0, 1.0, 1.0)
    texture: np.ndarray | None = None
    repeat: float = 1.0
    gloss: float = 0.0
    finish: Finish = Finish.MATTE


@dataclass(frozen=True)
class Patch:
    """Triangles (n, 3, 3) of one material, with texture coordinates (n, 3, 2)."""

    triangles: np.ndarray
    uv: np.ndarray
    material: Material


def placement(position: Triple = (0, 0, 0), yaw: float = 0.0, tilt: float = 0.0) -> np.ndarray:
    """A 4x4 transform: tilt about x, then turn about z (up), then move."""
    turn = [[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]]
    lean = [[1, 0, 0], [0, np.cos(tilt), -np.sin(tilt)], [0, np.sin(tilt), np.cos(tilt)]]
    transform = np.eye(4)
    transform[:3, :3] = np.array(turn) @ np.array(lean)
    transform[:3, 3] = position
    return transform


class Mesh:
    """A list of patches, and the local frame in which new ones are given.

    In a wall's frame x runs along the wall, y points into the room and z is up.
    """

    def __init__(self) -> None:
        self.patches: list[Patch] = []
        self.frame = np.eye(4)

    def at(self, position: Triple = (0, 0, 0), yaw: float = 0.0, tilt: float = 0.0) -> Mesh:
        """The same mesh, seen from a frame placed within this one."""
        moved = copy.copy(self)
        moved.frame = self.frame @ placement(position, yaw, tilt)
        return moved

    def to_world(self, points: np.ndarray | Triple) -> np.ndarray:
        return np.asarray(points) @ self.frame[:3, :3].T + self.frame[:3, 3]

    def add(self, patch: Patch, scale: float | np.ndarray = 1.0) -> None:
        self.patches.append(Patch(self.to_world(patch.triangles * scale), patch.uv, patch.material))

    def polygon(self, corners: np.ndarray, material: Material) -> None:
        """A convex polygon (n, 3) that is flat along one axis of the local frame."""
        flat = np.delete(corners, np.ptp(corners, axis=0).argmin(), axis=1)
        if material.repeat:
            uv = flat / material.repeat
        else:
            uv = (flat - flat.min(0)) / np.maximum(np.ptp(flat, axis=0), 1e-6)
        fan = np.array([(0, i, i + 1) for i in range(1, len(corners) - 1)])
        self.add(Patch(corners[fan], uv[fan], material))

    def panel(
        self, x0: float, x1: float, z0: float, z1: float, y: float, material: Material
    ) -> None:
        """An upright rectangle."""
        self.polygon(np.array([(x0, y, z0), (x1, y, z0), (x1, y, z1), (x0, y, z1)]), material)

    def box(self, low: Triple, high: Triple, material: Material) -> None:
        if min(np.subtract(high, low)) < 1e-4:
            return
        bounds = np.array([low, high])
        uv = bounds[_SQUARE, _FACE_AXES] / material.repeat if material.repeat else _SQUARE
        uv = np.broadcast_to(uv, (6, 6, 2)).reshape(12, 3, 2)
        self.add(Patch(bounds[_FACES, range(3)].reshape(12, 3, 3), uv, material))

    def border(
        self,
        area: tuple[float, float, float, float],
        width: float,
        y: tuple[float, float],
        material: Material,
    ) -> None:
        """Four bars round the upright rectangle `area` = (x0, x1, z0, z1), spanning `y`."""
        x0, x1, z0, z1 = area
        self.box((x0 - width, y[0], z0), (x0, y[1], z1), material)
        self.box((x1, y[0], z0), (x1 + width, y[1], z1), material)
        self.box((x0 - width, y[0], z1), (x1 + width, y[1], z1 + width), material)
        self.box((x0 - width, y[0], z0 - width), (x1 + width, y[1], z0), material)
