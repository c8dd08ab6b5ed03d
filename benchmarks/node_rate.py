"""The node's rate, latency, CPU and memory, with TF, a lidar and the topics of config/nav2.yaml.

This process plays the sensors and reads the outputs, on the same cores.
"""

import argparse
import struct
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from robot import CLIP_HZ, LIDAR_HZ, Robot, drive, running_node, spin, start_ros
from sensor_msgs.msg import LaserScan, PointCloud2

from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.messages.scans import SCAN_OUTPUTS
from mirror_seg_ros.sensors import CameraPublisher

CLOUDS = ("obstacles", "clearing", "points", "points_filtered")
CASES = {
    "moving": {},
    "standing": {"standing": True},
    "moving, no TF": {"tf": False},
    "standing, no TF": {"standing": True, "tf": False},
    "accurate": {"model": "accurate"},
    "three cameras at 15 Hz": {"cameras": ("a", "b", "c"), "rate_hz": 15},
    "1280x720": {"size": (1280, 720)},
    "a mirror appears": {"appearing": True},
}
SETTLING_S = 2
APPEARANCE_S, APPEARANCE_STEP_M = 1.3, 30
"""A wall and then the mirror take turns of this length, each time in a new place."""


def bare_wall(frame):
    """The frame's left edge, repeated across the view, 2 m away."""
    width = frame.rgb.shape[1]
    rgb = np.ascontiguousarray(frame.rgb[:, np.arange(width) % (width // 6)])
    return replace(frame, rgb=rgb, depth=np.full_like(frame.depth, 2000))


class Bench:
    def __init__(self, size, rate_hz, cameras, tf, standing, appearing):
        self.node, self.frames = Node("benchmark"), drive(*size)
        self.wall, self.standing, self.appearing = bare_wall(self.frames[0]), standing, appearing
        self.cameras = {name: CameraPublisher(self.node, name) for name in cameras}
        self.robot = Robot(self.node) if tf else None
        self.sent, self.received, self.obstacles = [], defaultdict(list), []
        self.node.create_timer(1 / rate_hz, self.send)
        topics = {f"{c}/{cloud}".lstrip("/"): PointCloud2 for c in cameras for cloud in CLOUDS}
        if self.robot:
            self.node.create_timer(1 / LIDAR_HZ, self.robot.scan)
            topics |= dict.fromkeys(SCAN_OUTPUTS, LaserScan)
        for topic, kind in topics.items():
            callback = partial(self.note, topic)
            self.node.create_subscription(kind, f"mirror_seg/{topic}", callback, 10, raw=True)
        if appearing:
            self.node.create_subscription(PointCloud2, "mirror_seg/obstacles", self.note_cloud, 10)

    def watch_diagnostics(self):
        """The newest values of each status, kept up to date."""
        statuses = {}

        def keep(report):
            statuses.update({s.name: {v.key: v.value for v in s.values} for s in report.status})

        self.node.create_subscription(DiagnosticArray, "/diagnostics", keep, 10)
        return statuses

    def frame_at(self, now_s):
        if not self.appearing:
            return self.frames[0 if self.standing else int(now_s * CLIP_HZ) % len(self.frames)]
        place, shown = divmod(int(now_s / APPEARANCE_S), 2)
        pose = self.frames[0].pose.copy()
        pose[0, 3] += place % 100 * APPEARANCE_STEP_M + shown * APPEARANCE_STEP_M / 2
        return replace(self.frames[0] if shown else self.wall, pose=pose)

    def send(self):
        frame = self.frame_at(time.time())
        for camera in self.cameras.values():
            time_ns = time.time_ns()
            if self.robot:
                self.robot.move(frame.pose, time_ns)
            camera.publish(frame.messages(time_ns))
        self.sent.append((time_ns, frame.rgb is not self.wall.rgb))

    def note(self, topic, serialised):
        seconds, nanoseconds = struct.unpack_from("<iI", serialised, 4)
        self.received[topic].append((time.time_ns(), seconds * 10**9 + nanoseconds))

    def note_cloud(self, cloud):
        if cloud.width:
            self.obstacles.append((time.time_ns(), stamp_ns(cloud)))

    def latencies_ms(self, topics, span_ns):
        """Of the last of these topics to arrive, for each stamp that all of them answered."""
        arrivals = [{stamp: at for at, stamp in self.received[topic]} for topic in topics]
        stamps = [s for s in set.intersection(*map(set, arrivals)) if span_ns[0] <= s < span_ns[1]]
        return [(max(each[stamp] for each in arrivals) - stamp) / 1e6 for stamp in stamps]

    def first_obstacles_ms(self, span_ns):
        pairs = zip(self.sent, self.sent[1:], strict=False)
        appeared = [at for (_, before), (at, now) in pairs if now > before]
        return [
            min(((at - since) / 1e6 for at, stamp in self.obstacles if stamp >= since), default=1e9)
            for since in appeared
            if span_ns[0] <= since < span_ns[1]
        ]


def percentiles(values_ms):
    median, p99 = np.percentile(values_ms, [50, 99]) if values_ms else (np.nan, np.nan)
    return f"{median:.1f} ms median, {p99:.1f} p99"


def measure(
    seconds,
    parameters,
    size=(640, 480),
    rate_hz=30,
    cameras=("",),
    tf=True,
    standing=False,
    appearing=False,
    **more_parameters,
):
    bench = Bench(size, rate_hz, cameras, tf, standing, appearing)
    executor = SingleThreadedExecutor()
    executor.add_node(bench.node)
    statuses = bench.watch_diagnostics()
    named = {"cameras": ",".join(cameras)} if all(cameras) else {}
    started_s = time.time()
    with running_node(**(parameters | more_parameters | named)) as process:

        def run_for(duration_s):
            end_s = time.time() + duration_s
            spin(executor, process, lambda: time.time() > end_s)
            detections = sum(int(values.get("detections", 0)) for values in statuses.values())
            return time.time_ns(), sum(process.cpu_times()[:2]), detections

        spin(executor, process, lambda: any("obstacles" in topic for topic in bench.received))
        start_up_s = time.time() - started_s
        (first_ns, first_cpu_s, first_count) = run_for(SETTLING_S)
        (last_ns, last_cpu_s, last_count) = run_for(seconds)
        resident_mib = process.memory_info().rss / 2**20
        run_for(0.5)
    executor.shutdown()
    bench.node.destroy_node()

    span_ns, seconds = (first_ns, last_ns), (last_ns - first_ns) / 1e9
    if appearing:
        delays_ms = bench.first_obstacles_ms(span_ns)
        return f"first obstacle after {percentiles(delays_ms)}, over {len(delays_ms)} times"
    latencies_ms = [
        latency
        for name in cameras
        for latency in bench.latencies_ms([f"{name}/{c}".lstrip("/") for c in CLOUDS], span_ns)
    ]
    sent = len(cameras) * sum(first_ns <= at < last_ns for at, _ in bench.sent)
    scans = f"scans {percentiles(bench.latencies_ms(SCAN_OUTPUTS, span_ns))}; " if tf else ""
    return (
        f"{len(latencies_ms) / seconds / len(cameras):.1f} Hz out ({len(latencies_ms)} of {sent}); "
        f"latency {percentiles(latencies_ms)}; {scans}"
        f"{(last_count - first_count) / seconds:.1f} detections/s; "
        f"{(last_cpu_s - first_cpu_s) / seconds:.2f} cores; {resident_mib:.0f} MiB; "
        f"{start_up_s:.1f} s to start"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="For each case.")
    parser.add_argument("--case", action="append", choices=CASES, help="By default, all.")
    parser.add_argument("--size", type=int, nargs=2, help="In place of each case's own.")
    parser.add_argument("--model", default="default")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    start_ros()
    parameters = {"model": arguments.model, "threads": arguments.threads}
    size = {"size": arguments.size} if arguments.size else {}
    for name in arguments.case or CASES:
        print(f"{name}: {measure(arguments.seconds, parameters, **CASES[name] | size)}", flush=True)


if __name__ == "__main__":
    main()
