"""What stands in or hangs on a stretch of wall: mirrors, and the things that look like them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mirror_seg_core.synthesis.materials import Palette
from mirror_seg_core.synthesis.mesh import Finish, Material, Mesh

WALL_THICKNESS = 0.12
Area = tuple[float, float, float, float]
"""An upright rectangle on a wall: x0, x1, z0, z1."""


@dataclass(frozen=True)
class Bay:
    """A stretch of wall from x = 0 to `width`, with the room's random source and materials."""

    mesh: Mesh
    width: float
    height: float
    palette: Palette
    wall: Material
    trim: Material

    @property
    def rng(self) -> np.random.Generator:
        return self.palette.rng

    def area(self, widths: tuple[float, float], bottom: float, top: float) -> Area:
        """A rectangle of a random width, somewhere within the bay."""
        width = min(self.rng.uniform(*widths), self.width - 0.2)
        left = self.rng.uniform(0.099, self.width - width - 0.099)
        return left, left + width, bottom, min(top, self.height - 0.1)

    def door_area(self, widths: tuple[float, float] = (0.75, 1.1)) -> Area:
        return self.area(widths, 0, self.rng.uniform(1.95, 2.2))

    def hung_area(self) -> Area:
        bottom, scale = self.rng.uniform(0.8, 1.35), self.rng.choice([0.6, 1, 1])
        top = bottom + scale * self.rng.uniform(0.4, 1.2)
        return self.area((0.35 * scale, 1.5 * scale), bottom, top)


@dataclass(frozen=True)
class Fixture:
    """What was built: its face, how far it stands out, and whether the wall is cut behind it."""

    area: Area
    stands_out: float = 0.0
    cuts_wall: bool = False
    shelf: float = 0.0
    """The height of a top on which things may stand; 0 without one."""


def _framed(bay: Bay, mesh: Mesh, area: Area, y: float, face: Material, chance: float) -> None:
    mesh.box((area[0], 0, area[2]), (area[1], y - 0.002, area[3]), bay.trim)
    mesh.panel(*area, y, face)
    if bay.rng.random() < chance:
        relief = y + bay.rng.uniform(0.003, 0.03)
        mesh.border(area, bay.rng.uniform(0.01, 0.12), (0, relief), bay.palette.frame())


def _mirror(bay: Bay, area: Area, frame_chance: float = 0.65) -> Fixture:
    _framed(bay, bay.mesh, area, bay.rng.uniform(0.006, 0.03), bay.palette.mirror(), frame_chance)
    return Fixture(area)


def _above_counter(bay: Bay, area: Area, chance: float, cuts_wall: bool = False) -> Fixture:
    """The fixture at `area`, by `chance` with a cupboard below it."""
    if area[2] < 0.7 or bay.rng.random() > chance:
        return Fixture(area, cuts_wall=cuts_wall)
    x0, x1 = max(area[0] - bay.rng.uniform(0, 0.4), 0), min(area[1] + 0.2, bay.width)
    depth, top = bay.rng.uniform(0.35, 0.6), min(area[2] - 0.01, bay.rng.uniform(0.75, 0.95))
    body = bay.palette.trim()
    bay.mesh.box((x0, 0, 0), (x1, depth - 0.04, top - 0.04), body)
    bay.mesh.box(
        (x0, 0, top - 0.04),
        (x1, depth, top),
        bay.palette.tiles() if bay.rng.random() < 0.5 else body,
    )
    for left in np.arange(x0 + 0.02, x1 - 0.38, 0.4):
        bay.mesh.box((left, 0, 0.1), (left + 0.37, depth - 0.02, top - 0.08), body)
        bay.mesh.box((left + 0.1, 0, top - 0.2), (left + 0.27, depth, top - 0.18), bay.trim)
    for _ in range(bay.rng.integers(4)):
        x, y, side = bay.rng.uniform((x0, 0.04, 0.03), (x1 - 0.1, depth - 0.15, 0.1))
        height = top + bay.rng.uniform(0.05, 0.3)
        bay.mesh.box((x, y, top), (x + side, y + side, height), bay.palette.plain())
    return Fixture(area, depth, cuts_wall, top)


