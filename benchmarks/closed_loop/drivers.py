"""The simulated robot's topics: its clock, TF, sensors and map go out, and its commands come in."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan, PointCloud2

from closed_loop.base import Base, matrix
from closed_loop.parameters import RAW_POINTS
from closed_loop.scenes import CELL_M
from closed_loop.world import World
from mirror_seg_core.bags.clips import OPTICAL_FRAME, ClipFrame, header
from mirror_seg_core.geometry.clouds import thin_points
from mirror_seg_core.messages.outputs import cloud_fields
from mirror_seg_core.messages.transforms import transform_fields
from mirror_seg_core.synthesis.tours import lidar_fields
from mirror_seg_ros.conversion import fill
from mirror_seg_ros.sensors import CameraPublisher
from mirror_seg_ros.tf_topics import TfPublisher

_OCCUPIED = 100
_POSTDATED_NS = 200_000_000
"""A localiser stamps its correction ahead, as AMCL does, so that nothing waits for it."""


class Drivers:
    def __init__(self, node: Node) -> None:
        self._camera, self._tf = CameraPublisher(node), TfPublisher(node)
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._odometry = node.create_publisher(Odometry, "odom", 1)
        self._lidar = node.create_publisher(LaserScan, "scan", 5)
        self._points = node.create_publisher(PointCloud2, RAW_POINTS, 5)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._map = node.create_publisher(OccupancyGrid, "map", latched)
        self.command = np.zeros(2)
        node.create_subscription(Twist, "cmd_vel", self._on_command, 1)

    def _on_command(self, twist: Twist) -> None:
        self.command = np.array([twist.linear.x, twist.angular.z])

    def publish_world(self, world: World, time_ns: int) -> None:
        mounts = {OPTICAL_FRAME: world.camera_mount, "laser": world.lidar_mount}
        transforms = [transform_fields("base_link", *mount, time_ns) for mount in mounts.items()]
        self._tf.publish(transforms, static=True)
        cells = _OCCUPIED * world.scene.static_map()
        info = {"resolution": CELL_M, "height": cells.shape[0], "width": cells.shape[1]}
        grid = {"header": header(time_ns, "map"), "info": info, "data": cells.ravel()}
        self._map.publish(fill(OccupancyGrid(), grid))

    def publish_base(self, base: Base, time_ns: int) -> None:
        stamped, (forward, turning) = header(time_ns, "odom"), base.velocity.tolist()
        self._tf.publish(
            [
                transform_fields("map", "odom", base.correction, time_ns + _POSTDATED_NS),
                transform_fields("odom", "base_link", matrix(base.odometry), time_ns),
            ]
        )
        twist = {"twist": {"linear": {"x": forward}, "angular": {"z": turning}}}
        self._odometry.publish(fill(Odometry(), {"header": stamped, "twist": twist}))
        self._clock.publish(fill(Clock(), {"clock": stamped["stamp"]}))

    def publish_sensors(self, frame: ClipFrame, ranges: np.ndarray, stamp_ns: int) -> None:
        self._lidar.publish(fill(LaserScan(), lidar_fields(ranges, stamp_ns)))
        self._camera.publish(frame.messages(stamp_ns))
        if self._points.get_subscription_count():
            points, measured = thin_points(frame.depth, frame.depth > 0, frame.intrinsics)
            cloud = cloud_fields(header(stamp_ns, OPTICAL_FRAME), points[measured])
            self._points.publish(fill(PointCloud2(), cloud))
