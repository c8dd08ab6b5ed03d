"""What a robot's camera and lidar measure in a scene, while its doors and illusions change."""

from __future__ import annotations

import numpy as np

from closed_loop.scenes import Scene
from mirror_seg_core.bags.clips import ClipFrame
from mirror_seg_core.datasets.samples import Sample
from mirror_seg_core.datasets.sensor import measure
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.synthesis import lidar
from mirror_seg_core.synthesis.cameras import Camera
from mirror_seg_core.synthesis.materials import Palette
from mirror_seg_core.synthesis.mesh import Mesh, placement
from mirror_seg_core.synthesis.renderer import BuildingRenderer, photograph
from mirror_seg_core.synthesis.rooms import build_robot
from mirror_seg_core.synthesis.tracing import Tracer

_SIZE_PX = 256, 192
_FIELD_OF_VIEW_DEG, _CAMERA_HEIGHT_M, _LIDAR_HEIGHT_M = (60, 90), (0.3, 1.0), 0.3
_AMBIENT = 0.25, 0.8


class World:
    """A `state` is the robot's true x, y and heading. Only the subject's door is shut."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self.scene, self._noise, palette = scene, rng, Palette(rng, [])
        self._settings_seed, self._mirror = int(rng.integers(2**32)), palette.mirror()
        robot, ambient = build_robot(palette), rng.uniform(*_AMBIENT)
        self._renderer = BuildingRenderer(scene.building, robot, ambient)
        field_of_view_deg = rng.uniform(*_FIELD_OF_VIEW_DEG)
        self._intrinsics = Intrinsics.from_field_of_view(field_of_view_deg, *_SIZE_PX)
        self._height_m, self._lidar_loss = rng.uniform(*_CAMERA_HEIGHT_M), lidar.draw_loss(rng)
        self.camera_mount = self._camera(np.zeros(3)).pose
        self.lidar_mount = placement((0, 0, _LIDAR_HEIGHT_M))
        self._illusion: Tracer | None = None
        self.set_door(0)

    def _leaves(self, openness: float) -> Mesh:
        mesh = Mesh()
        for door in self.scene.building.doors:
            door.add_leaf(mesh, openness if door.subject is self.scene.subject else 1)
        return mesh

    def set_door(self, openness: float) -> None:
        """Of the subject, if it is a door: from 0 to 1."""
        mesh = self._leaves(openness)
        self._renderer.movers = Tracer(mesh) if mesh.patches else None

    def set_illusion(self, is_shown: bool) -> None:
        """A mirror that fills the subject in the colour picture, but not for depth or lidar."""
        subject, mesh = self.scene.subject, self._leaves(1)
        (x, y, z), (east, north, _) = subject.centre, subject.normal
        wall = mesh.at((x, y, 0), np.arctan2(-east, north))
        wall.panel(-subject.width / 2, subject.width / 2, 0, 2 * z, 0, self._mirror)
        self._illusion = Tracer(mesh) if is_shown else None

    def _camera(self, state: np.ndarray) -> Camera:
        position = np.append(state[:2], self._height_m)
        return Camera(_SIZE_PX, self._intrinsics, position, state[2] - np.pi / 2)

    def frame(self, state: np.ndarray) -> ClipFrame:
        renderer, camera, seed = self._renderer, self._camera(state), self._noise.integers(2**32)
        shown = real = renderer.render(camera, int(seed))
        if self._illusion:
            movers, renderer.movers = renderer.movers, self._illusion
            shown, renderer.movers = renderer.render(camera, int(seed)), movers
        rgb = photograph(shown.radiance, np.random.default_rng([self._settings_seed, 0]))
        sample = Sample(rgb, real.depth, real.mirror.view(np.uint8), real.true_depth)
        metres = measure(sample, np.random.default_rng([self._settings_seed, 1]), noise=self._noise)
        return ClipFrame(rgb, np.rint(metres * 1000).astype(np.uint16), self._intrinsics)

    def ranges(self, state: np.ndarray) -> np.ndarray:
        position = np.append(state[:2], _LIDAR_HEIGHT_M)
        beams = self._renderer.beams(position[None], state[2] + lidar.ANGLES[None])
        return lidar.measure_ranges(beams, self._lidar_loss, self._noise)[0]
