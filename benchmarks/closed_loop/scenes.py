"""Find a place for one run in a random building: a mirror, an open doorway or a mirrored door."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mirror_seg_core.synthesis import buildings
from mirror_seg_core.synthesis.buildings import Building
from mirror_seg_core.synthesis.fixtures import FLOOR_MIRRORS
from mirror_seg_core.synthesis.floor_plan import FloorPlan
from mirror_seg_core.synthesis.furniture import Piece
from mirror_seg_core.synthesis.mesh import Finish
from mirror_seg_core.synthesis.rooms import Subject
from mirror_seg_core.synthesis.routes import DOORWAYS, line, on_floor, plan_floor

CELL_M = 0.05
_BEFORE_M, _BEYOND_M, _ASKEW_RAD = (1.9, 2.8), (1.1, 1.8), 0.35
_CLEARANCE_M = 0.32
"""All along the real way."""
_DETOUR_M, _LONGEST_WAY_M = 0.6, 7.5
_NARROWEST_MIRROR_M = 0.7
_MIRROR_FACE_M = 0.1
"""A mirror's frame reaches no farther into the room."""
_ATTEMPTS = 12
_MIRRORS = {builder.__name__ for builder in FLOOR_MIRRORS}


@dataclass(frozen=True)
class Scene:
    """The straight line from `start` to `goal`, both x and y, leads through `subject`."""

    building: Building
    floor: FloorPlan
    subject: Subject
    start: np.ndarray
    goal: np.ndarray

    @property
    def size(self) -> np.ndarray:
        return _size(self.building)

    def offsets(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the points are in front of the subject, and to either side of its centre."""
        offsets, (x, y) = points - self.subject.centre[:2], self.subject.normal[:2]
        return offsets @ (x, y), np.abs(offsets @ (-y, x))

    def static_map(self) -> np.ndarray:
        """Occupied cells (rows, columns). A mirror is a gap, as in a map made with a lidar."""
        points = self.floor.occupied()
        if self.subject.kind in _MIRRORS:
            (ahead, aside), goal_ahead = self.offsets(points), self.offsets(self.goal)[0]
            behind = (ahead < _MIRROR_FACE_M) & (ahead > goal_ahead)
            points = points[~(behind & (aside < self.subject.width / 2))]
        occupied = np.zeros(np.ceil(self.size / CELL_M).astype(int)[::-1], bool)
        occupied[tuple((points // CELL_M).astype(int).T[::-1])] = True
        return occupied


def ends_of(subject: Subject) -> np.ndarray:
    """Its left and right end on the floor."""
    return np.array([on_floor(subject, 0, side * subject.width / 2) for side in (-1, 1)])


def mirrors(building: Building) -> list[Subject]:
    subjects = (subject for room in building.rooms for subject in room.subjects)
    return [s for s in subjects if s.kind in _MIRRORS and s.width > _NARROWEST_MIRROR_M]


def doorways(building: Building) -> list[Subject]:
    return [subject for subject in building.exits if subject.kind in DOORWAYS]


def mirrored_doors(building: Building) -> list[Subject]:
    return [door.subject for door in building.doors if door.face.finish == Finish.MIRROR]


Candidates = Callable[[Building], list[Subject]]


def find_scene(
    rng: np.random.Generator, catalogue: Sequence[Piece], candidates: Candidates
) -> Scene:
    while True:
        building = buildings.build(rng, catalogue, [])
        subjects = [each for each in candidates(building) if _has_room_behind(building, each)]
        if not subjects:
            continue
        floor = plan_floor(building)
        for index in rng.permutation(len(subjects)).repeat(_ATTEMPTS):
            subject, angle = subjects[index], rng.uniform(-_ASKEW_RAD, _ASKEW_RAD)
            away = np.array([np.cos(angle), np.sin(angle)])
            start = on_floor(subject, *rng.uniform(*_BEFORE_M) * away)
            goal = on_floor(subject, *-rng.uniform(*_BEYOND_M) * away)
            scene = Scene(building, floor, subject, start, goal)
            if _is_drivable(scene):
                return scene


def _size(building: Building) -> np.ndarray:
    return np.array([building.column_edges[-1], building.row_edges[-1]])


def _is_inside(building: Building, points: np.ndarray) -> bool:
    return bool(((points > 0) & (points < _size(building))).all())


def _has_room_behind(building: Building, subject: Subject) -> bool:
    return _is_inside(building, on_floor(subject, -_BEYOND_M[1]))


def _is_drivable(scene: Scene) -> bool:
    """The robot has a clear run up to the subject, and the real way is short and wide enough."""
    ends, centre = np.array([scene.start, scene.goal]), scene.subject.centre[:2]
    run_up = line(scene.start, (scene.start + 3 * centre) / 4)
    if not _is_inside(scene.building, ends):
        return False
    if scene.floor.clearance(np.vstack([run_up, ends])).min() < _CLEARANCE_M:
        return False
    corners = scene.floor.path(*ends)
    if corners is None:
        return False
    way = np.vstack([line(*leg) for leg in pairwise(corners)])
    length_m = np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()
    is_detour = length_m > np.linalg.norm(scene.goal - scene.start) + _DETOUR_M
    return bool(
        is_detour == (scene.subject.kind in _MIRRORS)
        and length_m < _LONGEST_WAY_M
        and scene.floor.clearance(way).min() >= _CLEARANCE_M
    )
