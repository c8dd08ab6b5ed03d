"""Where the camera has moved, from its frames alone.

A reflection moves just as a real scene does, so this works while a mirror fills the view. Optical
flow and depth each give points that must lie on planes, and either is enough by itself.
"""

from __future__ import annotations

import math
from enum import Enum, auto
from functools import lru_cache

import cv2
import numpy as np

from mirror_seg_core.detection.quality import measure_quality
from mirror_seg_core.frame import Frame, intrinsics_or_usual
from mirror_seg_core.geometry.depth import to_inverse
from mirror_seg_core.geometry.patches import find_patches
from mirror_seg_core.geometry.rigid import distance_and_angle, invert
from mirror_seg_core.mapping.view import compare_depths

_SPACING_PX = 16
"""In the thumbnail, between the points that are followed."""
_FLOW = {
    "winSize": (8, 8),
    "maxLevel": 3,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.08),
    "flags": cv2.OPTFLOW_USE_INITIAL_FLOW,
}
_CONTRAST = 40.0
"""Pictures are scaled to this deviation in grey levels, which undoes changes of exposure."""
_NOISE_LEVELS = 5.0
_MOST_PATCHES = 120
_UNMEASURED_M = 4.0
"""Assumed for a point without depth. Too far a guess overstates an approach, which is safe."""
_FLOW_NOISE_RAD, _UNMEASURED_NOISE_RAD, _DEPTH_NOISE_M = 0.004, 0.012, 0.008
"""The last is for each metre of depth."""
_NEAREST_M = 0.3
_UNMATCHED = 1e6
"""The residual of a patch without a measurement, which leaves it no weight."""
_OUTLIER_LIMITS = (16.0, 4.0, 2.0)
"""In multiples of that noise, for each round of the fit."""
_PRIOR = np.diag(np.repeat([1 / 0.05**2, 1 / 0.1**2], 3))
"""Holds a step and a turn at their last values where the frames leave them open."""
_KEYFRAME_M, _KEYFRAME_RAD = 0.08, 0.06
"""A camera that moves less keeps its keyframe, so it does not drift, and slow changes show."""
_FEWEST_SAMPLES = 10
_LEAST_LIKENESS = 0.45
_BLOCKING_M = 0.6
_COVERING_SHARE, _FEWEST_COVERED, _MOVER_SHARE = 0.65, 4, 0.15
"""Something has moved in, such as a person, if so many points now measure below this share of
their depth. It is taken to be that share of its distance thick."""
_LEAST_SOLID, _MOST_PASSED, _LEAST_HIDDEN = 0.3, 0.2, 0.25
"""Shares of the keyframe's points: measured again, seen through, and behind something nearer."""


class Match(Enum):
    SAME = auto()
    HIDDEN = auto()
    """Something stands between the camera and the surfaces, or depth alone did not match."""
    BLOCKED = auto()
    """Something is right in front of the camera, or there is nothing to compare."""
    DIFFERENT = auto()


