"""Where cameras stand and how they move."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.synthesis.mesh import placement
from mirror_seg_core.synthesis.rooms import Room, Subject

_ATTEMPTS = 60


@dataclass(frozen=True)
class Camera:
    """Yaw 0 looks along +y, and positive pitch looks up. Angles are in radians."""

    size: tuple[int, int]
    intrinsics: Intrinsics
    position: np.ndarray
    yaw: float
    pitch: float = 0.0
    roll: float = 0.0

    @property
    def pose(self) -> np.ndarray:
        """4x4, from the optical frame (x right, y down, z forward) to the room."""
        x, y, z = self.position
        return placement((x, y, z), self.yaw, self.pitch - np.pi / 2) @ placement(yaw=self.roll)


def _yaw_of(direction: np.ndarray) -> float:
    return float(np.arctan2(-direction[0], direction[1]))


def _turned(direction: np.ndarray, angle: float) -> np.ndarray:
    return placement(yaw=angle)[:3, :3] @ direction


def _interest(subject: Subject) -> float:
    if "mirror" in subject.kind:
        return 2.0
    return {"bare_wall": 0.25, "doorway": 1.5, "passage": 1.5}.get(subject.kind, 1.0)


def random_view(rng: np.random.Generator, room: Room, pixels: int) -> tuple[Camera, Subject] | None:
    """A camera of about `pixels` pixels that looks roughly at one fixture, if one fits."""
    aspect = rng.choice([4 / 3, 16 / 9, 3 / 4], p=[0.72, 0.2, 0.08])
    size = round((pixels * aspect) ** 0.5), round((pixels / aspect) ** 0.5)
    field_of_view = 55 + 45 * rng.random() ** 1.5
    weights = np.array([_interest(subject) for subject in room.subjects])
    close_up = rng.random() < (0.5 if room.style == "lift" else 0.12)
    for _ in range(_ATTEMPTS):
        subject = room.subjects[rng.choice(len(weights), p=weights / weights.sum())]
        distance = rng.uniform(0.3, 1.2) if close_up else rng.uniform(1.2, 5)
        position = subject.centre + distance * _turned(subject.normal, rng.uniform(-1.1, 1.1))
        low = rng.random() < (0.65 if subject.bottom < 0.5 else 0.25)
        position[2] = rng.uniform(0.2, 0.8) if low else rng.uniform(0.8, 1.6)
        if room.is_free(position, 0.2):
            towards = subject.centre - position
            yaw = _yaw_of(towards) + np.radians(field_of_view) * rng.normal(0, 0.2)
            pitch = rng.uniform(0, 0.6) * np.arctan2(towards[2], distance)
            pitch += rng.normal(0.02 if low else -0.13, 0.1)
            if not low and rng.random() < 0.12:
                pitch -= rng.uniform(0.2, 0.6)
            intrinsics = Intrinsics.from_field_of_view(field_of_view, *size)
            return Camera(size, intrinsics, position, yaw, pitch, rng.normal(0, 0.03)), subject
    return None


def approach(
    rng: np.random.Generator, room: Room, subject: Subject, size: tuple[int, int], frames: int
) -> list[Camera] | None:
    """A robot's swaying drive from 2.2 m or more away up to `subject`, if the floor is free."""
    intrinsics = Intrinsics.from_field_of_view(rng.uniform(60, 90), *size)
    height, pitch = rng.uniform(0.25, 1.0), rng.normal(0, 0.04)
    for _ in range(_ATTEMPTS):
        away = _turned(subject.normal, rng.uniform(-0.5, 0.5))
        distances = np.linspace(rng.uniform(2.2, 3.2), 0.25, frames)
        path = subject.centre + distances[:, None] * away
        path[:, 2] = height
        if all(room.is_free(point, 0.15) for point in path):
            sway = 0.08 * np.sin(2.5 * distances + rng.uniform(0, 7))
            return [
                Camera(size, intrinsics, point, _yaw_of(-away) + turn, pitch)
                for point, turn in zip(path, sway, strict=True)
            ]
    return None
