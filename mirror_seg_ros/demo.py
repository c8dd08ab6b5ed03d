"""Start the real node, play two bundled recordings to it over DDS, and save a picture of its
outputs: a drive at a mirror, and a lidar's map of a tour before and after."""

from __future__ import annotations

import argparse
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import Image, LaserScan
from visualization_msgs.msg import MarkerArray

from mirror_seg_core.bags.camera import Recorded, RecordedCamera
from mirror_seg_core.bags.clips import DEMO_CLIP, DEMO_TOUR
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import write_image
from mirror_seg_core.geometry.surfaces import Surface, plane_of
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.messages.poses import Poses
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.scans import decode_scan
from mirror_seg_core.reports import pictures
from mirror_seg_core.reports.top_view import LidarMap, top_view
from mirror_seg_core.result import Result
from mirror_seg_ros.dds import use_shipped_profile
from mirror_seg_ros.loopback import stay_on_loopback
from mirror_seg_ros.running import Interrupt, run_with_ros
from mirror_seg_ros.sensors import BagPublisher

_IMAGES = ("mask", "depth_filtered", "depth_repaired")
_START_UP_S = 600


@contextmanager
def node_process(*arguments: str, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen([sys.executable, "-m", "mirror_seg_ros.node", *arguments], **options)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


class _Client:
    """Sends the node one message at a time, and collects its answers."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.node, self._process = Node("demo"), process
        self._deadline_s = time.monotonic() + _START_UP_S
        self._answers: dict[int, dict[str, Any]] = defaultdict(dict)
        self.markers: list[Any] = []
        for name, kind in {**dict.fromkeys(_IMAGES, Image), "scan_repaired": LaserScan}.items():
            self.node.create_subscription(kind, f"mirror_seg/{name}", partial(self._keep, name), 10)
        self.node.create_subscription(MarkerArray, "mirror_seg/surfaces", self._keep_markers, 10)

    def _keep(self, name: str, message: Any) -> None:
        self._answers[stamp_ns(message)][name] = message

    def _keep_markers(self, message: MarkerArray) -> None:
        self.markers = message.markers

    def wait(self, condition: Callable[[], bool], seconds: float = _START_UP_S) -> bool:
        until_s = time.monotonic() + seconds
        while not condition() and time.monotonic() < until_s:
            if self._process.poll() is not None or time.monotonic() > self._deadline_s:
                raise MirrorSegError("The node gave no output; its log above says why.")
            rclpy.spin_once(self.node, timeout_sec=0.05)
        return condition()

    def connect(self, bag: Path) -> BagPublisher:
        publisher = BagPublisher(self.node, RecordedCamera(bag))
        self.wait(lambda: publisher.is_heard)
        return publisher

    def ask(self, publisher: BagPublisher, event: Capture | Recorded) -> list[Any]:
        """The three images for a capture, or the repaired scan for a scan."""
        is_capture = isinstance(event, Capture)
        names = _IMAGES if is_capture else ("scan_repaired",)
        answers = self._answers[
            stamp_ns(event.depth if isinstance(event, Capture) else event.message)
        ]
        answers.clear()
        publisher.publish(event)
        while not self.wait(lambda: all(name in answers for name in names), 2):
            publisher.publish(event)
        return [answers.pop(name) for name in names]


def _drive(client: _Client) -> np.ndarray:
    publisher, strips = client.connect(DEMO_CLIP), []
    for capture in publisher.recorded:
        mask, filtered, repaired = client.ask(publisher, capture)
        mask = decode_rgb(mask)[..., 0] > 0
        result = Result(mask, mask, decode_distances(filtered), decode_distances(repaired))
        rgb, depth = decode_rgb(capture.colour), decode_distances(capture.depth)
        strips.append(pictures.result_strip(rgb, depth, result))
    return np.vstack([strips[len(strips) * k // 6] for k in (1, 3)])


def _tour(client: _Client) -> np.ndarray:
    publisher, poses = client.connect(DEMO_TOUR), Poses()
    for event in publisher.events():
        if isinstance(event, Capture):
            client.ask(publisher, event)
        else:
            publisher.publish(event)
    # A lidar sees into a mirror before the camera does, so a clean map takes a second pass.
    raw, repaired = LidarMap(), LidarMap()
    for event in publisher.events():
        if isinstance(event, Capture):
            continue
        if event.topic in publisher.tf_topics:
            publisher.publish(event)
            poses.transforms.add(event.message, event.topic.endswith("static"))
        else:
            scan = event.message
            pose = poses.locate(scan.header.frame_id, stamp_ns(scan) / 1e9).pose
            raw.add(decode_scan(scan, pose))
            repaired.add(decode_scan(client.ask(publisher, event)[0], pose))
    outlines = [np.array([(p.x, p.y, p.z) for p in m.points]) for m in client.markers if m.points]
    surfaces = [Surface(*plane_of(outline), outline, 1.0) for outline in outlines]
    maps = {"Raw scans (path in blue)": raw, "Repaired, second pass (mirrors in pink)": repaired}
    return top_view(maps, surfaces)


def _demonstrate(out: Path, interrupt: Interrupt) -> None:
    with node_process("--ros-args", "-p", "detect_rate:=0") as process:
        client = _Client(process)
        drive, tour = _drive(client), _tour(client)
    margins = (0, 0), (0, drive.shape[1] - tour.shape[1]), (0, 0)
    tour = np.roll(np.pad(tour, margins, constant_values=255), margins[1][1] // 2, axis=1)
    write_image(out, np.vstack([drive, tour]))
    print(f"A drive and a tour went through the node; the picture is {out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/demo.png"))
    stay_on_loopback()
    use_shipped_profile()
    run_with_ros(partial(_demonstrate, parser.parse_args().out))


if __name__ == "__main__":
    main()
