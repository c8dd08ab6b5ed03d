"""Draw a run's end from above: Nav2's costmaps over the real walls, and the robot's track."""

from __future__ import annotations

import cv2
import numpy as np

from closed_loop.costmaps import INSCRIBED, LETHAL, NAMES
from closed_loop.scenes import ends_of
from closed_loop.simulation import Simulation
from mirror_seg_core.reports.pictures import SURFACE_COLOURS, side_by_side

_SIDE_PX, _PIXEL_M = 360, 0.02
_FREE, _WALL, _NEAR, _MARKED = (250, 250, 250), (140, 140, 140), (255, 220, 180), (20, 20, 20)
_TRACK, _GOAL = (30, 110, 230), (20, 160, 60)


def run_picture(simulation: Simulation) -> np.ndarray:
    scene, base = simulation.world.scene, simulation.base
    corner = scene.subject.centre[:2] - _SIDE_PX * _PIXEL_M / 2
    points = corner + (np.dstack(np.meshgrid(range(_SIDE_PX), range(_SIDE_PX))) + 0.5) * _PIXEL_M

    def pixels(places: np.ndarray) -> np.ndarray:
        return ((np.asarray(places)[..., :2] - corner) // _PIXEL_M).astype(np.int32)

    panels = {"Camera": simulation.world.frame(base.state).rgb}
    for name in NAMES:
        costs = simulation.costmaps.costs(name, points, base.correction)
        view = np.full((_SIDE_PX, _SIDE_PX, 3), _FREE, np.uint8)
        view[costs == INSCRIBED] = _NEAR
        cv2.polylines(view, pixels(scene.floor.occupied())[:, None], True, _WALL, 2)
        view[costs == LETHAL] = _MARKED
        cv2.polylines(view, [pixels(ends_of(scene.subject))], False, SURFACE_COLOURS["mirror"], 1)
        cv2.polylines(view, [pixels(simulation.track)], False, _TRACK, 2)
        cv2.circle(view, pixels(scene.goal).tolist(), 5, _GOAL, -1)
        panels[name.replace("_", " ").capitalize()] = np.ascontiguousarray(view[::-1])
    return side_by_side(panels, _SIDE_PX)
