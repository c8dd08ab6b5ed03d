"""Lay out a random furnished room, with the rooms that can be seen from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mirror_seg_core.synthesis import fixtures
from mirror_seg_core.synthesis.fixtures import WALL_THICKNESS, Bay, Builder, Fixture
from mirror_seg_core.synthesis.furniture import Piece, load_patches
from mirror_seg_core.synthesis.materials import Palette
from mirror_seg_core.synthesis.mesh import Finish, Material, Mesh, Patch


@dataclass(frozen=True)
class Style:
    """Ranges of width and length in metres, furniture categories, pieces per square metre."""

    width: tuple[float, float]
    length: tuple[float, float]
    categories: tuple[str, ...]
    density: float
    floor_mirror_share: float


STYLES = {
    "bathroom": Style((1.9, 3), (2.2, 4), ("Bathroom",), 0.8, 0.15),
    "bedroom": Style((3, 4.5), (3.2, 5.5), ("Bedroom", "Living room"), 0.7, 0.5),
    "living room": Style((3.5, 6), (4, 7), ("Living room", "Kitchen"), 0.6, 0.45),
    "corridor": Style((1.4, 2.6), (5, 12), ("Living room", "Office"), 0.15, 0.7),
    "office": Style((3, 7), (4, 9), ("Office", "Living room"), 0.5, 0.6),
    "gym": Style((5, 9), (6, 11), ("Miscellaneous", "Characters"), 0.2, 0.95),
    "shop": Style((4, 8), (5, 10), ("Bedroom", "Miscellaneous", "Characters"), 0.45, 0.8),
    "lift": Style((1.4, 2), (1.5, 2.4), ("Characters",), 0.1, 0.7),
}
_STYLE_SHARES = [0.15, 0.19, 0.19, 0.12, 0.13, 0.08, 0.09, 0.05]


@dataclass(frozen=True)
class Subject:
    """A fixture that a camera may look at: its centre, its normal into the room, and its size."""

    kind: str
    centre: np.ndarray
    normal: np.ndarray
    width: float
    bottom: float


@dataclass
class Room:
    """The camera's room spans x from 0 to `size[0]` and y from 0 to `size[1]`; z is up."""

    style: str
    size: tuple[float, float, float]
    mesh: Mesh = field(default_factory=Mesh)
    subjects: list[Subject] = field(default_factory=list)
    footprints: list[np.ndarray] = field(default_factory=list)
    """Floor rectangles [[x0, y0], [x1, y1]] that something stands on."""
    lamps: list[np.ndarray] = field(default_factory=list)
    """Position and colour (6 values) of each lamp."""

    def is_free(self, point: np.ndarray, margin: float) -> bool:
        """Whether a camera fits at this floor position."""
        square = np.array([point[:2] - margin, point[:2] + margin])
        inside = (square[0] > 0).all() and (square[1] < self.size[:2]).all()
        return bool(inside) and not _overlaps(square, self.footprints)


def _overlaps(rectangle: np.ndarray, others: list[np.ndarray]) -> bool:
    if not others:
        return False
    boxes = np.array(others)
    return bool(((rectangle[0] < boxes[:, 1]) & (rectangle[1] > boxes[:, 0])).all(1).any())


def footprint(mesh: Mesh, x0: float, x1: float, y0: float, y1: float) -> np.ndarray:
    corners = mesh.to_world(np.array([(x, y, 0) for x in (x0, x1) for y in (y0, y1)]))[:, :2]
    return np.array([corners.min(0), corners.max(0)])


def walls_of(mesh: Mesh, width: float, length: float) -> list[tuple[Mesh, float]]:
    corners = [(0.0, 0.0, 0.0), (width, 0.0, 0.0), (width, length, 0.0), (0.0, length, 0.0)]
    return [(mesh.at(c, i * np.pi / 2), (width, length)[i % 2]) for i, c in enumerate(corners)]


