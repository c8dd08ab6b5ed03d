"""A box of a room with a mirror or a doorway, a robot in it, and a scripted network.

The wall with the mirror is x = 0, and the room lies towards -x. The floor is z = 0.
"""

import copy
from dataclasses import dataclass, replace
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np

from mirror_seg_core import Intrinsics, MirrorSegmenter, Pose, Scan, Tracker
from mirror_seg_core.detection.detector import Detector
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.frame import make_frame
from mirror_seg_core.models.card import ModelCard

INTRINSICS = Intrinsics(130, 130, 79.5, 59.5)
RAYS = INTRINSICS.rays(*np.meshgrid(np.arange(160), np.arange(120))).reshape(-1, 3)
ANGLES = np.linspace(-np.pi, np.pi, 360, endpoint=False)
HALF_WIDTH, TOP = 0.7, 2.0
ROOM = ((-3.5, -1.5, 0), (0, 1.5, 2.4))
NEXT_ROOM = np.array([(-0.1, -3, 0), (1.4, 3, 2.4)])
CABINET = ((-3.5, 0.2, 0), (-2.9, 1.5, 1.8))
CARD = ModelCard(
    architecture="realtime",
    input_size=(160, 120),
    classes=("background", "mirror", "glass"),
    threshold=0.9,
    extent_ratio=0.4,
)
_TEXTURE = cv2.resize(
    np.random.default_rng(0).random((64, 64)), (512, 512), None, 0, 0, cv2.INTER_NEAREST
)


