"""Drive a robot round a building: up to and along mirrors, and through doorways."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mirror_seg_core.synthesis.buildings import Building, Door
from mirror_seg_core.synthesis.floor_plan import FloorPlan
from mirror_seg_core.synthesis.mesh import Mesh
from mirror_seg_core.synthesis.rooms import Subject

STEP_S = 1 / 30
OPENING_S = 1.0
"""How long a door takes to open."""
WALKING_M_PER_S = 1.0
_SPEED_M_PER_S, _TURN_RAD_PER_S = 0.8, 1.4
_LOOKAHEAD_M = 0.25
_WAIT_FOR_DOOR_S, _WAIT_AT_OPEN_DOOR_S = 0.5, 2.4
_PASS_SHARE, _CROSSING_SHARE = 0.4, 0.15
_MOST_VISITS = 3
"""In each room."""
_ATTEMPTS = 30
DOORWAYS = {"doorway", "passage"}


@dataclass(frozen=True)
class Visit:
    """`manner` is "approach", "pass" (along a mirror) or "through"."""

    subject: Subject
    manner: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Crossing:
    """A person walks from `start` to `end`, and is there only meanwhile."""

    start: np.ndarray
    end: np.ndarray
    start_s: float

    def position(self, time_s: float) -> np.ndarray | None:
        share = (time_s - self.start_s) * WALKING_M_PER_S / np.linalg.norm(self.end - self.start)
        return self.start + share * (self.end - self.start) if 0 <= share <= 1 else None


class Blocked(Exception):
    """The furniture leaves no way round the building."""


def on_floor(subject: Subject, ahead: float, aside: float = 0.0) -> np.ndarray:
    x, y = subject.normal[:2]
    return subject.centre[:2] + ahead * np.array([x, y]) + aside * np.array([-y, x])


def line(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.linspace(start, end, 2 + int(np.linalg.norm(end - start) / 0.02))


def plan_floor(building: Building) -> FloorPlan:
    """With the doors open."""
    leaves = Mesh()
    for door in building.doors:
        door.add_leaf(leaves, 1)
    size = np.array([building.column_edges[-1], building.row_edges[-1]])
    return FloorPlan([building.mesh, leaves], size)


class Route:
    """One lap. `states` holds x, y and heading (from x towards y) for every `STEP_S`.

    A `second` lap runs the other way round, after the doors have opened and the people have left.
    """

    def __init__(
        self, rng: np.random.Generator, building: Building, floor: FloorPlan, second: bool = False
    ) -> None:
        self.rng, self.building, self.floor, self.second = rng, building, floor, second
        self.visits: list[Visit] = []
        self.crossings: list[Crossing] = []
        self.openings: list[tuple[Door, float]] = []
        """Each door with the time at which it starts to open."""
        rooms = list(range(len(building.rooms)))
        start = on_floor(building.exits[0 if second else -1], 0.6 if second else -0.9)
        self.states = [np.append(start, rng.uniform(-np.pi, np.pi))]
        for room in [0, *rooms[:0:-1]] if second else rooms:
            self._visit_room(room)
            self._leave(room)

    @property
    def now_s(self) -> float:
        return (len(self.states) - 1) * STEP_S

    @property
    def position(self) -> np.ndarray:
        return self.states[-1][:2]

    def _visit_room(self, room: int) -> None:
        links = [door.subject for door in self.building.doors] + self.building.exits
        wanted = [
            subject
            for subject in self.building.rooms[room].subjects
            if subject.bottom < 0.5
            and ("mirror" in subject.kind or subject.kind in {*DOORWAYS, "glass_door"})
            and not (subject.kind in DOORWAYS and self._is_among(subject, links))
        ]
        wanted = [wanted[index] for index in self.rng.permutation(len(wanted))[:_MOST_VISITS]]
        while wanted:
            distances = [np.linalg.norm(on_floor(each, 1.6) - self.position) for each in wanted]
            self._visit(room, wanted.pop(int(np.argmin(distances))))

    @staticmethod
    def _is_among(subject: Subject, links: list[Subject]) -> bool:
        """From either side."""
        return any(np.linalg.norm(subject.centre - link.centre) < 0.3 for link in links)

    def _visit(self, room: int, subject: Subject) -> None:
        passes = "mirror" in subject.kind and self.rng.random() < _PASS_SHARE
        runs = self._free_runs(room, subject, passes)
        if passes and not runs:
            passes, runs = False, self._free_runs(room, subject, False)
        if not runs:
            return
        run = min(runs, key=lambda run: float(np.linalg.norm(run[0] - self.position)))
        way = self.floor.path(self.position, run[0])
        if way is None or not self._within(room, way):
            return
        self._follow(way)
        self._face(run[-1])
        start_s = self.now_s
        if not passes and not self.second and self.rng.random() < _CROSSING_SHARE:
            self._wait_for_person(subject)
        self._follow(run[[0, -1]])
        self.visits.append(Visit(subject, "pass" if passes else "approach", start_s, self.now_s))

    def _free_runs(self, room: int, subject: Subject, passes: bool) -> list[np.ndarray]:
        draws = (self._draw_run(subject, passes) for _ in range(_ATTEMPTS))
        return [run for run in draws if self.floor.is_free(run) and self._within(room, run)][:8]

    def _draw_run(self, subject: Subject, passes: bool) -> np.ndarray:
        """A straight stretch along the subject, or up to it."""
        rng = self.rng
        if passes:
            side, ahead = rng.choice([-1, 1]), rng.uniform(0.45, 0.85)
            start = on_floor(subject, ahead, side * (subject.width / 2 + rng.uniform(0.7, 1.6)))
            return line(start, on_floor(subject, ahead, -side * subject.width / 4))
        angle = rng.uniform(-0.6, 0.6)
        away = np.array([np.cos(angle), np.sin(angle)])
        far, near = rng.uniform(1.6, 2.6), rng.uniform(0.4, 0.85)
        return line(on_floor(subject, *far * away), on_floor(subject, *near * away))

    def _within(self, room: int, points: np.ndarray) -> bool:
        inside = points - self.building.corners[room]
        return bool(((inside > 0) & (inside < self.building.rooms[room].size[:2])).all())

    def _wait_for_person(self, subject: Subject) -> None:
        ahead, side = self.rng.uniform(0.4, 1.0), self.rng.choice([-1, 1])
        for half_m in (1.4, 1.0, 0.7):
            start, end = (on_floor(subject, ahead, sign * half_m) for sign in (side, -side))
            if self.floor.is_free(line(start, end)):
                self.crossings.append(Crossing(start, end, self.now_s + 0.4))
                self._wait(0.8 + half_m / WALKING_M_PER_S)
                return

    def _leave(self, room: int) -> None:
        link = self.building.exits[room - 1 if self.second else room]
        near, beyond = (-1.0, 0.6) if self.second else (0.9, -0.9)
        way = self.floor.path(self.position, on_floor(link, near))
        if way is None or not self._within(room, way):
            raise Blocked
        start_s = self.now_s
        self._follow(way)
        for door in self.building.doors:
            if door.subject is link and not self.second:
                self._face(link.centre[:2])
                self._wait(_WAIT_FOR_DOOR_S)
                self.openings.append((door, self.now_s))
                self._wait(OPENING_S + _WAIT_AT_OPEN_DOOR_S)
                start_s = self.now_s
        way = self.floor.path(self.position, on_floor(link, beyond))
        if way is None or np.linalg.norm(way - link.centre[:2], axis=1).max() > 1.2:
            raise Blocked
        self._follow(way)
        self.visits.append(Visit(link, "through", start_s, self.now_s))

    def _wait(self, seconds: float) -> None:
        self.states += self.states[-1:] * round(seconds / STEP_S)

    def _steer(self, target: np.ndarray, speed: float) -> float:
        """One step towards `target`, slower the farther there is to turn; returns that angle."""
        x, y, heading = self.states[-1]
        error = (np.arctan2(target[1] - y, target[0] - x) - heading + np.pi) % (2 * np.pi) - np.pi
        heading += np.clip(6 * error, -_TURN_RAD_PER_S, _TURN_RAD_PER_S) * STEP_S
        step = speed * max(1 - abs(error), 0) * STEP_S
        self.states.append(
            np.array([x + step * np.cos(heading), y + step * np.sin(heading), heading])
        )
        return abs(error)

    def _face(self, target: np.ndarray) -> None:
        while self._steer(target, 0) > 0.25:
            pass

    def _follow(self, corners: np.ndarray) -> None:
        """Pure pursuit, to within a short step of the last corner."""
        for start, end in pairwise(corners):
            for point in line(start, end):
                while np.linalg.norm(point - self.position) > _LOOKAHEAD_M:
                    self._steer(point, _SPEED_M_PER_S)
        while np.linalg.norm(corners[-1] - self.position) > 0.06:
            self._steer(corners[-1], _SPEED_M_PER_S)