class RoomBuilder:
    """Builds one room from one random source."""

    def __init__(
        self, rng: np.random.Generator, catalogue: Sequence[Piece], photos: Sequence[Path]
    ) -> None:
        self.rng, self.catalogue, self.palette = rng, catalogue, Palette(rng, photos)
        name = str(rng.choice(list(STYLES), p=_STYLE_SHARES))
        self.style = STYLES[name]
        size = rng.uniform(*self.style.width), rng.uniform(*self.style.length)
        self.room = Room(name, (*size, rng.uniform(2.4, 3.2)))
        self.wall = self.palette.metal() if name == "lift" else self.palette.wall()
        self.floor, self.trim = self.palette.floor(), self.palette.trim()
        self.mirror_chance = rng.choice([0, 0.2, 0.3, 0.4])
        self.walkways: list[np.ndarray] = []
        self.small_pieces = [piece for piece in catalogue if 0.08 < max(piece.size) < 0.55]

    def build(self) -> Room:
        width, length, _ = self.room.size
        self._floor_and_ceiling(self.room.mesh, width, length, self.floor, 1.0)
        mirrored_corner = self.mirror_chance > 0 and self.rng.random() < 0.12
        for index, (mesh, span) in enumerate(walls_of(self.room.mesh, width, length)):
            corner_bay = {0: -1, 1: 0}.get(index) if mirrored_corner else None
            self._wall(mesh, span, corner_bay)
        for _ in range(self.rng.integers(3) if width > 3.5 else 0):
            self._partition()
        self._furnish(self.room.mesh, width, length, self.style)
        return self.room

    def _partition(self) -> None:
        """A pillar or a free-standing wall, beside which the room goes on as in a mirror."""
        rng, (width, length, height) = self.rng, self.room.size
        x, y = rng.uniform(0.25, 0.75, 2) * (width, length)
        mesh, half = (
            self.room.mesh.at((x, y, 0), rng.integers(4) * np.pi / 2),
            rng.uniform(0.1, 0.8),
        )
        thickness, top = rng.uniform(0.05, 0.3), rng.choice([height, rng.uniform(1, 1.8)])
        taken = footprint(mesh, -half, half, 0, thickness)
        if not _overlaps(taken, self.room.footprints + self.walkways):
            mesh.box((-half, 0, 0), (half, thickness, top), self.wall)
            self.room.footprints.append(taken)

    def _floor_and_ceiling(
        self, mesh: Mesh, width: float, length: float, floor: Material, brightness: float
    ) -> None:
        height, edge = self.room.size[2], WALL_THICKNESS / 2
        ceiling = self.palette.tiles() if self.rng.random() < 0.15 else Material((0.9, 0.9, 0.88))
        mesh.box((-edge, -edge, -0.1), (width + edge, length + edge, 0), floor)
        mesh.box((-edge, -edge, height), (width + edge, length + edge, height + 0.1), ceiling)
        tint = brightness * (1 + self.rng.normal(0.08, 0.1) * np.array([1, 0, -1.5]))
        count = int(np.clip(width * length / 12, 1, 3))
        for x, y in self.rng.uniform(0.2, 0.8, (count, 2)) * (width, length):
            half_x, half_y = self.rng.uniform(0.06, 0.35, 2)
            glow = Material((2, 2, 1.9), finish=Finish.GLOWING)
            mesh.box(
                (x - half_x, y - half_y, height - 0.04), (x + half_x, y + half_y, height), glow
            )
            self.room.lamps.append(np.append(mesh.to_world((x, y, height - 0.5)), tint))

    def _wall(self, mesh: Mesh, span: float, corner_bay: int | None) -> None:
        rng, height = self.rng, self.room.size[2]
        outdoors = rng.random() < 0.25
        wall = self.wall if rng.random() < 0.85 else self.palette.wall()
        shares = rng.uniform(1, 1.6, max(1, round(span / rng.uniform(1.5, 2.8))))
        edges = np.append(0, np.cumsum(shares)) / shares.sum() * span
        builders = [self._choose_fixture(outdoors) for _ in shares]
        if corner_bay is not None:
            builders[corner_bay] = fixtures.wall_mirror
        for builder, left, right in zip(builders, edges, edges[1:], strict=False):
            bay = Bay(mesh.at((left, 0, 0)), right - left, height, self.palette, wall, self.trim)
            self._register(bay, builder, builder(bay))
        if not set(builders) & set(fixtures.INDOOR_OPENINGS):
            return
        if outdoors:
            view = self.palette.outdoors()
            mesh.panel(-4, span + 4, -2, 7, -rng.uniform(12, 14), view)
            self.room.lamps.append(np.append(mesh.to_world((span / 2, 0.5, 1.6)), (0.4, 0.45, 0.5)))
        else:
            self._next_room(mesh.at((span, -WALL_THICKNESS, 0), np.pi), span)

    def _choose_fixture(self, outdoors: bool) -> Builder:
        rng = self.rng
        if rng.random() < self.mirror_chance:
            on_floor = rng.random() < self.style.floor_mirror_share
            group = fixtures.FLOOR_MIRRORS if on_floor else fixtures.HUNG_MIRRORS
        else:
            openings = fixtures.OUTDOOR_OPENINGS if outdoors else fixtures.INDOOR_OPENINGS
            groups: list[list[Builder]] = [
                openings,
                fixtures.SOLID_LOOK_ALIKES,
                [fixtures.bare_wall],
            ]
            group = groups[rng.choice(3, p=[0.42, 0.33, 0.25])]
        return group[rng.integers(len(group))]

    def _register(self, bay: Bay, builder: Builder, fixture: Fixture) -> None:
        """Build the wall round a fixture, and note where it is."""
        x0, x1, z0, z1 = fixture.area
        solid = [(0.0, bay.width, 0.0, bay.height)]
        if fixture.cuts_wall:
            solid = [(0, x0, 0, bay.height), (x1, bay.width, 0, bay.height)]
            solid += [(x0, x1, 0, z0), (x0, x1, z1, bay.height)]
        for left, right, bottom, top in solid:
            bay.mesh.box((left, -WALL_THICKNESS, bottom), (right, 0, top), bay.wall)
            if bottom == 0 and top > 0.1 and builder not in fixtures.FLOOR_MIRRORS:
                bay.mesh.box((left, 0, 0), (right, 0.012, 0.08), bay.trim)
        if fixture.stands_out:
            self.room.footprints.append(footprint(bay.mesh, x0, x1, 0, fixture.stands_out))
        if fixture.shelf:
            shelf = bay.mesh.at(((x0 + x1) / 2, 0, fixture.shelf))
            self._clutter(shelf, x1 - x0, fixture.stands_out)
        if z0 < 0.3 and self.rng.random() < 0.85:
            self.walkways.append(footprint(bay.mesh, x0, x1, -1, 1.2))
        elif builder is not fixtures.bare_wall and self.rng.random() < 0.4:
            self.walkways.append(footprint(bay.mesh, x0, x1, 0, 0.3))
        face = fixture.stands_out if z0 < 0.3 else 0
        centre = bay.mesh.to_world(((x0 + x1) / 2, face, (z0 + z1) / 2))
        normal = bay.mesh.frame[:3, 1]
        self.room.subjects.append(Subject(builder.__name__, centre, normal, x1 - x0, z0))

    def _next_room(self, mesh: Mesh, width: float) -> None:
        """Often decorated like the first, as a reflection would be."""
        rng, length, height = self.rng, self.rng.uniform(1.2, 5.5), self.room.size[2]
        wall = self.wall if rng.random() < 0.6 else self.palette.wall()
        floor = self.floor if rng.random() < 0.65 else self.palette.floor()
        self._floor_and_ceiling(mesh, width, length, floor, rng.uniform(0.1, 1.4))
        for side, span in walls_of(mesh, width, length)[1:]:
            side.panel(0, span, 0, height, 0, wall)
            side.box((0, 0, 0), (span, 0.012, 0.08), self.trim)
            decoration = [fixtures.picture, fixtures.wardrobe, fixtures.screen][rng.integers(3)]
            if rng.random() < 0.5:
                decoration(Bay(side, span, height, self.palette, wall, self.trim))
        style = self.style if rng.random() < 0.4 else STYLES["living room"]
        self._furnish(mesh, width, length, style)

    def _furnish(self, mesh: Mesh, width: float, length: float, style: Style) -> None:
        rng = self.rng
        pieces = [
            piece
            for piece in self.catalogue
            if piece.category in style.categories and 0.45 < max(piece.size) < 2.4
        ]
        wanted = min(round(width * length * style.density * rng.uniform(0.5, 1.4)), 22)
        for _ in range(wanted * 4 if pieces else 0):
            piece = pieces[rng.integers(len(pieces))]
            wall, span = walls_of(mesh, width, length)[rng.integers(4)]
            spot = wall.at((rng.uniform(0, span), 0.03, piece.elevation))
            if not piece.elevation and rng.random() < 0.3:
                spot = mesh.at(
                    (rng.uniform(0, width), rng.uniform(0, length), 0), rng.uniform(0, 7)
                )
            taken = footprint(spot, -piece.size[0] / 2, piece.size[0] / 2, 0, piece.size[1])
            bounds = footprint(mesh, 0, width, 0, length)
            fits = (taken[0] >= bounds[0]).all() and (taken[1] <= bounds[1]).all()
            if wanted and fits and not _overlaps(taken, self.room.footprints + self.walkways):
                wanted -= 1
                self.room.footprints.append(taken)
                self._place(spot, piece)
                if piece.top:
                    self._clutter(spot.at((0, 0, piece.top)), *piece.size[:2])

    def _clutter(self, top: Mesh, width: float, depth: float) -> None:
        rng = self.rng
        for _ in range(rng.integers(4) if self.small_pieces else 0):
            x, y = rng.uniform((-0.35, 0.2), (0.35, 0.6)) * (width, depth)
            thing = self.small_pieces[rng.integers(len(self.small_pieces))]
            self._place(top.at((x, y, 0), rng.normal(0, 0.5)), thing)

    def _place(self, spot: Mesh, piece: Piece) -> None:
        patches = load_patches(piece)
        repainted = self.rng.integers(2 * len(patches))
        for index, patch in enumerate(patches):
            material = self.palette.plain() if index == repainted else patch.material
            spot.add(Patch(patch.triangles, patch.uv, material))


def build_robot(palette: Palette) -> Mesh:
    """What carries the camera, in a frame with the lens at the origin, looking along +y."""
    rng, mesh = palette.rng, Mesh()
    mesh.box((-0.08, -0.06, -0.02), (0.08, -0.005, 0.02), Material((0.1, 0.1, 0.1)))
    mast, half = rng.uniform(0.01, 0.12), rng.uniform(0.12, 0.28)
    neck = rng.uniform(0.05, 0.9)
    mesh.box((-mast, -0.06 - mast, -2), (mast, -0.03, -0.02), palette.plain())
    mesh.box((-half, -2 * half, -2), (half, -0.02, -neck), palette.plain())
    for z in rng.uniform(neck, neck + 0.6, 3):
        mesh.box((-half * 1.03, -half, -z - 0.04), (half * 1.03, -0.015, -z), palette.plain())
    return mesh
