"""Read Nav2's two costmaps, and tell whether they let the robot through an opening."""

from __future__ import annotations

from functools import partial

import cv2
import numpy as np
from nav2_msgs.msg import Costmap
from nav2_msgs.srv import ClearEntireCostmap
from rclpy.node import Node

from closed_loop.scenes import Scene

NAMES = "local_costmap", "global_costmap"
INSCRIBED, LETHAL = 253, 254
"""Costs at which the robot would touch an obstacle, and of the obstacle itself."""
_PASSAGE_M, _SAMPLE_M = 0.45, 0.025
"""The way through an opening is examined this far to each side of it, this finely."""


class Costmaps:
    def __init__(self, node: Node) -> None:
        self._newest: dict[str, Costmap] = {}
        self._clearers = {}
        for name in NAMES:
            keep = partial(self._newest.__setitem__, name)
            node.create_subscription(Costmap, f"{name}/costmap_raw", keep, 1)
            service = f"{name}/clear_entirely_{name}"
            self._clearers[name] = node.create_client(ClearEntireCostmap, service)

    def clear(self, name: str) -> None:
        self._clearers[name].call_async(ClearEntireCostmap.Request())

    def costs(self, name: str, points: np.ndarray, correction: np.ndarray) -> np.ndarray:
        """At points (..., 2) of the map, with 0 outside. `correction` goes from odom to the map."""
        message = self._newest[name]
        about = message.metadata
        if message.header.frame_id == "odom":
            points = (points - correction[:2, 3]) @ correction[:2, :2]
        cells = (points - (about.origin.position.x, about.origin.position.y)) // about.resolution
        grid = np.pad(np.asarray(message.data).reshape(about.size_y, about.size_x), 1)
        cells = np.clip(cells.astype(int) + 1, 0, np.array(grid.shape[::-1]) - 1)
        return grid[cells[..., 1], cells[..., 0]]

    def blocking(self, scene: Scene, correction: np.ndarray) -> list[str]:
        """The costmaps in which no line of passable cells leads through the scene's subject."""
        subject, (x, y) = scene.subject, scene.subject.normal[:2]
        ahead = np.arange(-_PASSAGE_M, _PASSAGE_M, _SAMPLE_M)[:, None, None] * (x, y)
        aside = np.arange(-subject.width / 2, subject.width / 2, _SAMPLE_M)[:, None] * (-y, x)
        points = subject.centre[:2] + ahead + aside
        return [name for name in NAMES if not _is_passable(self.costs(name, points, correction))]


def _is_passable(costs: np.ndarray) -> bool:
    """From the first row to the last."""
    labels = cv2.connectedComponents((costs < INSCRIBED).view(np.uint8))[1]
    return bool(np.intersect1d(labels[0], labels[-1]).any())
