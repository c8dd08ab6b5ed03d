"""Play a bag's camera, TF and lidar to the node at their pace, with /clock. Needs no rosbag2."""

from __future__ import annotations

import time
from pathlib import Path

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.clips import DEMO_CLIP
from mirror_seg_core.bags.topics import Topics
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_ros.dds import use_shipped_profile
from mirror_seg_ros.running import Interrupt, run_with_ros
from mirror_seg_ros.sensors import BagPublisher

_SETTLE_S = 1.0


def _play(interrupt: Interrupt) -> None:
    node = Node("player")
    bag, scan_topic, *topics = (
        node.declare_parameter(name, "").value
        for name in ("bag", "scan_topic", "color_topic", "depth_topic", "info_topic")
    )
    loop = node.declare_parameter("loop", False).value
    tolerance_s = node.declare_parameter("pairing_tolerance", 0.0).value
    camera = RecordedCamera(
        Path(bag or DEMO_CLIP).expanduser(), Topics(*topics), tolerance_s or None
    )
    publisher = BagPublisher(node, camera, scan_topic or None)
    clock = node.create_publisher(Clock, "/clock", 10)
    node.get_logger().info(f"Waiting for mirror_seg, to play {camera.topics}")
    while not publisher.is_heard:
        time.sleep(0.1)
    time.sleep(_SETTLE_S)
    while True:
        zero, now_ns = None, 0
        for event in publisher.events():
            if event.time_ns > now_ns:
                now_ns = event.time_ns
                zero = time.monotonic() - now_ns / 1e9 if zero is None else zero
                time.sleep(max(zero + now_ns / 1e9 - time.monotonic(), 0))
                clock.publish(Clock(clock=Time(nanoseconds=now_ns).to_msg()))
            try:
                publisher.publish(event)
            except MirrorSegError as error:
                node.get_logger().error(str(error), throttle_duration_sec=30)
        if not camera.pairer.paired:
            raise MirrorSegError(camera.pairer.describe_mismatch())
        time.sleep(1 / camera.rate_hz if loop else _SETTLE_S)
        if not loop:
            return


def main() -> None:
    use_shipped_profile()
    run_with_ros(_play)


if __name__ == "__main__":
    main()
