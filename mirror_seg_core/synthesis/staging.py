"""Stage a tour: a building, a robot's two laps of it, and the doors and people that move."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.synthesis import buildings, lidar, routes
from mirror_seg_core.synthesis.cameras import Camera
from mirror_seg_core.synthesis.furniture import Piece, load_patches
from mirror_seg_core.synthesis.localisation import localise
from mirror_seg_core.synthesis.materials import Palette
from mirror_seg_core.synthesis.mesh import Finish, Mesh, placement
from mirror_seg_core.synthesis.renderer import BuildingRenderer, Rendering
from mirror_seg_core.synthesis.rooms import Subject, build_robot
from mirror_seg_core.synthesis.routes import OPENING_S, STEP_S, Route
from mirror_seg_core.synthesis.tours import RATE_HZ, START_S, Lap
from mirror_seg_core.synthesis.tracing import Tracer

_STEPS_PER_FRAME = round(1 / RATE_HZ / STEP_S)
_PAUSE_S = 60
"""Between the laps."""
_KINDS = {Finish.MIRROR: "mirror", Finish.GLASS: "glass"}


def _build_and_drive(
    rng: np.random.Generator, catalogue: Sequence[Piece], photos: Sequence[Path]
) -> tuple[buildings.Building, Route, Route]:
    while True:
        building = buildings.build(rng, catalogue, photos)
        floor = routes.plan_floor(building)
        with contextlib.suppress(routes.Blocked):
            return building, Route(rng, building, floor), Route(rng, building, floor, second=True)


def _panes(mesh: Mesh, from_s: float = 0, until_s: float | None = None) -> list[dict[str, Any]]:
    """Each pane is a polygon that was cut into a fan of triangles."""
    return [
        {
            "kind": _KINDS[patch.material.finish],
            "corners": np.vstack([patch.triangles[0, :2], patch.triangles[:, 2]]).tolist(),
            "from_s": from_s,
            "until_s": until_s,
        }
        for patch in mesh.patches
        if patch.material.finish in _KINDS
    ]


def _describe(subject: Subject) -> dict[str, Any]:
    centre, normal = subject.centre.tolist(), subject.normal.tolist()
    return {"kind": subject.kind, "centre": centre, "normal": normal, "width": subject.width}


class Stage:
    def __init__(
        self,
        rng: np.random.Generator,
        catalogue: Sequence[Piece],
        photos: Sequence[Path],
        size: tuple[int, int],
        most_frames: int,
    ) -> None:
        self.rng, self.size = rng, size
        self.building, self.route, self.second_route = _build_and_drive(rng, catalogue, photos)
        self.states = np.array(self.route.states[::_STEPS_PER_FRAME][:most_frames])
        robot = build_robot(Palette(rng, photos))
        self.renderer = BuildingRenderer(self.building, robot, ambient=rng.uniform(0.25, 0.8))
        self.intrinsics = Intrinsics.from_field_of_view(rng.uniform(60, 90), *size)
        self.height, self.pitch = rng.uniform(0.3, 1.0), rng.normal(0, 0.04)
        self.lidar_mount = placement((0, 0, rng.uniform(0.15, 0.35)))
        self.lidar_loss = lidar.draw_loss(rng)
        people = [piece for piece in catalogue if piece.name.lower().endswith("male")]
        people = [piece for piece in people if piece.size[2] > 1.5]
        self.person = people[rng.integers(len(people))] if people else None

    def _camera(self, x: float, y: float, heading: float) -> Camera:
        position = np.array([x, y, self.height])
        return Camera(self.size, self.intrinsics, position, heading - np.pi / 2, self.pitch)

    def _moving_state(self, time_s: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """How open each door is; and x, y and yaw of the person, if one is crossing."""
        openness = (np.clip((time_s - at) / OPENING_S, 0, 1) for _, at in self.route.openings)
        person: tuple[float, ...] = ()
        for crossing in self.route.crossings:
            if (position := crossing.position(time_s)) is not None:
                east, north = crossing.end - crossing.start
                person = (*position, np.arctan2(-east, north))
        return tuple(openness), person

    def _stretches(self, times_s: np.ndarray) -> Iterator[list[int]]:
        """Runs of indices during which nothing moves, each with the renderer set up for it."""
        states = [self._moving_state(time_s) for time_s in times_s]
        for (openness, person), indices in groupby(range(len(states)), states.__getitem__):
            mesh = Mesh()
            for (door, _), share in zip(self.route.openings, openness, strict=True):
                door.add_leaf(mesh, share)
            if person and self.person:
                spot = mesh.at((person[0], person[1], 0), person[2])
                for patch in load_patches(self.person):
                    spot.at((0, -self.person.size[1] / 2, 0)).add(patch)
            self.renderer.movers = Tracer(mesh) if mesh.patches else None
            yield list(indices)

    def views(self, every: int = 1, lap: int = 0) -> Iterator[tuple[Camera, Rendering]]:
        states, start_s = self._laps[lap]
        chosen = np.arange(0, len(states), every)
        for indices in self._stretches(start_s + chosen / RATE_HZ):
            for index in chosen[indices].tolist():
                camera = self._camera(*states[index])
                yield camera, self.renderer.render(camera, seed=index)

    @property
    def _laps(self) -> list[tuple[np.ndarray, float]]:
        """For each lap, the robot's x, y and heading at every frame, and when it starts."""
        again = np.array(self.second_route.states[::_STEPS_PER_FRAME])
        return [(self.states, 0), (again, self.route.now_s + _PAUSE_S)]

    def laps(self) -> list[Lap]:
        return [self._lap(states, start_s) for states, start_s in self._laps]

    def _lap(self, states: np.ndarray, start_s: float) -> Lap:
        times_s = start_s + np.arange(len(states)) / RATE_HZ
        poses = np.array([placement((x, y, 0), heading) for x, y, heading in states])
        positions, bearings = (poses @ self.lidar_mount)[:, :3, 3], states[:, 2:] + lidar.ANGLES
        parts = [self.renderer.beams(positions[i], bearings[i]) for i in self._stretches(times_s)]
        beams = lidar.Beams(*map(np.concatenate, zip(*parts, strict=True)))
        ranges = lidar.measure_ranges(beams, self.lidar_loss, self.rng)
        estimates = localise(self.rng, times_s, poses)
        return Lap(START_S + times_s, poses, *estimates, ranges, beams.first, beams.reflected)

    def truth(self) -> dict[str, Any]:
        """Times are stamps; positions are in the map frame."""
        panes = _panes(self.building.mesh)
        for door, time_s in self.route.openings:
            shut, opened = Mesh(), Mesh()
            door.add_leaf(shut, 0)
            door.add_leaf(opened, 1)
            panes += _panes(shut, until_s=START_S + time_s)
            panes += _panes(opened, from_s=START_S + time_s + OPENING_S)
        visits = [
            _describe(visit.subject)
            | {"manner": visit.manner}
            | {"from_s": START_S + visit.start_s, "until_s": START_S + visit.end_s}
            for visit in self.route.visits
        ]
        return {
            "camera_mount": self._camera(0, 0, 0).pose.tolist(),
            "lidar_mount": self.lidar_mount.tolist(),
            "lidar_loss": self.lidar_loss,
            "panes": panes,
            "fixtures": [_describe(each) for room in self.building.rooms for each in room.subjects],
            "visits": visits,
            "crossings_s": [START_S + crossing.start_s for crossing in self.route.crossings],
        }