def hung_mirror(bay: Bay) -> Fixture:
    return _mirror(bay, bay.hung_area())


def counter_mirror(bay: Bay) -> Fixture:
    area = bay.area((0.6, 2.4), bay.rng.uniform(0.85, 1.15), bay.rng.uniform(1.7, 2.2))
    if bay.rng.random() < 0.35:
        area = (0.01, bay.width - 0.01, area[2], area[3])
    _mirror(bay, area, 0.35)
    if bay.rng.random() < 0.4:
        glow = Material((2, 1.9, 1.6), finish=Finish.GLOWING)
        for x in np.linspace(area[0], area[1], bay.rng.integers(4, 8))[1:-1]:
            bay.mesh.box((x - 0.04, 0, area[3] + 0.05), (x + 0.04, 0.12, area[3] + 0.13), glow)
    return _above_counter(bay, area, 1)


def cabinet_mirror(bay: Bay) -> Fixture:
    area = bay.hung_area()
    _framed(bay, bay.mesh, area, bay.rng.uniform(0.08, 0.18), bay.palette.mirror(), 0.4)
    fixture = _above_counter(bay, area, 0.6)
    return replace(fixture, stands_out=max(fixture.stands_out, 0.2))


def _rounded(bay: Bay, area: Area, y: float, face: Material, powers: tuple[float, float]) -> None:
    """A framed shape. Its lower and upper half are round for a power of 1, and square near 0."""
    x0, x1, z0, z1 = area
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False) + np.pi / 48
    circle = np.array([np.cos(angles), np.sin(angles)])
    across, up = np.sign(circle) * np.abs(circle) ** np.where(circle[1] < 0, *powers)
    for grow, back, material in (
        (bay.rng.uniform(0, 0.11), 0.005, bay.palette.frame()),
        (0, 0, face),
    ):
        x = (x0 + x1) / 2 + ((x1 - x0) / 2 + grow) * across
        z = (z0 + z1) / 2 + ((z1 - z0) / 2 + grow) * up
        bay.mesh.polygon(np.stack([x, np.full(48, y - back), z], axis=1), material)


def round_mirror(bay: Bay) -> Fixture:
    area = bay.hung_area()
    _rounded(bay, area, 0.02, bay.palette.mirror(), (1, 1))
    return _above_counter(bay, area, 0.4)


def dresser_mirror(bay: Bay) -> Fixture:
    """Arched, and standing on its dresser a little way from the wall."""
    area = bay.area((0.5, 1.4), *bay.rng.uniform((0.85, 1.5), (1.05, 2)))
    arch = (0.05, bay.rng.uniform(0.05, 1))
    _rounded(bay, area, bay.rng.uniform(0.02, 0.08), bay.palette.mirror(), arch)
    return _above_counter(bay, area, 1)


def door_mirror(bay: Bay) -> Fixture:
    door = closed_door(bay)
    left, margin = door.area[0], bay.rng.uniform(0.19, 0.25)
    bottom, top = bay.rng.uniform((0.3, 1.6), (0.7, 1.85))
    _mirror(bay, (left + margin, door.area[1] - margin, bottom, top))
    return door


def floor_mirror(bay: Bay) -> Fixture:
    bottom = bay.rng.choice([0.01, bay.rng.uniform(0.03, 0.25)])
    return _mirror(bay, bay.area((0.45, 1.6), bottom, bay.rng.uniform(1.6, 2.3)))


def wall_mirror(bay: Bay) -> Fixture:
    """Fills its bay; two of them make a mirrored corner."""
    top = bay.height - bay.rng.uniform(0.01, 0.6)
    return _mirror(bay, (0.01, bay.width - 0.01, bay.rng.uniform(0.01, 0.25), top), 0.25)


def tiled_mirror(bay: Bay) -> Fixture:
    area = bay.area((0.9, 3), bay.rng.uniform(0.02, 0.25), bay.rng.uniform(1.8, 2.5))
    _bars(bay, area, 0.032, 0.006, int(bay.rng.integers(2, 5)), int(bay.rng.integers(1, 5)))
    return _mirror(bay, area, 0.3)


