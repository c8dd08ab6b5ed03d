"""Where the camera has moved, from its frames alone.

A reflection moves just as a real scene does, so this works while a mirror fills the view. Optical
flow and depth each give points that must lie on planes, and either is enough by itself.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

import cv2
import numpy as np

from mirror_seg_core.detection.quality import why_blind
from mirror_seg_core.frame import Frame, intrinsics_or_usual
from mirror_seg_core.geometry.depth import to_inverse
from mirror_seg_core.geometry.patches import find_patches
from mirror_seg_core.geometry.rigid import cross, distance_and_angle, invert, transform_points
from mirror_seg_core.mapping.view import compare_depths

_FLOW_SPACING_PX, _SAMPLE_SPACING_PX = 16, 6
"""In the thumbnail: between points that are followed, and points that a match is checked at."""
_FLOW = {
    "winSize": (11, 11),
    "maxLevel": 3,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05),
    "flags": cv2.OPTFLOW_USE_INITIAL_FLOW,
}
_CONTRAST = 40.0
"""Pictures are scaled to this deviation in grey levels, which undoes changes of exposure."""
_NOISE_LEVELS = 5.0
_MOST_PATCHES = 160
_UNMEASURED_M = 4.0
"""Assumed for a point without depth. Too far a guess overstates an approach, which is safe."""
_FLOW_NOISE_RAD, _UNMEASURED_NOISE_RAD, _DEPTH_NOISE_M = 0.004, 0.012, 0.008
"""The last is for each metre of depth."""
_OUTLIER_LIMITS = (20.0, 6.0, 3.0, 2.0)
"""In multiples of that noise, for each round of the fit."""
_PRIOR = np.diag(np.repeat([1 / 0.05**2, 1 / 0.1**2], 3))
"""Holds a step and a turn at their last values where the frames leave them open."""
_KEYFRAME_M, _KEYFRAME_RAD = 0.08, 0.06
"""A camera that moves less keeps its keyframe, so it does not drift, and slow changes show."""
_FEWEST_SAMPLES = 20
_LEAST_LIKENESS = 0.45
_BLOCKING_M = 0.6
_LEAST_SOLID, _MOST_PASSED, _LEAST_HIDDEN = 0.3, 0.2, 0.25
"""Shares of the keyframe's points: measured again, seen through, and behind something nearer."""


class Match(Enum):
    SAME = auto()
    HIDDEN = auto()
    """Something stands between the camera and the surfaces, or depth alone did not match."""
    BLOCKED = auto()
    """Something is right in front of the camera, or there is nothing to compare."""
    DIFFERENT = auto()


