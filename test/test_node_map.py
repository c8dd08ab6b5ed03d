"""The live node with TF, a lidar and a surfaces file."""

from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

rclpy = pytest.importorskip("rclpy")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rig import Rig, clip, running
from sensor_msgs.msg import LaserScan
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from mirror_seg_core.bags.clips import OPTICAL_FRAME, header
from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.messages.scans import SCAN_OUTPUTS
from mirror_seg_core.messages.transforms import transform_fields
from mirror_seg_ros.conversion import fill
from mirror_seg_ros.node.health import Health
from mirror_seg_ros.node.map_file import MapFile
from mirror_seg_ros.node.parameters import Parameters
from mirror_seg_ros.tf_topics import TfPublisher

DRAWN = """\
frame: map
surfaces:
  - {kind: mirror, wall: [[8.0, -0.5], [8.0, 0.5]]}  # behind the robot
  - {kind: glass, wall: [[9.5, 1.0], [10.5, 1.0]]}
"""
FORWARD, LEFT, BACK, RIGHT = 0, 1, 2, 3
MOUNTS = {
    OPTICAL_FRAME: np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0.49], [0, 0, 0, 1.0]]),
    "laser": np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0.5], [0, 0, 0, 1.0]]),
}


def shifted(x):
    matrix = np.eye(4)
    matrix[0, 3] = x
    return matrix


class Robot(Rig):
    """It reads none of the camera's outputs. Its lidar has four beams, of 6 m each."""

    def __init__(self, namespace):
        super().__init__(namespace, outputs=())
        self.tf, self.lidar = (
            TfPublisher(self.node),
            self.node.create_publisher(LaserScan, "scan", 5),
        )
        for name in SCAN_OUTPUTS:
            self.node.create_subscription(
                LaserScan, f"mirror_seg/{name}", lambda m, *, n=name: self._keep(n, m), 10
            )

    def place(self, links):
        self.tf.publish([transform_fields(*link, self.time_ns) for link in links])

    def scan(self, links=(), **changes):
        """The repaired and the filtered ranges, or None without an answer."""
        self.time_ns += 10**8
        self.place(links)
        fields = {"angle_increment": np.pi / 2, "range_min": 0.1, "range_max": 12.0, **changes}
        fields |= {"header": header(self.time_ns, "laser"), "ranges": np.full(4, 6, np.float32)}
        self.lidar.publish(fill(LaserScan(), fields))
        answer = self.outputs[self.time_ns]
        if self.wait(lambda: len(answer) == 2, 0.5):
            return [np.array(answer[name].ranges) for name in SCAN_OUTPUTS]

    def scan_until(self, condition, links=(), **changes):
        for _ in range(240):
            if (ranges := self.scan(links, **changes)) and condition(*ranges):
                return ranges
            self.wait(lambda: False, 0.05)
        raise AssertionError(f"{ranges}; the node says {self.statuses[-1:]}")


def unchanged(*ranges):
    return (np.array(ranges) == 6).all()


def test_scans_surfaces_and_the_file_follow_tf(segmenter, tmp_path):
    path = tmp_path / "surfaces.yaml"
    path.write_text(DRAWN)
    odometry = [("odom", "base_link", shifted(1))]
    localised = [*odometry, ("map", "odom", shifted(9))]
    rclpy.init()
    with Robot("mapped") as robot, running("mapped", f"map_file:={path}"):
        assert unchanged(*robot.scan_until(lambda *_: True))
        robot.tf.publish(
            [transform_fields("base_link", *m, 0) for m in MOUNTS.items()], static=True
        )
        robot.scan_until(lambda *_: any("'map'" in s.message for s in robot.statuses), odometry)
        assert unchanged(*robot.scan(odometry))

        repaired, filtered = robot.scan_until(lambda r, _: r[BACK] < 6, localised)
        assert np.allclose(repaired, [6, 1, 2, 6], atol=0.01)
        assert np.array_equal(filtered, [6, 6, np.nan, 6], equal_nan=True)
        assert unchanged(*robot.scan(localised, angle_min=np.nan))
        # Localisation falls silent, and odometry goes on.
        robot.time_ns += 30 * 10**9
        robot.scan_until(
            lambda r, _: abs(r[BACK] - 2.2) < 0.01, [("odom", "base_link", shifted(1.2))]
        )

        def sees_the_mirror(repaired, _):
            robot.send(robot.messages(clip()[2], gap_ns=0))
            return repaired[FORWARD] < 4

        robot.scan_until(sees_the_mirror, odometry)
        shown = []
        robot.node.create_subscription(MarkerArray, "mirror_seg/surfaces", shown.append, 1)
        assert robot.wait(lambda: shown, 10)
        outlines = [marker for marker in shown[0].markers if marker.points]
        assert len(outlines) >= 3 and {marker.header.frame_id for marker in outlines} == {"map"}
        assert any(np.allclose([point.x for point in marker.points], 8) for marker in outlines)
        assert stamp_ns(outlines[0])

        assert robot.call(Trigger, "clear_map").success
        assert np.allclose(robot.scan(odometry)[0], [6, 1, 2, 6], atol=0.01)
        assert robot.call(Trigger, "save_map").success and "# behind the robot" in path.read_text()
        path.write_text("surfaces: [{kind: window}]")
        refusal = robot.call(Trigger, "load_map")
        assert not refusal.success and "surfaces.yaml" in refusal.message
        assert robot.scan(odometry)[0][BACK] < 6

        corners = [[9, -3, 0], [11, -3, 0], [11, -3, 2], [9, -3, 2]]
        learned = {"kind": "mirror", "learned": True, "corners": corners}
        path.write_text(yaml.safe_dump({"frame": "map", "surfaces": [learned]}))
        assert robot.call(Trigger, "load_map").success
        assert np.allclose(robot.scan(odometry)[0], [6, 6, 6, 3], atol=0.01)
        assert robot.transition("deactivate") and unchanged(*robot.scan(odometry))
        assert robot.transition("cleanup")
        client = robot.client(ChangeState, "change_state")
        configuring = client.call_async(
            ChangeState.Request(transition=Transition(label="configure"))
        )
        answered = 0
        while not configuring.done() and answered < 3:
            answered += bool(robot.scan(odometry))
        assert answered == 3, "scans flow while the model loads"
        robot.scan_until(lambda *_: robot.call(Trigger, "clear_map").success)
    rclpy.shutdown()
    assert not yaml.safe_load(path.read_text()).get("surfaces"), "the change is saved at shutdown"


def test_no_file_is_begun_unasked_in_odometrys_frame(tmp_path):
    path = tmp_path / "surfaces.yaml"
    rclpy.init()
    node, confirmed = (
        rclpy.create_node("saving"),
        SimpleNamespace(state="confirmed", outline=np.eye(3)),
    )
    for world_frame, is_saved in (("", False), ("odom", True)):
        tracker = SimpleNamespace(surfaces=[], world_frame="odom", file_frame=None, save=Path.touch)
        settings = Parameters(map_file=str(path), world_frame=world_frame)
        file = MapFile(node, tracker, settings, Health(node), Future.result)
        file.open()
        tracker.surfaces.append(confirmed)
        file.close()
        assert path.exists() == is_saved
    rclpy.shutdown()
