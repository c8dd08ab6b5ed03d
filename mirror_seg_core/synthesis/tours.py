"""A rendered tour on disk: its truth, its poses and scans, and its bag."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mirror_seg_core.bags.clips import OPTICAL_FRAME, header, write_frame
from mirror_seg_core.bags.writing import open_bag
from mirror_seg_core.frame import Frame, Pose, Scan
from mirror_seg_core.messages.scans import SCAN_TYPE
from mirror_seg_core.messages.transforms import TF_TYPE, transform_fields
from mirror_seg_core.synthesis import lidar
from mirror_seg_core.synthesis.drives import recorded_frames

RATE_HZ = 3
START_S = 1.0


@dataclass(frozen=True)
class Lap:
    """One row for each stamp. Transforms are 4x4; ranges are metres along `lidar.ANGLES`."""

    stamps_s: np.ndarray
    true_poses: np.ndarray
    """From the robot's base to the map."""
    odometry: np.ndarray
    """From the base to odom."""
    corrections: np.ndarray
    """From odom to the map, as the localiser has it."""
    ranges: np.ndarray
    true_ranges: np.ndarray
    """To the first surface."""
    reflected: np.ndarray
    """Whether a mirror turned each beam."""

    def pose(self, index: int, mount: np.ndarray) -> Pose:
        """Of a sensor at `mount` on the base, as TF gives it."""
        correction = self.corrections[index]
        return Pose(correction @ self.odometry[index] @ mount, "map", {"odom": correction}, "odom")

    def scans(self, mount: np.ndarray) -> Iterator[Scan]:
        limits = lidar.RANGE_MIN_M, lidar.RANGE_MAX_M
        for index, stamp_s in enumerate(self.stamps_s.tolist()):
            yield Scan(self.ranges[index], lidar.ANGLES, *limits, stamp_s, self.pose(index, mount))

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **asdict(self))


class Tour:
    """`truth` is the content of tour.json, which docs/synthesis.md describes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.truth: dict[str, Any] = json.loads((folder / "tour.json").read_text())
        self.camera_mount = np.array(self.truth["camera_mount"])
        self.lidar_mount = np.array(self.truth["lidar_mount"])
        self.lap = Lap(**np.load(folder / "lap.npz"))
        self.second_lap = Lap(**np.load(folder / "second_lap.npz"))
        """The other way round, with the lidar alone."""

    def frames(self) -> Iterator[Frame]:
        """Through the sensor model, with the poses that TF gives."""
        for index, frame in enumerate(recorded_frames(self.folder)):
            stamp_s, pose = float(self.lap.stamps_s[index]), self.lap.pose(index, self.camera_mount)
            yield Frame(frame.rgb, frame.depth, frame.intrinsics, stamp_s, pose)

    def write_bag(self, path: Path, span: range | None = None) -> None:
        """Of the frames in `span`, or of all."""
        lap, span = self.lap, span or range(len(self.lap.stamps_s))
        with open_bag(path) as write:
            for index, frame in zip(range(span.stop), recorded_frames(self.folder), strict=False):
                if index not in span:
                    continue
                time_ns = round(lap.stamps_s[index] * 1e9)
                if index == span.start:
                    mounts = [
                        transform_fields("base_link", OPTICAL_FRAME, self.camera_mount, time_ns),
                        transform_fields("base_link", "laser", self.lidar_mount, time_ns),
                    ]
                    write("/tf_static", TF_TYPE, time_ns, {"transforms": mounts})
                moving = [
                    transform_fields("map", "odom", lap.corrections[index], time_ns),
                    transform_fields("odom", "base_link", lap.odometry[index], time_ns),
                ]
                write("/tf", TF_TYPE, time_ns, {"transforms": moving})
                scan = lidar_fields(lap.ranges[index], time_ns)
                write("/scan", SCAN_TYPE, time_ns, scan)
                write_frame(write, frame, time_ns)


def lidar_fields(ranges: np.ndarray, time_ns: int) -> dict[str, Any]:
    return {
        "header": header(time_ns, "laser"),
        "angle_min": lidar.ANGLES[0],
        "angle_max": lidar.ANGLES[-1],
        "angle_increment": lidar.ANGLES[1] - lidar.ANGLES[0],
        "scan_time": 1 / RATE_HZ,
        "range_min": lidar.RANGE_MIN_M,
        "range_max": lidar.RANGE_MAX_M,
        "ranges": ranges,
    }
