"""Feed the node at 30 Hz, with TF, scans, faults and lifecycle cycles, and watch for a crash, a
stall or a leak. Run `mirror-seg prepare` first. Two laps of the faults take 3.5 minutes."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from robot import CLIP_HZ, LIDAR_HZ, Robot, drive, running_node, spin, start_ros
from sensor_msgs.msg import Image, LaserScan

from mirror_seg_core.messages.images import image_fields
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_ros.conversion import message_class
from mirror_seg_ros.sensors import CameraPublisher

CYCLE_S, FAULT_S = 7, 3
"""Each cycle starts with one fault, and is clean for the rest."""
STALL_S = 2
LIFECYCLE = (
    Transition.TRANSITION_CONFIGURE,  # Invalid while active.
    Transition.TRANSITION_DEACTIVATE,
    Transition.TRANSITION_CLEANUP,
    Transition.TRANSITION_CONFIGURE,
    Transition.TRANSITION_ACTIVATE,
)


def depth_fields(**changes):
    return lambda m: {**m, "depth/image": {**m["depth/image"], **changes}}


def shifted(header, **changes):
    return {**header, "stamp": {**header["stamp"], "sec": header["stamp"]["sec"] + 9}, **changes}


FAULTS = {
    "another resolution": None,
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
    "camera restarts": lambda m: {},
    "TF stops": None,
    "TF jumps": None,
    "lifecycle cycle": None,
}


class Soak:
    def __init__(self):
        self.node = node = Node("soak")
        self.usual, self.wide = drive(640, 480), drive(1280, 720)
        self.camera, self.robot = CameraPublisher(node), Robot(node)
        self.manager = node.create_client(ChangeState, "mirror_seg/change_state")
        self.answered, self.scans, self.sent, self.cycle = [], Counter(), Counter(), None
        for name, output in OUTPUTS.items():
            kind = message_class(output.message_type)
            node.create_subscription(kind, f"mirror_seg/{name}", lambda _: None, 2, raw=True)
        node.create_subscription(
            Image, "mirror_seg/mask", lambda _: self.answered.append(time.time()), 2, raw=True
        )
        node.create_subscription(
            LaserScan, "mirror_seg/scan_filtered", lambda _: self.count("out"), 10, raw=True
        )
        node.create_timer(1 / 30, self.send_frame)
        node.create_timer(1 / LIDAR_HZ, lambda: (self.robot.scan(), self.count("in")))

    def count(self, direction):
        self.scans[direction] += bool(self.answered)

    def begin(self, fault, lap):
        if fault == "camera restarts":
            for publisher in self.camera.publishers.values():
                self.node.destroy_publisher(publisher)
            self.camera = CameraPublisher(self.node, qos=5 if lap % 2 else qos_profile_sensor_data)
        if fault == "lifecycle cycle":
            for number in LIFECYCLE:
                self.manager.call_async(ChangeState.Request(transition=Transition(id=number)))

    def send_frame(self):
        now_s = time.time()
        cycle, phase = divmod(now_s - self.answered[0], CYCLE_S) if self.answered else (0, FAULT_S)
        lap, index = divmod(int(cycle), len(FAULTS))
        fault = list(FAULTS)[index] if phase < FAULT_S else "clean"
        if cycle != self.cycle:
            self.cycle = cycle
            self.begin(fault, lap)
        frames = self.wide if fault == "another resolution" else self.usual
        frame, time_ns = frames[int(now_s * CLIP_HZ) % len(frames)], time.time_ns()
        pose = frame.pose.copy()
        pose[0, 3] += 3 * (fault == "TF jumps")
        if fault != "TF stops":
            self.robot.move(pose, time_ns)
        self.camera.publish((FAULTS.get(fault) or dict)(frame.messages(time_ns)))
        self.sent[fault] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    start_ros()
    soak, executor, samples = Soak(), SingleThreadedExecutor(), []
    answered, sent = soak.answered, soak.sent
    executor.add_node(soak.node)
    with (
        tempfile.TemporaryDirectory() as folder,
        running_node(threads=arguments.threads, map_file=Path(folder, "map.yaml")) as process,
    ):
        spin(executor, process, lambda: answered)
        soak.node.create_timer(
            1, lambda: samples.append((process.memory_info().rss / 2**20, process.num_threads()))
        )
        spin(executor, process, lambda: time.time() > answered[0] + 60 * arguments.minutes)

    elapsed = np.array(answered) - answered[0]
    cycles = np.arange(int(60 * arguments.minutes // CYCLE_S))
    edges = np.add.outer(cycles * CYCLE_S, (FAULT_S, FAULT_S + STALL_S, CYCLE_S))
    stalls = int((np.diff(np.searchsorted(elapsed, edges)) == 0).sum())
    # The first lap through the faults warms up; a short run compares its two halves.
    lap = min(CYCLE_S * len(FAULTS), len(samples) // 2)
    settled = samples[lap:] if len(samples) >= 3 * lap else samples
    first, last = np.median(settled[:lap], axis=0), np.median(settled[-lap:], axis=0)
    print(
        f"{elapsed[-1] / 60:.1f} min, {sent.total()} frames in "
        f"({sent.total() - sent['clean']} during faults), {len(answered)} out; "
        f"{soak.scans['in']} scans in, {soak.scans['out']} out; stalls: {stalls}; "
        f"resident {first[0]:.0f} MiB early, {last[0]:.0f} at the end; "
        f"{first[1]:.0f} threads early, {last[1]:.0f} at the end"
    )
    sys.exit(bool(stalls or last[0] > 1.05 * first[0] or last[1] > first[1]))


if __name__ == "__main__":
    main()
