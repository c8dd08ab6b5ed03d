"""Feed the node at 30 Hz with faults mixed in, and watch for a crash, a stall or a leak."""

import argparse
import os
import sys
import time
from collections import Counter

import numpy as np
import psutil
import rclpy
from node_rate import PROFILE
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from mirror_seg_core.bags.clips import INPUT_TYPES
from mirror_seg_core.messages.images import image_fields
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_core.timing.clip import clip_frames
from mirror_seg_ros.camera import CameraPublisher
from mirror_seg_ros.conversion import message_class
from mirror_seg_ros.demo import node_process
from mirror_seg_ros.loopback import stay_on_loopback

CYCLE_S, FAULT_S = 7, 3
"""Each cycle starts with one fault, and is clean for the rest."""
WARM_UP_S, STALL_S = 240, 2


def depth_fields(**changes):
    return lambda m: {**m, "depth/image": {**m["depth/image"], **changes}}


def shifted(header, **changes):
    return {**header, "stamp": {**header["stamp"], "sec": header["stamp"]["sec"] + 9}, **changes}


FAULTS = {
    "short buffer": depth_fields(data=np.zeros(100, np.uint8)),
    "too large": depth_fields(width=20000, height=15000),
    "colourised": depth_fields(**image_fields(np.zeros((480, 640, 3), np.uint8))),
    "unmeasured floats": depth_fields(**image_fields(np.full((480, 640), np.nan, np.float32))),
    "another shape": depth_fields(**image_fields(np.ones((480, 848), np.uint16))),
    "big-endian": depth_fields(is_bigendian=1),
    "unregistered": lambda m: depth_fields(header={**m["depth/image"]["header"], "frame_id": "d"})(
        m
    ),
    "never pairs": lambda m: depth_fields(header=shifted(m["depth/image"]["header"]))(m),
    "clock jumps and returns": lambda m: {
        k: {**v, "header": shifted(v["header"])} for k, v in m.items()
    },
    "no depth topic": lambda m: {"color/image": m["color/image"]},
    "another resolution": None,
    "camera restarts": lambda m: {},
}


def restart(node: Node, camera: CameraPublisher, qos: object) -> None:
    for topic, kind in INPUT_TYPES.items():
        node.destroy_publisher(camera.publishers[topic])
        camera.publishers[topic] = node.create_publisher(message_class(kind), topic, qos)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    stay_on_loopback()
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(PROFILE)
    rclpy.init()
    node, usual, wide = Node("soak"), clip_frames(640, 480), clip_frames(1280, 720)
    camera, answered, memory, sent = CameraPublisher(node), [], [], Counter()
    for name, output in OUTPUTS.items():
        kind = message_class(output.message_type)
        node.create_subscription(kind, f"mirror_seg/{name}", lambda _: None, 2, raw=True)
    node.create_subscription(
        Image, "mirror_seg/mask", lambda _: answered.append(time.time()), 2, raw=True
    )

    def tick() -> None:
        cycle, phase = divmod(time.time() - answered[0], CYCLE_S) if answered else (0, FAULT_S)
        name = list(FAULTS)[int(cycle) % len(FAULTS)] if phase < FAULT_S else "clean"
        if name == "camera restarts" and ("restart", cycle) not in sent:
            sent["restart", cycle] = 0
            restart(node, camera, qos_profile_sensor_data if cycle // len(FAULTS) % 2 == 0 else 5)
        frames = wide if name == "another resolution" else usual
        messages = frames[sent.total() % len(frames)].messages(time.time_ns())
        camera.publish((FAULTS.get(name) or dict)(messages))
        sent[name] += 1

    node.create_timer(1 / 30, tick)
    with node_process("--ros-args", "-p", f"threads:={arguments.threads}") as process:
        watched = psutil.Process(process.pid)
        node.create_timer(1, lambda: memory.append((time.time(), watched.memory_info().rss)))
        while process.poll() is None and (
            not answered or time.time() < answered[0] + 60 * arguments.minutes
        ):
            rclpy.spin_once(node)
        crashed = process.poll() is not None

    elapsed = np.array(answered) - answered[0]
    cycles = np.arange(int(elapsed[-1] // CYCLE_S))
    edges = np.add.outer(cycles * CYCLE_S, (FAULT_S, FAULT_S + STALL_S, CYCLE_S))
    stalls = int((np.diff(np.searchsorted(elapsed, edges)) == 0).sum())
    settled = [rss / 2**20 for at, rss in memory if at > answered[0] + WARM_UP_S]
    lap = CYCLE_S * len(FAULTS)
    first, last = np.median(settled[:lap]), np.median(settled[-lap:])
    print(
        f"{elapsed[-1] / 60:.1f} min, {sent.total()} frames in "
        f"({sent.total() - sent['clean']} faulty), "
        f"{len(answered)} out; crashed: {crashed}; stalls: {stalls}; "
        f"resident {first:.0f} MiB after warm-up, {last:.0f} at the end ({last / first - 1:+.1%})"
    )
    sys.exit(bool(crashed or stalls or last > 1.05 * first or process.returncode))


if __name__ == "__main__":
    main()