def placed(x, y=0.0, yaw=0.0, height=0.5):
    """A pose whose x points forward and z up."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(np.array([0, 0, yaw], float))[0], (x, y, height)
    return pose


def camera_at(distance, y=0.0, yaw=0.0):
    optical = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
    return placed(-distance, y, yaw) @ optical


def _slabs(box, origin, rays):
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = (box[:, None] - origin) / rays
    return np.maximum.reduce([*np.fmin(*ends).T]), np.minimum.reduce([*np.fmax(*ends).T])


def _range(room, things, origin, rays):
    ranges = _slabs(room, origin, rays)[1]
    for box in things:
        enters, leaves = _slabs(box, origin, rays)
        ranges = np.where((enters > 0) & (enters < leaves), np.minimum(ranges, enters), ranges)
    return ranges


@dataclass(frozen=True)
class Scene:
    """`opening` is "mirror", "doorway" or "glass". `person` is a place on the floor."""

    opening: str = "mirror"
    person: tuple | None = None
    returns_depth: bool = True
    room: tuple = (ROOM, CABINET)

    def trace(self, origin, rays):
        """The range to the first surface, the range that a sensor gives, and which are fooled."""
        room, *things = map(np.array, self.room)
        if self.person:
            things.append(np.add(((-0.12, -0.2, 0), (0.12, 0.2, 1.8)), (*self.person, 0)))
        truth = _range(room, things, origin, rays)
        x, y, z = (origin + rays * truth[:, None]).T
        through = (x > -1e-6) & (np.abs(y) < HALF_WIDTH) & (z < TOP)
        if self.opening == "mirror":
            images = [np.sort(box * (-1, 1, 1), 0) for box in (room, *things)]
            beyond = _range(images[0], images[1:], origin, rays)
        else:
            beyond = _range(NEXT_ROOM, [], origin, rays)
        return truth, np.where(through, beyond * self.returns_depth, truth), through

    def view(self, distance, y=0.0, yaw=0.0):
        return copy.deepcopy(self._render(round(distance, 4), y, yaw))

    @cache  # noqa: B019  # Scenes are few, and tests share them.
    def _render(self, distance, y, yaw):
        pose = camera_at(distance, y, yaw)
        rays = RAYS @ pose[:3, :3].T
        truth, depth, through = self.trace(pose[:3, 3], rays)
        seen = (
            depth
            if self.returns_depth
            else replace(self, returns_depth=True).trace(pose[:3, 3], rays)[1]
        )
        points = pose[:3, 3] + rays * seen[:, None]
        places = (points @ [[23, 11], [31, -7], [5, 37]]).astype(int) % 512
        grey = (40 + 170 * _TEXTURE[places[:, 0], places[:, 1]]).astype(np.uint8).reshape(120, 160)
        return SimpleNamespace(
            rgb=np.dstack([grey] * 3),
            depth=depth.reshape(120, 160).astype(np.float32),
            truth=truth.reshape(120, 160),
            mirror=through.reshape(120, 160),
            pose=pose,
            scan=self.scan(placed(-distance, y, yaw, 0.2)),
        )

    def scan(self, pose):
        scan = Scan(np.empty(0), ANGLES, 0.1, 12.0, pose=Pose(pose))
        ranges = self.trace(pose[:3, 3], scan.rays.T @ pose[:3, :3].T)[1]
        return replace(scan, ranges=np.where(ranges > 0, ranges, np.inf).astype(np.float32))


class ScriptedNetwork(Predictor):
    def __init__(self):
        self.card, self.answer = CARD, np.zeros((2, 120, 160), np.float32)

    def run(self, rgb, scaled_depth):
        return np.concatenate([1 - self.answer.sum(0)[None], self.answer])


class Robot:
    """With `tf` its frames have poses, and with `lidar` a scan comes before each."""

    def __init__(self, tf=False, lidar=False, period_s=0.1, smoothing=True):
        self.tf, self.lidar, self.period_s, self.stamp_s = tf, lidar, period_s, 0.0
        self.network, self.tracker = ScriptedNetwork(), Tracker(smoothing)
        self.segment = MirrorSegmenter(Detector(self.network))
        self.map_from_odom = np.eye(4)

    def pose(self, matrix):
        links = {"odom": self.map_from_odom}
        return Pose(self.map_from_odom @ matrix, "map", links, "odom") if self.tf else None

    def frame(self, view, camera=""):
        self.stamp_s += self.period_s
        if self.lidar:
            self.scan(view.scan)
        when = {"stamp_s": self.stamp_s, "pose": self.pose(view.pose), "camera": camera}
        return self.tracker.locate(make_frame(view.rgb, view.depth, INTRINSICS, **when))

    def detect(self, frame, view, belief, glass=False):
        self.network.answer = np.zeros((2, *view.mirror.shape), np.float32)
        self.network.answer[int(glass)] = belief * view.mirror
        detections = self.segment.detector(frame)
        self.tracker.update(frame, detections)
        return detections

    def answer(self, frame, detections=None):
        result = self.segment.answer(frame, self.tracker, detections)
        self.clouds = self.tracker.clouds(frame, result)
        return result

    def look(self, view, belief=0.99, glass=False, camera=""):
        frame = self.frame(view, camera)
        return self.answer(frame, self.detect(frame, view, belief, glass))

    def stand(self, view, belief, seconds, **options):
        return [self.look(view, belief, **options) for _ in range(round(seconds / self.period_s))]

    def scan(self, scan):
        pose = self.pose(scan.pose.matrix)
        return self.tracker.repair_scan(replace(scan, stamp_s=self.stamp_s, pose=pose))

    def drive_up(self, scene=None, to=0.4, **options):
        """The network loses the mirror at 0.7 m, where it all but fills the view."""
        for distance in np.arange(2.4, to - 0.05, -0.1):
            result = self.look(
                (scene or Scene()).view(distance), 0.99 * (distance > 0.75), **options
            )
        return result

    def clears_through_the_mirror(self, view):
        """Whether a clearing ray of the last frame crosses it, as seen from above."""
        origin, rays = view.pose[:3, 3], self.clouds.clearing @ view.pose[:3, :3].T
        rays = rays[origin[0] + rays[:, 0] > 0]
        return bool(
            (np.abs(origin[1] - origin[0] * rays[:, 1] / rays[:, 0]) < HALF_WIDTH - 0.05).any()
        )
