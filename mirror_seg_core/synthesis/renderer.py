"""Turn a room and a camera into a picture with its labels.

The light model is deliberately small, because tens of thousands of frames are needed from a CPU:
exact mirrors, one shadow ray, one ambient ray and one glossy reflection a sample, and a filter that
smooths the light but not the textures.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import drjit as dr
import mitsuba as mi
import numpy as np

from mirror_seg_core.synthesis.buildings import RING, Building
from mirror_seg_core.synthesis.cameras import Camera
from mirror_seg_core.synthesis.lidar import Beams
from mirror_seg_core.synthesis.mesh import Finish, Mesh
from mirror_seg_core.synthesis.tracing import FAR, Array, Hit, Tracer, uniform

_SPECULAR_BOUNCES = 3
_OFFSET = 1e-3
_MIRROR, _GLASS, _GLOWING = map(float, (Finish.MIRROR, Finish.GLASS, Finish.GLOWING))


@dataclass(frozen=True)
class Rendering:
    """`depth` is what an ideal sensor reports, through mirrors and glass; both depths in metres."""

    radiance: np.ndarray
    depth: np.ndarray
    true_depth: np.ndarray
    true_normal: np.ndarray
    """Of the first surface, in the camera's optical frame, facing the camera."""
    mirror: np.ndarray
    glass: np.ndarray


@dataclass
class _Path:
    """A ray followed through mirrors and glass, up to the matte surface that it shows."""

    first: Hit
    last: Hit
    point: Array
    direction: Array
    length: Array
    tint: Array
    reflected: Array


def _reflect(direction: Array, normal: Array) -> Array:
    return direction - 2 * dr.dot(direction, normal) * normal


