"""Cameras of any geometry in the room of `scene`, whose mirror is red so that a network sees it."""

from dataclasses import dataclass
from types import SimpleNamespace

import cv2
import numpy as np
import wire
from scene import Scene, ScriptedNetwork

from mirror_seg_core import MirrorSegmenter
from mirror_seg_core.bags.writing import build_message
from mirror_seg_core.detection.detector import Detector
from mirror_seg_core.messages.transforms import TF_TYPE, transform_fields

COLOUR_FROM_DEPTH = np.eye(4)
COLOUR_FROM_DEPTH[:3] = np.c_[cv2.Rodrigues(np.array([0.01, -0.02, 0.01]))[0], (0.06, 0.002, 0.003)]


class KeyedNetwork(ScriptedNetwork):
    checkpoint, engine = SimpleNamespace(name="keyed"), SimpleNamespace(description="a test")

    def run(self, rgb, scaled_depth):
        mirror = 0.99 * (rgb[..., 0] > 215).astype(np.float32)
        return np.stack([1 - mirror, mirror, 0 * mirror])


def keyed_segmenter():
    return MirrorSegmenter(Detector(KeyedNetwork()))


def static_tf(parent, child, matrix):
    return build_message(TF_TYPE, {"transforms": [transform_fields(parent, child, matrix, 0)]})


@dataclass(frozen=True)
class Camera:
    """`size` and `focal` are the whole sensor's. `roi` is left, top, width and height."""

    size: tuple = (160, 120)
    focal: float = 130
    distortion: tuple = ()
    model: str = "plumb_bob"
    roi: tuple | None = None
    binning: int = 1

    def info(self):
        roi = dict(zip(("x_offset", "y_offset", "width", "height"), self.roi or (), strict=False))
        model = self.model.replace("rational", "rational_polynomial")
        binning = dict.fromkeys(("binning_x", "binning_y"), self.binning)
        return wire.camera_info(
            *self.size, self.focal, d=self.distortion, model=model, roi=roi, **binning
        )

    def rays(self):
        """By bisection on the radial model as the ROS documents give it, without OpenCV."""
        left, top, width, height = self.roi or (0, 0, *self.size)
        rows, columns = np.indices((height // self.binning, width // self.binning))
        pixels = (np.dstack([columns, rows]) + 0.5) * self.binning + (left, top)
        bent = (pixels - np.divide(self.size, 2)) / self.focal
        wanted = np.maximum(np.linalg.norm(bent, axis=2, keepdims=True), 1e-9)
        low, high = 0 * wanted, 0 * wanted + 4
        for _ in range(24):
            middle = (low + high) / 2
            short = self._bend(middle) < wanted
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.dstack([bent * low / wanted, 1 + 0 * low])

    def _bend(self, radius):
        d = [*self.distortion, *[0] * 8]
        if self.model == "equidistant":
            angle = np.arctan(radius)
            return angle * np.polyval([*d[3::-1], 1], angle**2)
        above, below = [d[4], d[1], d[0], 1], [d[7], d[6], d[5], 1]
        return radius * np.polyval(above, radius**2) / np.polyval(below, radius**2)

    def trace(self, pose):
        """Images of the true depth, the sensor's depth, and where the mirror is."""
        rays = self.rays()
        traced = Scene().trace(pose[:3, 3], rays.reshape(-1, 3) @ pose[:3, :3].T)
        return [each.reshape(rays.shape[:2]) for each in traced]

    def depth(self, pose):
        return (1000 * self.trace(pose)[1]).round().astype(np.uint16)

    def picture(self, pose):
        _, depth, mirror = self.trace(pose)
        points = pose[:3, 3] + self.rays() @ pose[:3, :3].T * depth[..., None]
        grey = 70 + 100 * (np.floor(3.1 * points + 0.4).sum(2) % 2)
        return np.dstack([np.where(mirror, 255, grey), grey, grey]).astype(np.uint8)
