"""Lay out a ring of connected rooms, dense in mirrors and doorways, for a robot to tour."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mirror_seg_core.synthesis import fixtures
from mirror_seg_core.synthesis.fixtures import WALL_THICKNESS, Bay, Builder, Fixture
from mirror_seg_core.synthesis.furniture import Piece
from mirror_seg_core.synthesis.mesh import Finish, Material, Mesh
from mirror_seg_core.synthesis.rooms import Room, RoomBuilder, Subject, footprint, walls_of

RING = [(0, 0), (1, 0), (2, 0), (2, 1), (1, 1), (0, 1)]
"""Column and row of each room. Each opens into the next, and the last into the first."""
_SIDES = [(0, -1), (1, 0), (0, 1), (-1, 0)]
"""The step to the neighbour behind each of a room's walls."""
_PARTY_WALL_M = WALL_THICKNESS + 0.001
"""Both rooms build the wall between them; this keeps the back of each inside the other."""
_ROOM_SIDE_M = (2.8, 4.6)
_SHORTEST_BAY_M = 1.0
_FURNITURE_SHARE = 0.55
"""Of a single room's, so that a robot can get about."""
_FLAT_MIRRORS = [builder for builder in fixtures.HUNG_MIRRORS if builder != fixtures.door_mirror]
_SIDE_OPENINGS: list[Builder] = [*fixtures.INDOOR_OPENINGS, *[fixtures.doorway] * 8]


def opening_door(bay: Bay) -> Fixture:
    """The frame only, since the leaf moves."""
    return fixtures.opening(bay, bay.door_area((0.8, 1.1)), 1)


@dataclass(frozen=True)
class Door:
    """A mirrored or glass door, which swings away from its `subject`'s side or slides aside."""

    subject: Subject
    bay: Bay
    area: fixtures.Area
    face: Material
    slides: bool

    def add_leaf(self, mesh: Mesh, openness: float) -> None:
        """`openness` runs from 0 to 1. A sliding leaf disappears into the wall."""
        x0, x1, _, top = self.area
        width = (x1 - x0) * (1 - openness * self.slides)
        if width < 0.1:
            return
        mesh = mesh.at()
        mesh.frame = self.bay.mesh.frame
        hinge = mesh.at((x0, -0.06, 0), 0 if self.slides else -openness * np.pi / 2)
        pane = (0.04, width - 0.04, 0.06, top - 0.04)
        hinge.border(pane, 0.04, (-0.02, 0.02), self.bay.trim)
        hinge.panel(*pane, 0.01, self.face)
        if self.face.finish == Finish.MIRROR:
            hinge.panel(*pane, -0.01, self.bay.trim)


@dataclass
class Building:
    """All rooms share `mesh`. Room k spans from `corners[k]` to `corners[k]` + its size."""

    mesh: Mesh
    column_edges: np.ndarray
    row_edges: np.ndarray
    rooms: list[Room] = field(default_factory=list)
    exits: list[Subject] = field(default_factory=list)
    """The way from each room into the next."""
    doors: list[Door] = field(default_factory=list)

    @property
    def corners(self) -> np.ndarray:
        return np.array([(self.column_edges[c], self.row_edges[r]) for c, r in RING])


@dataclass(frozen=True)
class _Link:
    """An opening in a party wall: its bay's left edge and width, and what was built in it."""

    left: float
    width: float
    builder: Builder
    fixture: Fixture