@dataclass(frozen=True)
class _Images:
    depth: np.ndarray
    grey: np.ndarray
    has_colour: bool
    matrix: np.ndarray
    """The depth image's camera matrix."""
    scale: np.ndarray
    """From the depth image's pixels to the thumbnail's."""

    @classmethod
    def of(cls, frame: Frame) -> _Images:
        depth, grey = np.asarray(frame.depth), frame.thumbnail
        mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(grey))
        gain = _CONTRAST / (deviation + _NOISE_LEVELS)
        levelled = cv2.addWeighted(grey, gain, grey, 0, 128 - gain * mean)
        has_colour = deviation > _NOISE_LEVELS and not why_blind(grey)
        matrix = intrinsics_or_usual(frame.intrinsics, depth.shape).matrix
        return cls(depth, levelled, has_colour, matrix, np.divide(grey.shape, depth.shape)[::-1])

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Through pixels (n, 2) of the depth image."""
        rays = np.ones((len(pixels), 3))
        rays[:, :2] = (pixels - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        return rays

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """(n, 2) in the depth image."""
        return points @ self.matrix[:2].T / np.maximum(points[:, 2:], 0.01)

    def look_up(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which are in view, their metres (else NaN), and the nearest whole pixels in view."""
        pixels = np.rint(pixels)
        inside = pixels.clip(0, (self.depth.shape[1] - 1, self.depth.shape[0] - 1))
        in_view = (inside == pixels).all(1)
        columns, rows = inside.astype(int).T
        return in_view, np.where(in_view, 1 / to_inverse(self.depth[rows, columns]), np.nan), inside

    def points_at(self, spacing: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On a grid of the thumbnail: the places, their points, and which of them were measured."""
        places = _grid(self.grey.shape, spacing)
        metres = self.look_up(places / self.scale)[1]
        measured = metres > 0
        return (
            places,
            self.rays(places / self.scale) * np.where(measured, metres, _UNMEASURED_M)[:, None],
            measured,
        )

    def blurred_grey(self, places: np.ndarray) -> np.ndarray:
        columns, rows = places.astype(int).T
        return cv2.blur(self.grey, (5, 5))[rows, columns].astype(float)


@lru_cache(maxsize=16)
def _grid(shape: tuple[int, ...], spacing: int) -> np.ndarray:
    rows, columns = np.mgrid[spacing // 2 : shape[0] : spacing, spacing // 2 : shape[1] : spacing]
    return np.column_stack([columns.ravel(), rows.ravel()]).astype(np.float32)


class _Keyframe:
    """What later frames are compared with. It keeps none of the caller's arrays."""

    def __init__(self, frame: Frame, images: _Images, to_world: np.ndarray) -> None:
        self.to_world, self.grey, self.has_colour = to_world, images.grey, images.has_colour
        self.places, self.points, self.measured = images.points_at(_FLOW_SPACING_PX)
        places, self.samples, self.samples_measured = images.points_at(_SAMPLE_SPACING_PX)
        self.sample_greys = images.blurred_grey(places)
        patches = find_patches(
            images.depth, intrinsics_or_usual(frame.intrinsics, images.depth.shape)
        )
        thin = slice(None, None, patches.rays.shape[1] // _MOST_PATCHES + 1)
        rays, planes = patches.rays.T[thin], patches.planes.T[thin]
        self.patches = rays / (rays * planes).sum(1, keepdims=True)
        self.normals = planes / np.sqrt((planes * planes).sum(1, keepdims=True))

    def fit(self, images: _Images, motion: np.ndarray) -> np.ndarray:
        """The transform from this frame to `images`', by Gauss-Newton steps from `motion`."""
        followed, sight_planes = self._follow(images, motion)
        points, total = np.concatenate([followed, self.patches]), np.zeros(6)
        for limit in _OUTLIER_LIMITS:
            moved = transform_points(motion, points)
            patches = moved[len(followed) :]
            _, metres, pixels = images.look_up(images.pixels(patches))
            normals = self.normals @ motion[:3, :3].T / _DEPTH_NOISE_M
            planes = np.concatenate([sight_planes, normals]) / np.maximum(moved[:, 2:], 0.3)
            offsets = moved.copy()
            offsets[len(followed) :] -= images.rays(pixels) * metres[:, None]
            residuals = (planes * offsets).sum(1)
            unknown = np.isnan(residuals)
            residuals[unknown] = 0
            jacobian = np.concatenate([planes, cross(moved, planes)], 1)
            weighted = jacobian.T * (~unknown / (1 + (residuals / limit) ** 2) ** 2)
            change = -np.linalg.solve(
                weighted @ jacobian + _PRIOR, weighted @ residuals + _PRIOR @ total
            )
            total += change
            step = np.eye(4)
            step[:3, :3], step[:3, 3] = cv2.Rodrigues(change[3:])[0], change[:3]
            motion = step @ motion
        return motion

    def _follow(self, images: _Images, motion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each followed point twice, with two planes through its new ray, divided by its noise."""
        if not (self.has_colour and images.has_colour):
            return np.empty((0, 3)), np.empty((0, 3))
        expected = images.pixels(transform_points(motion, self.points)) * images.scale
        places, status, _ = cv2.calcOpticalFlowPyrLK(
            self.grey, images.grey, self.places, expected.astype(np.float32), **_FLOW
        )
        found = status.ravel() > 0
        planes = np.zeros((np.count_nonzero(found), 2, 3))
        planes[:, :, :2], planes[:, :, 2] = (
            np.eye(2),
            -images.rays(places[found] / images.scale)[:, :2],
        )
        planes /= np.where(self.measured[found], _FLOW_NOISE_RAD, _UNMEASURED_NOISE_RAD)[
            :, None, None
        ]
        return self.points[found].repeat(2, 0), planes.reshape(-1, 3)

    def match(self, images: _Images, motion: np.ndarray, surfaces_m: float) -> Match:
        moved = transform_points(motion, self.samples)
        in_view, metres, pixels = images.look_up(images.pixels(moved))
        depths = compare_depths(metres, np.where(self.samples_measured, moved[:, 2], np.nan))
        hidden, solid, passed = map(np.count_nonzero, (depths.hidden, depths.solid, depths.passed))
        compared, clear = hidden + solid + passed, in_view & ~depths.hidden
        agrees = solid > max(_LEAST_SOLID * compared, 2 * passed)
        verdicts = [agrees] if compared >= _FEWEST_SAMPLES else []
        if self.has_colour and images.has_colour and np.count_nonzero(clear) >= _FEWEST_SAMPLES:
            before, now = (
                self.sample_greys[clear],
                images.blurred_grey(pixels[clear] * images.scale),
            )
            spread = before.var() + now.var() + 2 * _NOISE_LEVELS**2
            verdicts.append(1 - (before - now).var() / spread > _LEAST_LIKENESS)
        if verdicts and all(verdicts):
            return Match.SAME
        is_blank = not (images.has_colour or verdicts)
        if is_blank or np.mean(metres < min(_BLOCKING_M, surfaces_m)) > _LEAST_HIDDEN:
            return Match.BLOCKED
        in_the_way = np.mean(depths.hidden & (metres < surfaces_m)) > _LEAST_HIDDEN
        is_hidden = not images.has_colour or (in_the_way and passed < _MOST_PASSED * compared)
        return Match.HIDDEN if is_hidden else Match.DIFFERENT


class Odometer:
    def __init__(self, frame: Frame, to_world: np.ndarray) -> None:
        self.to_world = to_world
        self._keyframe = _Keyframe(frame, _Images.of(frame), to_world)

    def step(self, frame: Frame, surfaces_m: float = math.inf) -> Match:
        """Move `to_world` to this frame's pose. Unless the scene is the same, it stays.

        `surfaces_m` is how far away the known surfaces are: only what is nearer can hide them.
        """
        images, keyframe = _Images.of(frame), self._keyframe
        motion = keyframe.fit(images, invert(self.to_world) @ keyframe.to_world)
        match = keyframe.match(images, motion, surfaces_m)
        if match is Match.SAME:
            self.to_world = keyframe.to_world @ invert(motion)
            distance, angle = distance_and_angle(motion, np.eye(4))
            regained_colour = images.has_colour and not keyframe.has_colour
            if distance > _KEYFRAME_M or angle > _KEYFRAME_RAD or regained_colour:
                self._keyframe = _Keyframe(frame, images, self.to_world)
        return match
