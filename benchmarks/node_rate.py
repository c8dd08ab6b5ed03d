"""The node's rate and stamp-to-output latency, fed at 30 Hz by this process on the same cores."""

import argparse
import os
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import Image

from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.timing.clip import clip_frames
from mirror_seg_ros.camera import CameraPublisher
from mirror_seg_ros.demo import node_process
from mirror_seg_ros.loopback import stay_on_loopback

PROFILE = Path(__file__).parent.parent / "config" / "shared_memory_localhost.xml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480))
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    stay_on_loopback()
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(PROFILE)
    rclpy.init()
    node, frames = Node("benchmark"), cycle(clip_frames(*arguments.size))
    camera, arrivals = CameraPublisher(node), []
    node.create_timer(1 / 30, lambda: camera.publish(next(frames).messages(time.time_ns())))
    node.create_subscription(Image, "mirror_seg/mask", lambda _: None, 5)
    node.create_subscription(
        Image,
        "mirror_seg/depth_repaired",
        lambda m: arrivals.append((time.time_ns(), stamp_ns(m))),
        5,
    )
    started = time.time()
    with node_process("--ros-args", "-p", f"model:={arguments.model}") as process:
        while not arrivals and process.poll() is None:
            rclpy.spin_once(node)
        first = time.time()
        while time.time() < first + 1 + arguments.seconds:
            rclpy.spin_once(node)
        resident = psutil.Process(process.pid).memory_info().rss
    arrived, stamped = np.array([row for row in arrivals if row[0] / 1e9 > first + 1]).T
    median, p99 = np.percentile(arrived - stamped, [50, 99]) / 1e6
    print(
        f"{len(arrived) / arguments.seconds:.1f} Hz out; latency {median:.0f} ms median, "
        f"{p99:.0f} ms p99; "
        f"{resident / 2**20:.0f} MiB resident; {first - started:.1f} s to the first mask"
    )


if __name__ == "__main__":
    main()
