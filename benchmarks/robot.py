"""What the node's benchmarks feed it: the bundled clip with its poses as TF, and a lidar."""

import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import psutil
import rclpy
from sensor_msgs.msg import LaserScan

from mirror_seg_core.bags.camera import Recorded, RecordedCamera
from mirror_seg_core.bags.clips import DEMO_CLIP, OPTICAL_FRAME, header
from mirror_seg_core.messages.transforms import TransformBuffer, transform_fields
from mirror_seg_core.timing.clip import clip_frames
from mirror_seg_ros.conversion import fill
from mirror_seg_ros.dds import use_shipped_profile
from mirror_seg_ros.demo import node_process
from mirror_seg_ros.loopback import stay_on_loopback
from mirror_seg_ros.tf_topics import TfPublisher

CLIP_HZ, LIDAR_HZ, BEAMS = 10, 10, 1080
BASE_FROM_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0.49], [0, 0, 0, 1.0]])
BASE_FROM_LIDAR = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0.3], [0, 0, 0, 1.0]])


def drive(width, height):
    """The clip forwards and backwards, each frame with its pose, until 1 m before the mirror."""
    clip, tree, poses = RecordedCamera(DEMO_CLIP), TransformBuffer(), []
    for event in clip.events(["/tf"]):
        if isinstance(event, Recorded):
            tree.add(event.message)
            poses.append(tree.lookup("world", OPTICAL_FRAME))
    intrinsics = next(iter(clip)).info
    frames = []
    for frame, pose in zip(clip_frames(width, height)[:11], poses, strict=False):
        # Stretched to another shape, the picture keeps its rays.
        scales = width / intrinsics.width, height / intrinsics.height
        lens = replace(
            frame.intrinsics, fx=intrinsics.k[0] * scales[0], fy=intrinsics.k[4] * scales[1]
        )
        frames.append(replace(frame, pose=pose, intrinsics=lens))
    return frames + frames[-2:0:-1]


class Robot:
    """Publishes a base's TF for a camera's pose, and the scans of a round room."""

    def __init__(self, node):
        self.tf, self.lidar = TfPublisher(node), node.create_publisher(LaserScan, "scan", 10)
        mounts = {OPTICAL_FRAME: BASE_FROM_OPTICAL, "laser": BASE_FROM_LIDAR}
        self.tf.publish([transform_fields("base_link", *m, 0) for m in mounts.items()], static=True)

    def move(self, camera_pose, time_ns):
        base = camera_pose @ np.linalg.inv(BASE_FROM_OPTICAL)
        links = [("map", "odom", np.eye(4)), ("odom", "base_link", base)]
        self.tf.publish([transform_fields(*link, time_ns) for link in links])

    def scan(self):
        fields = {
            "header": header(time.time_ns(), "laser"),
            "angle_min": -np.pi,
            "angle_increment": 2 * np.pi / BEAMS,
            "range_min": 0.1,
            "range_max": 12.0,
            "ranges": np.full(BEAMS, 5, np.float32),
        }
        self.lidar.publish(fill(LaserScan(), fields))


def start_ros():
    stay_on_loopback()
    use_shipped_profile()
    rclpy.init()


@contextmanager
def running_node(**parameters):
    """Yields the node as a psutil.Process."""
    words = (word for item in parameters.items() for word in ("-p", "{}:={}".format(*item)))
    with node_process("--ros-args", *words) as process:
        yield psutil.Process(process.pid)
    if process.returncode:
        raise SystemExit(f"The node ended with code {process.returncode}.")


def spin(executor, process, until):
    while not until():
        if process.status() == psutil.STATUS_ZOMBIE:
            raise SystemExit("The node has died.")
        for _ in range(20):
            executor.spin_once(0.01)