def leaning_mirror(bay: Bay) -> Fixture:
    area = bay.area((0.45, 1.1), 0.06, bay.rng.uniform(1.4, 2))
    tilt = bay.rng.uniform(0.04, 0.2)
    foot = (area[3] + 0.1) * np.sin(tilt)
    _framed(bay, bay.mesh.at((0, foot, 0), tilt=tilt), area, 0.02, bay.palette.mirror(), 0.85)
    return Fixture(area, foot)


def _wardrobe(bay: Bay, face: Material) -> Fixture:
    area = bay.area((0.9, 2.6), bay.rng.uniform(0.03, 0.12), bay.rng.uniform(1.9, 2.4))
    depth = bay.rng.choice([0.03, 0.55])
    _framed(bay, bay.mesh, area, depth, face, 1)
    _bars(bay, area, depth + 0.01, bay.rng.uniform(0.008, 0.04), int(bay.rng.integers(2, 4)), 1)
    return Fixture(area, depth)


def wardrobe_mirror(bay: Bay) -> Fixture:
    return _wardrobe(bay, bay.palette.mirror())


def wardrobe(bay: Bay) -> Fixture:
    return _wardrobe(bay, bay.palette.trim())


def _bars(bay: Bay, area: Area, y: float, width: float, columns: int, rows: int) -> None:
    x0, x1, z0, z1 = area
    for x in np.linspace(x0, x1, columns + 1)[1:-1]:
        bay.mesh.box((x - width / 2, y - 0.03, z0), (x + width / 2, y, z1), bay.trim)
    for z in np.linspace(z0, z1, rows + 1)[1:-1]:
        bay.mesh.box((x0, y - 0.03, z - width / 2), (x1, y - 0.001, z + width / 2), bay.trim)


def opening(bay: Bay, area: Area, frame_chance: float) -> Fixture:
    if bay.rng.random() < frame_chance:
        inner = (area[0] + 0.01, area[1] - 0.01, area[2] - 0.002, area[3] - 0.01)
        bay.mesh.border(inner, bay.rng.uniform(0.04, 0.1), (-WALL_THICKNESS - 0.02, 0.02), bay.trim)
    return Fixture(area, cuts_wall=True)


def _leaf(bay: Bay, hinge: Mesh, width: float, height: float) -> None:
    leaf = bay.palette.trim()
    hinge.box((0, -0.02, 0.01), (width, 0.02, height), leaf)
    hinge.box((width - 0.18, -0.06, 1), (width - 0.05, 0.06, 1.03), bay.palette.metal())
    if bay.rng.random() < 0.5:
        for z0, z1 in ((0.2, 0.9), (1.1, height - 0.2)):
            hinge.border((0.18, width - 0.22, z0, z1), 0.025, (-0.03, 0.03), leaf)


def doorway(bay: Bay) -> Fixture:
    x0, x1, _, top = area = bay.door_area()
    if bay.rng.random() < 0.6:
        _leaf(bay, bay.mesh.at((x0, -WALL_THICKNESS, 0), -bay.rng.uniform(1.3, 2.6)), x1 - x0, top)
    return opening(bay, area, 0.85)


def closed_door(bay: Bay) -> Fixture:
    x0, x1, _, top = area = bay.door_area()
    _leaf(bay, bay.mesh.at((x0, -0.04, 0)), x1 - x0, top)
    return opening(bay, area, 1)


def passage(bay: Bay) -> Fixture:
    return opening(bay, bay.area((0.8, 2.6), 0, bay.rng.uniform(2, 3)), 0.2)


def hatch(bay: Bay) -> Fixture:
    """An unglazed opening at the height of a hung mirror."""
    area = bay.hung_area()
    opening(bay, area, 0.6)
    return _above_counter(bay, area, 0.4, cuts_wall=True)


def half_wall(bay: Bay) -> Fixture:
    """An open plan: the next room shows above a low wall or a counter."""
    area = bay.area((1.2, 3), *bay.rng.uniform((0.8, 2), (1.15, 3.2)))
    opening(bay, area, 0.2)
    return _above_counter(bay, area, 0.7, cuts_wall=True)


def _glazed(bay: Bay, area: Area) -> Fixture:
    bay.mesh.panel(*area, -0.06, bay.palette.glass())
    _bars(bay, area, -0.04, bay.rng.uniform(0.02, 0.06), *bay.rng.choice([1, 1, 2, 3], 2))
    return opening(bay, area, 0.85)