class _RingRoomBuilder(RoomBuilder):
    def __init__(
        self,
        rng: np.random.Generator,
        catalogue: Sequence[Piece],
        photos: Sequence[Path],
        building: Building,
        index: int,
        height: float,
    ) -> None:
        super().__init__(rng, catalogue, photos)
        self.building, self.index, (column, row) = building, index, RING[index]
        width = np.diff(building.column_edges)[column] - _PARTY_WALL_M
        length = np.diff(building.row_edges)[row] - _PARTY_WALL_M
        x, y = building.corners[index]
        self.room = Room(self.room.style, (width, length, height), building.mesh.at((x, y, 0)))
        self.style = replace(self.style, density=self.style.density * _FURNITURE_SHARE)

    def build_shell(self, links: dict[tuple[int, int], _Link]) -> None:
        """`links` holds, by the pair of rooms, the openings that their first room has built."""
        width, length, _ = self.room.size
        self._floor_and_ceiling(self.room.mesh, width, length, self.floor, 1.0)
        for side, (mesh, span) in zip(_SIDES, walls_of(self.room.mesh, width, length), strict=True):
            cell = RING[self.index][0] + side[0], RING[self.index][1] + side[1]
            if cell not in RING:
                self._wall(mesh, span, None)
                continue
            other = RING.index(cell)
            if (other, self.index) in links:
                link = self._back_of(links[other, self.index], mesh, span)
            else:
                link = links[self.index, other] = self._new_link(mesh, span, other)
            if other == (self.index + 1) % len(RING):
                self.building.exits.append(self.room.subjects[-1])
            self._beside_link(mesh, 0, link.left)
            self._beside_link(mesh, link.left + link.width, span)

    def furnish(self) -> None:
        self._furnish(self.room.mesh, *self.room.size[:2], self.style)

    def _bay(self, mesh: Mesh, left: float, width: float) -> Bay:
        at = mesh.at((left, 0, 0))
        return Bay(at, width, self.room.size[2], self.palette, self.wall, self.trim)

    def _new_link(self, mesh: Mesh, span: float, other: int) -> _Link:
        rng = self.rng
        choices: list[Builder] = [fixtures.glass_door, fixtures.glass_door, fixtures.half_wall]
        if other == (self.index + 1) % len(RING):
            choices = [*[fixtures.doorway] * 5, *[fixtures.passage] * 2, *[opening_door] * 3]
        elif self.index == (other + 1) % len(RING):
            choices = [fixtures.doorway, fixtures.doorway, fixtures.passage]
        builder, width = choices[rng.integers(len(choices))], rng.uniform(1.3, 1.7)
        left = rng.choice([0.15, span - width - 0.15, rng.uniform(0.15, span - width - 0.15)])
        bay = self._bay(mesh, left, width)
        link = _Link(left, width, builder, builder(bay))
        self._register_link(bay, link)
        if builder is opening_door:
            face = self.palette.mirror() if rng.random() < 0.5 else self.palette.glass()
            slides = rng.random() < 0.5
            door = Door(self.room.subjects[-1], bay, link.fixture.area, face, slides)
            self.building.doors.append(door)
        return link

    def _back_of(self, front: _Link, mesh: Mesh, span: float) -> _Link:
        """A little larger, so that the two walls' cut faces do not coincide."""
        x0, x1, z0, z1 = front.fixture.area
        area = front.width - x1 - 0.001, front.width - x0 + 0.001, max(z0 - 0.001, 0), z1 + 0.001
        left = span - front.left - front.width
        link = _Link(left, front.width, front.builder, Fixture(area, cuts_wall=True))
        self._register_link(self._bay(mesh, left, front.width), link)
        return link

    def _register_link(self, bay: Bay, link: _Link) -> None:
        self._register(bay, link.builder, link.fixture)
        self.walkways.append(footprint(bay.mesh, *link.fixture.area[:2], 0, 1.5))

    def _beside_link(self, mesh: Mesh, left: float, right: float) -> None:
        """Only fixtures that do not reach through the wall."""
        builder: Builder = fixtures.bare_wall
        if right - left > _SHORTEST_BAY_M:
            look_alikes: list[Builder] = [
                fixtures.picture,
                fixtures.screen,
                fixtures.wardrobe,
                fixtures.bare_wall,
            ]
            groups: list[list[Builder]] = [fixtures.FLOOR_MIRRORS, _FLAT_MIRRORS, look_alikes]
            group = groups[self.rng.choice(3, p=[0.4, 0.1, 0.5])]
            builder = group[self.rng.integers(len(group))]
        bay = self._bay(mesh, left, right - left)
        self._register(bay, builder, builder(bay))

    def _choose_fixture(self, outdoors: bool) -> Builder:
        openings = fixtures.OUTDOOR_OPENINGS if outdoors else _SIDE_OPENINGS
        groups: list[list[Builder]] = [
            fixtures.FLOOR_MIRRORS,
            fixtures.HUNG_MIRRORS,
            openings,
            fixtures.SOLID_LOOK_ALIKES,
        ]
        group = groups[self.rng.choice(4, p=[0.32, 0.07, 0.46, 0.15])]
        return group[self.rng.integers(len(group))]


def build(rng: np.random.Generator, catalogue: Sequence[Piece], photos: Sequence[Path]) -> Building:
    columns, rows = (np.append(0, rng.uniform(*_ROOM_SIDE_M, n).cumsum()) for n in (3, 2))
    building, height = Building(Mesh(), columns, rows), rng.uniform(2.4, 3.0)
    links: dict[tuple[int, int], _Link] = {}
    builders = [
        _RingRoomBuilder(rng, catalogue, photos, building, index, height)
        for index in range(len(RING))
    ]
    for builder in builders:
        builder.build_shell(links)
        builder.furnish()
        building.rooms.append(builder.room)
    # The rooms' floors leave a slit below each party wall.
    building.mesh.box((0, 0, -0.2), (columns[-1], rows[-1], -0.002), builders[0].floor)
    return building