class Renderer:
    supersampling = 1.5
    """Rays for the picture along each side of a pixel."""

    def __init__(self, mesh: Mesh, lamps: np.ndarray, robot: Mesh | None, ambient: float) -> None:
        """Each of `lamps` (..., 6) is a position and a colour."""
        self.room = Tracer(mesh)
        self.movers: Tracer | None = None
        """Doors and people, where they now stand. They cast no shadow."""
        self.robot = None if robot is None else Tracer(robot)
        self.lamps = mi.Float(lamps.astype(np.float32).ravel())
        self.ambient = dr.opaque(mi.Float, ambient)

    def render(self, camera: Camera, seed: int) -> Rendering:
        width, height = camera.size
        direction, z = self._rays(camera, width, height)
        path = self._follow(uniform(camera.position), direction, camera)
        finish = np.array(path.first.finish).reshape(height, width)

        def metres(length: Array) -> np.ndarray:
            return np.array(dr.select(length < FAR, length * z, 0)).reshape(height, width)

        return Rendering(
            self._radiance(camera, seed, direction, path),
            metres(path.length),
            metres(path.first.distance),
            _image(path.first.normal, width) @ camera.pose[:3, :3].astype(np.float32),
            finish == _MIRROR,
            finish == _GLASS,
        )

    @staticmethod
    def _rays(camera: Camera, width: int, height: int) -> tuple[Array, Array]:
        """Unit directions of a width x height grid, and their component along the optical axis."""
        intrinsics, scale = camera.intrinsics, np.divide(camera.size, (width, height))
        corner = intrinsics.rays(*(scale / 2 - 0.5))
        step = uniform(np.append(scale / (intrinsics.fx, intrinsics.fy), 0))
        index, columns = dr.arange(mi.UInt32, width * height), dr.opaque(mi.UInt32, width)
        local = uniform(corner) + step * mi.Vector3f(index % columns, index // columns, 0)
        local = dr.normalize(local)
        return mi.Vector3f([dr.dot(uniform(row), local) for row in camera.pose[:3, :3]]), local.z

    def _follow(self, origin: Array, direction: Array, camera: Camera | None) -> _Path:
        """Mirrors also show the robot that carries `camera`."""
        first = hit = self._cast(origin, direction, True)
        point, length, tint = origin + direction * hit.distance, hit.distance, mi.Vector3f(1)
        reflected = hit.finish == _MIRROR
        for _ in range(_SPECULAR_BOUNCES):
            onward = (hit.finish == _MIRROR) | (hit.finish == _GLASS)
            if not dr.any(onward):
                break
            tint = dr.select(onward, tint * hit.colour, tint)
            direction = dr.select(hit.finish == _MIRROR, _reflect(direction, hit.normal), direction)
            reflected = reflected | (hit.finish == _MIRROR)
            start = point + direction * _OFFSET
            following = self._cast_with_robot(camera, start, direction, onward)
            hit = following.where(onward, hit)
            point = dr.select(onward, start + direction * hit.distance, point)
            length = dr.select(onward, length + hit.distance, length)
            dr.eval(point, length, tint, direction, reflected, *vars(hit).values())
        return _Path(first, hit, point, direction, length, tint, reflected)

    def _cast(self, origin: Array, direction: Array, active: Array) -> Hit:
        hit = self.room.cast(origin, direction, active)
        if self.movers is None:
            return hit
        moving = self.movers.cast(origin, direction, active)
        return moving.where(moving.distance < hit.distance, hit)

    def _cast_with_robot(
        self, camera: Camera | None, origin: Array, direction: Array, active: Array
    ) -> Hit:
        hit = self._cast(origin, direction, active)
        if self.robot is None or camera is None:
            return hit
        cos, sin, _ = uniform(np.array([np.cos(camera.yaw), np.sin(camera.yaw), 0]))

        def turn(vector: Array, sine: Array) -> Array:
            x, y, z = vector
            return mi.Vector3f(cos * x - sine * y, sine * x + cos * y, z)

        start = turn(origin - uniform(camera.position), -sin)
        own = self.robot.cast(start, turn(direction, -sin), active)
        own.normal = turn(own.normal, sin)
        return own.where(own.distance < hit.distance, hit)

    def _radiance(self, camera: Camera, seed: int, direction: Array, path: _Path) -> np.ndarray:
        """`direction` and `path` are those through the pixels' centres."""
        width, height = (round(side * self.supersampling) for side in camera.size)
        if (width, height) != camera.size:
            direction, _ = self._rays(camera, width, height)
            path = self._follow(uniform(camera.position), direction, camera)
        random = mi.PCG32(width * height, initstate=dr.opaque(mi.UInt64, seed))
        light = _smooth(self._light(path, random), path, width)
        light = dr.select(path.last.finish == _GLOWING, 1, light)
        radiance = dr.select(path.last.finish < 0, 1, path.last.colour * light) * path.tint

        first = path.first
        facing = dr.abs(dr.dot(direction, first.normal))
        sheen = dr.select(first.gloss > 0, first.gloss + 0.4 * (1 - facing) ** 5, 0)
        roughness = dr.select(first.finish == _GLASS, 0, 0.025)
        away = _reflect(direction, first.normal) + roughness * _in_sphere(random)
        start = uniform(camera.position) + direction * first.distance + first.normal * _OFFSET
        seen = self.room.cast(start, dr.normalize(away), first.gloss > 0)
        glow = dr.select(seen.finish == _GLOWING, 1, self.ambient + 0.2)
        radiance = dr.lerp(radiance, seen.colour * glow, sheen)
        return cv2.resize(_image(radiance, width), camera.size, interpolation=cv2.INTER_AREA)

    def _lamps_for(self, points: Array) -> Iterator[Array]:
        """The numbers of the lamps that shine on these points."""
        for index in range(dr.width(self.lamps) // 6):
            yield dr.opaque(mi.UInt32, index)

    def _light(self, path: _Path, random: Array) -> Array:
        """One noisy estimate of the light on each surface point."""
        normal = path.last.normal
        start = path.point + normal * _OFFSET
        # Choose among the lamps by how much each would give, so one shadow ray stands for all.
        total, target = mi.Vector3f(0), mi.Vector3f(0)
        for index in self._lamps_for(start):
            lamp = 2 * index
            offset = dr.gather(mi.Vector3f, self.lamps, lamp) - start
            strength = dr.maximum(dr.dot(dr.normalize(offset), normal), 0.02)
            strength *= 3 / (1.5 + dr.squared_norm(offset))
            share = dr.gather(mi.Vector3f, self.lamps, lamp + 1) * strength
            total += share
            target = dr.select(random.next_float32() * total.y <= share.y, offset, target)
            dr.eval(total, target, random)
        target += 0.25 * _in_sphere(random)
        shaded = self.room.blocked(start, dr.normalize(target), dr.norm(target))
        around = self.room.cast(start, dr.normalize(normal + 0.999 * _in_sphere(random)))
        openness = 0.25 + 0.75 * dr.minimum(around.distance / 0.9, 1)
        bounce = openness * (0.45 + dr.minimum(around.colour, 1.5))
        return dr.select(shaded, 0.1, 1) * total + self.ambient * bounce


class BuildingRenderer(Renderer):
    """For long sequences: one ray a pixel, and each room lit by its own lamps only."""

    supersampling = 1.0

    def __init__(self, building: Building, robot: Mesh, ambient: float) -> None:
        self.edges = building.column_edges[1:-1], building.row_edges[1:-1]
        self.lamps_per_room = max(len(room.lamps) for room in building.rooms)
        lamps = np.zeros((*(len(edges) + 1 for edges in self.edges), self.lamps_per_room, 6))
        lamps[..., 2] = -FAR  # The spare ones are dark, and out of the way.
        for cell, room in zip(RING, building.rooms, strict=True):
            lamps[cell][: len(room.lamps)] = room.lamps
        super().__init__(building.mesh, lamps, robot, ambient)

    def _lamps_for(self, points: Array) -> Iterator[Array]:
        column, row = (
            sum(mi.UInt32(along > dr.opaque(mi.Float, edge - 0.01)) for edge in edges.tolist())
            for along, edges in zip((points.x, points.y), self.edges, strict=True)
        )
        room = column * (len(self.edges[1]) + 1) + row
        first = room * dr.opaque(mi.UInt32, self.lamps_per_room)
        dr.eval(first)
        for index in range(self.lamps_per_room):
            yield first + dr.opaque(mi.UInt32, index)

    def beams(self, positions: np.ndarray, bearings: np.ndarray) -> Beams:
        """Level beams from each of `positions` (n, 3) along its `bearings` (n, m)."""
        origin = mi.Vector3f(*positions.repeat(bearings.shape[1], 0).T.astype(np.float32))
        angles = bearings.ravel().astype(np.float32)
        direction = mi.Vector3f(np.cos(angles), np.sin(angles), np.zeros_like(angles))
        path = self._follow(origin, direction, None)
        first = path.first
        columns = (
            first.distance,
            path.length,
            path.reflected,
            (first.finish == _MIRROR) | (first.finish == _GLASS),
            dr.abs(dr.dot(first.normal, direction)),
        )
        return Beams(*(np.array(column).reshape(bearings.shape) for column in columns))


def _in_sphere(random: Array) -> Array:
    return mi.warp.square_to_uniform_sphere(
        mi.Point2f(random.next_float32(), random.next_float32())
    )


def _smooth(light: Array, path: _Path, width: int) -> Array:
    """Average light over ever wider neighbourhoods that lie on the same surface."""
    count = dr.width(light)
    index = dr.arange(mi.Int32, count)
    last = dr.opaque(mi.Int32, count - 1)
    normal, point = path.last.normal, mi.Vector3f(path.point)
    for step in (1, 2, 4, 7):
        dr.eval(light, normal, point)
        across, down = dr.opaque(mi.Int32, step), dr.opaque(mi.Int32, step * width)
        total, weights = mi.Vector3f(light), mi.Float(1)
        for x, y in ((-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)):
            other = dr.clip(index + x * across + y * down, 0, last)
            apart = dr.gather(mi.Vector3f, point, other) - point
            alike = dr.maximum(dr.dot(dr.gather(mi.Vector3f, normal, other), normal), 0) ** 8
            near = (dr.abs(dr.dot(apart, normal)) < 0.015) & (dr.squared_norm(apart) < 0.25)
            weight = dr.select(near, alike, 0)
            total += weight * dr.gather(mi.Vector3f, light, other)
            weights += weight
        light = total / weights
    return light


def _image(vectors: Array, width: int) -> np.ndarray:
    return np.ascontiguousarray(np.array(vectors).T).reshape(-1, width, 3)


def photograph(radiance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Expose, white-balance and blur as a small camera would; returns sRGB uint8."""
    level = np.minimum(radiance, 1.5).mean((0, 1)) + 1e-3
    gain = rng.uniform(0.17, 0.42) / level.mean() * (level.mean() / level) ** rng.uniform(0, 0.6)
    exposed = radiance * gain.astype(np.float32)
    exposed += 0.06 * cv2.blur(exposed, (15, 15))
    toned = np.sqrt(np.maximum(exposed / (1 + 0.25 * exposed), 0)) ** rng.uniform(0.9, 1.3)
    return cv2.convertScaleAbs(cv2.GaussianBlur(toned, (0, 0), rng.uniform(0.3, 0.6)), alpha=255)