def window(bay: Bay) -> Fixture:
    x0, x1, z0, z1 = area = bay.area((0.6, 2.2), *bay.rng.uniform((0.6, 1.8), (1.2, 2.3)))
    if bay.rng.random() < 0.35:
        for z in np.arange(bay.rng.uniform(z0, z1), z1, 0.05):
            bay.mesh.panel(x0, x1, z, z + 0.03, -0.02, bay.trim)
    if bay.rng.random() < 0.35:
        cloth = bay.palette.fabric()
        for fold, x in enumerate([*np.arange(x0 - 0.1, x0 + 0.2, 0.05), x1, x1 - 0.05, x1 - 0.1]):
            bay.mesh.box((x, 0.03, z0 - 0.3), (x + 0.05, 0.06 + fold % 2 * 0.04, z1 + 0.1), cloth)
    return _glazed(bay, area)


def glass_door(bay: Bay) -> Fixture:
    area = bay.door_area((0.8, 2.4))
    bay.mesh.box((area[0] + 0.08, -0.1, 0.85), (area[0] + 0.11, 0, 1.25), bay.palette.metal())
    return _glazed(bay, area)


def niche(bay: Bay) -> Fixture:
    x0, x1, z0, z1 = area = bay.hung_area() if bay.rng.random() < 0.5 else bay.door_area()
    depth = bay.rng.uniform(0.2, 0.7)
    bay.mesh.border(area, 0.02, (-depth, -WALL_THICKNESS), bay.wall)
    bay.mesh.panel(*area, -depth, bay.wall)
    for z in np.linspace(z0, z1, bay.rng.integers(2, 7))[1:-1]:
        bay.mesh.box((x0, -depth, z), (x1, -0.02, z + 0.02), bay.trim)
        for x in bay.rng.uniform(x0, x1 - 0.1, bay.rng.integers(8)):
            corner = (x + bay.rng.uniform(0.03, 0.1), -0.05, z + bay.rng.uniform(0.08, 0.25))
            bay.mesh.box((x, -depth, z), corner, bay.palette.plain())
    return opening(bay, area, 0.4)


def picture(bay: Bay) -> Fixture:
    area = bay.hung_area() if bay.rng.random() < 0.85 else bay.area((0.6, 1.4), 0.2, 2)
    if bay.rng.random() < 0.1:
        _rounded(bay, area, 0.02, bay.palette.picture(), (1, 1))
    else:
        _framed(bay, bay.mesh, area, 0.02, bay.palette.picture(), 0.8)
    return _above_counter(bay, area, 0.35)


def screen(bay: Bay) -> Fixture:
    x0, x1, z0, _ = bay.hung_area()
    area = (x0, x1, z0, z0 + (x1 - x0) * 9 / 16)
    dark = Material((0.07, 0.07, 0.08), gloss=bay.rng.uniform(0.02, 0.08))
    bay.mesh.border(area, 0.02, (0, 0.06), dark)
    bay.mesh.panel(
        *area, 0.05, bay.palette.picture(Finish.GLOWING) if bay.rng.random() < 0.4 else dark
    )
    return _above_counter(bay, area, 0.5)


def bare_wall(bay: Bay) -> Fixture:
    return Fixture((0, bay.width, 0.5, 1.5))


Builder = Callable[[Bay], Fixture]
HUNG_MIRRORS: list[Builder] = [
    hung_mirror,
    counter_mirror,
    cabinet_mirror,
    round_mirror,
    dresser_mirror,
    door_mirror,
]
FLOOR_MIRRORS: list[Builder] = [
    floor_mirror,
    wall_mirror,
    tiled_mirror,
    leaning_mirror,
    wardrobe_mirror,
]
INDOOR_OPENINGS: list[Builder] = [
    doorway,
    doorway,
    doorway,
    passage,
    passage,
    hatch,
    half_wall,
    glass_door,
    window,
]
OUTDOOR_OPENINGS: list[Builder] = [window, window, window, glass_door]
SOLID_LOOK_ALIKES: list[Builder] = [picture, picture, screen, niche, closed_door, wardrobe]
