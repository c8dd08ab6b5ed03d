"""What can go wrong on a drive. Each takes its frames and gives those that the camera delivers."""

from dataclasses import replace

import cv2
import numpy as np

from mirror_seg_core import Frame, Intrinsics

PERSON_WIDTH_M, PERSON_SHARE_OF_WAY = 0.45, 0.5
SLOW_PERIOD_S = 2.0


def _after_a_quarter(spoil):
    def disturb(frames: list[Frame]) -> list[Frame]:
        start = len(frames) // 4
        return frames[:start] + [replace(frame, rgb=spoil(frame.rgb)) for frame in frames[start:]]

    return disturb


def black_frame(frames: list[Frame]) -> list[Frame]:
    """While the robot stands at the mirror."""
    black = replace(frames[-5], rgb=0 * frames[-5].rgb, depth=0 * frames[-5].depth)
    return [*frames[:-5], black, *frames[-4:]]


def slow(frames: list[Frame]) -> list[Frame]:
    return [replace(frame, stamp_s=k * SLOW_PERIOD_S) for k, frame in enumerate(frames)]


def person(frames: list[Frame]) -> list[Frame]:
    """A flat figure crosses the view during the first half of the way."""
    frames, steps = list(frames), range(2, len(frames) // 2 - 3)
    for index, across in zip(steps, np.linspace(0, 1, len(steps)), strict=True):
        frame = frames[index]
        metres = PERSON_SHARE_OF_WAY * np.linalg.norm(
            (frames[-1].pose.matrix - frame.pose.matrix)[:3, 3]
        )
        columns = np.arange(frame.depth.shape[1])
        half_width = frame.intrinsics.fx * PERSON_WIDTH_M / 2 / metres
        covered = np.abs(columns - across * len(columns)) < half_width
        rgb, depth = frame.rgb.copy(), frame.depth.copy()
        rgb[:, covered], depth[:, covered] = (50, 60, 110), 1000 * metres
        frames[index] = replace(frame, rgb=rgb, depth=depth)
    return frames


def too_near_below(frames: list[Frame]) -> list[Frame]:
    """The lowest quarter reads -inf throughout, as when part of the robot is in view."""
    depths = [frame.depth / np.float32(1000) for frame in frames]
    for depth in depths:
        depth[len(depth) * 3 // 4 :] = -np.inf
    return [replace(frame, depth=depth) for frame, depth in zip(frames, depths, strict=True)]


def on_its_side(frames: list[Frame]) -> list[Frame]:
    roll = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    upright, width = frames[0].intrinsics, frames[0].depth.shape[1]
    intrinsics = Intrinsics(upright.fy, upright.fx, upright.cy, width - 1 - upright.cx)
    return [
        replace(
            frame,
            rgb=np.rot90(frame.rgb).copy(),
            depth=np.rot90(frame.depth).copy(),
            intrinsics=intrinsics,
            pose=replace(frame.pose, matrix=frame.pose.matrix @ roll),
            rotation=90,
        )
        for frame in frames
    ]


DISTURBANCES = {
    "Lights off (2%)": _after_a_quarter(lambda rgb: cv2.convertScaleAbs(rgb, alpha=0.02)),
    "Glare (6 times)": _after_a_quarter(lambda rgb: cv2.convertScaleAbs(rgb, alpha=6)),
    "Heavy blur": _after_a_quarter(lambda rgb: cv2.blur(rgb, (rgb.shape[1] // 16,) * 2)),
    "A black frame at the mirror": black_frame,
    "0.5 Hz": slow,
    "A person crosses": person,
    "Lowest quarter too near": too_near_below,
    "Camera on its side": on_its_side,
}