class _Images:
    """Points and pixels are columns: (3, n) and (2, n)."""

    def __init__(self, frame: Frame) -> None:
        self.depth, grey = np.asarray(frame.depth), frame.thumbnail
        mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(grey))
        gain = _CONTRAST / (deviation + _NOISE_LEVELS)
        self.grey = cv2.addWeighted(grey, gain, grey, 0, 128 - gain * mean)
        self.blurred = cv2.blur(self.grey, (5, 5))
        self.has_colour = deviation > _NOISE_LEVELS and not measure_quality(grey).blind
        self.intrinsics = intrinsics_or_usual(frame.intrinsics, self.depth.shape)
        matrix = self.intrinsics.matrix
        self._focal, self._centre = matrix.diagonal()[:2, None], matrix[:2, 2:]
        size = np.array(self.depth.shape[::-1])[:, None]
        self._last_pixel, self.scale = size - 1, np.array(grey.shape[::-1])[:, None] / size
        """From the depth image's pixels to the thumbnail's."""

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        rays = np.ones((3, pixels.shape[1]))
        rays[:2] = (pixels - self._centre) / self._focal
        return rays

    def pixels(self, points: np.ndarray) -> np.ndarray:
        return points[:2] / np.maximum(points[2], 0.01) * self._focal + self._centre

    def look_up(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nearest whole pixels in view, which were out of view, and their metres or NaN."""
        pixels = np.rint(pixels)
        inside = np.minimum(np.maximum(pixels, 0), self._last_pixel)
        outside = np.logical_or(*(inside != pixels))
        columns, rows = inside.astype(int)
        metres = 1 / to_inverse(self.depth[rows, columns])
        metres[outside] = np.nan
        return inside, outside, metres

    def greys(self, pixels: np.ndarray) -> np.ndarray:
        columns, rows = (pixels * self.scale).astype(int)
        return self.blurred[rows, columns].astype(float)


@lru_cache(maxsize=16)
def _grid(shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = (np.arange(_SPACING_PX // 2, side, _SPACING_PX) for side in shape)
    return np.dstack(np.meshgrid(columns, rows)).reshape(-1, 2).astype(np.float32)


def _moved(motion: np.ndarray, points: np.ndarray) -> np.ndarray:
    return motion[:3, :3] @ points + motion[:3, 3:]


class _Keyframe:
    """What later frames are compared with. It keeps none of the caller's arrays."""

    def __init__(self, images: _Images, to_world: np.ndarray, mover_m: float = math.inf) -> None:
        """What lies about `mover_m` away has just come into view, and is left out."""
        self.to_world, self.grey, self.has_colour = to_world, images.grey, images.has_colour
        self.mover_m = math.inf
        """How far away the thing is that has come in front of its points, if any has."""
        self.places = _grid(images.grey.shape)
        pixels, _, metres = images.look_up(self.places.T / images.scale)
        if (moving := np.abs(metres / mover_m - 1) < _MOVER_SHARE).any():
            self.places, pixels, metres = self.places[~moving], pixels[:, ~moving], metres[~moving]
        self.measured, self.greys = metres > 0, images.greys(pixels)
        self.points = images.rays(self.places.T / images.scale)
        self.points *= np.where(self.measured, metres, _UNMEASURED_M)
        patches = find_patches(images.depth, images.intrinsics)
        thin = np.s_[:, :: patches.rays.shape[1] // _MOST_PATCHES + 1]
        rays, planes = patches.rays[thin], patches.planes[thin]
        inverse = (rays * planes).sum(0)
        still = np.abs(1 / (inverse * mover_m) - 1) >= _MOVER_SHARE
        self.patches, planes = (rays / inverse).compress(still, 1), planes.compress(still, 1)
        self.normals = planes / (np.sqrt((planes * planes).sum(0)) * _DEPTH_NOISE_M)

    def fit(self, images: _Images, motion: np.ndarray) -> np.ndarray:
        """The transform from this frame to `images`', by Gauss-Newton steps from `motion`."""
        followed, sight_planes = self._follow(images, motion)
        points, patches = np.hstack([followed, self.patches]), np.s_[:, followed.shape[1] :]
        normals, total = np.hstack([sight_planes, self.normals]), np.zeros(6)
        jacobian = np.empty((6, points.shape[1]))
        for limit in _OUTLIER_LIMITS:
            x, y, z = moved = _moved(motion, points)
            normals[patches] = motion[:3, :3] @ self.normals
            a, b, c = jacobian[:3] = normals / np.maximum(z, _NEAREST_M)
            jacobian[3:] = y * c - z * b, z * a - x * c, x * b - y * a
            pixels, _, metres = images.look_up(images.pixels(moved[patches]))
            moved[patches] -= images.rays(pixels) * metres
            residuals = np.fmin(a * x + b * y + c * z, _UNMATCHED)
            weighted = jacobian / np.square(1 + np.square(residuals / limit))
            gradient = weighted @ residuals + _PRIOR @ total
            change = -np.linalg.solve(weighted @ jacobian.T + _PRIOR, gradient)
            total += change
            step = np.identity(4)
            step[:3, :3], step[:3, 3] = cv2.Rodrigues(change[3:])[0], change[:3]
            motion = step @ motion
        return motion

    def _follow(self, images: _Images, motion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each followed point twice, with two planes through its new ray, divided by its noise."""
        if not (self.has_colour and images.has_colour and len(self.places)):
            return np.empty((3, 0)), np.empty((3, 0))
        moved = _moved(motion, self.points)
        pixels = images.pixels(moved)
        is_clear = ~(self.measured & (images.look_up(pixels)[2] < _COVERING_SHARE * moved[2]))
        expected = (pixels * images.scale).T
        places, status, _ = cv2.calcOpticalFlowPyrLK(
            self.grey, images.grey, self.places, expected.astype(np.float32, order="C"), **_FLOW
        )
        weights = (
            status.ravel()
            * is_clear
            / np.where(self.measured, _FLOW_NOISE_RAD, _UNMEASURED_NOISE_RAD)
        )
        planes = np.zeros((3, 2, len(places)))
        planes[0, 0] = planes[1, 1] = weights
        planes[2] = -weights * images.rays(places.T / images.scale)[:2]
        return np.hstack([self.points] * 2), planes.reshape(3, -1)

    def match(self, images: _Images, motion: np.ndarray, surfaces_m: float) -> Match:
        moved = _moved(motion, self.points)
        pixels, outside, metres = images.look_up(images.pixels(moved))
        depths = compare_depths(metres, np.where(self.measured, moved[2], np.nan))
        covering = metres[self.measured & (metres < _COVERING_SHARE * moved[2])]
        self.mover_m = float(np.median(covering)) if len(covering) >= _FEWEST_COVERED else math.inf
        hidden, solid, passed = map(np.count_nonzero, (depths.hidden, depths.solid, depths.passed))
        compared, clear = hidden + solid + passed, ~(outside | depths.hidden)
        agrees = solid > max(_LEAST_SOLID * compared, 2 * passed)
        verdicts = [agrees] if compared >= _FEWEST_SAMPLES else []
        if self.has_colour and images.has_colour and np.count_nonzero(clear) >= _FEWEST_SAMPLES:
            variances = np.cov(self.greys[clear], images.greys(pixels)[clear])
            noise = 2 * _NOISE_LEVELS**2
            verdicts.append(
                2 * variances[0, 1] + noise > _LEAST_LIKENESS * (variances.trace() + noise)
            )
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
        self._keyframe = _Keyframe(_Images(frame), to_world)

    def step(self, frame: Frame, surfaces_m: float = math.inf) -> Match:
        """Move `to_world` to this frame's pose. Unless the scene is the same, it stays.

        `surfaces_m` is how far away the known surfaces are: only what is nearer can hide them.
        """
        images, keyframe = _Images(frame), self._keyframe
        motion = keyframe.fit(images, invert(self.to_world) @ keyframe.to_world)
        match = keyframe.match(images, motion, surfaces_m)
        if match is Match.SAME:
            self.to_world = keyframe.to_world @ invert(motion)
            distance, angle = distance_and_angle(motion, np.identity(4))
            regained_colour = images.has_colour and not keyframe.has_colour
            if distance > _KEYFRAME_M or angle > _KEYFRAME_RAD or regained_colour:
                self._keyframe = _Keyframe(images, self.to_world, keyframe.mover_m)
        return match
