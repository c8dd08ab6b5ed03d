import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirror_seg_core.bags.writing import build_message
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.messages import transforms
from mirror_seg_core.messages.poses import Poses
from mirror_seg_core.messages.scans import SCAN_TYPE, decode_scan, scan_fields
from mirror_seg_core.messages.transforms import TF_TYPE, TransformBuffer, transform_fields


def rigid(x=0.0, y=0.0, z=0.0, turn=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = cv2.Rodrigues(np.array(turn, float))[0], (x, y, z)
    return matrix


def tf(parent, child, matrix, stamp_s=0.0):
    fields = transform_fields(parent, child, matrix, round(stamp_s * 1e9))
    return build_message(TF_TYPE, {"transforms": [fields]})


def driving(stamp_s):
    return rigid(0.5 * stamp_s, turn=(0, 0, stamp_s))


@pytest.fixture
def poses():
    """A robot that has sent odometry at 10 Hz from 100 to 102 s."""
    poses = Poses()
    poses.transforms.add(tf("/base_link", "/camera", rigid(0.2, 0, 1)), static=True)
    for stamp_s in np.linspace(100, 102, 21):
        poses.transforms.add(tf("odom", "base_link", driving(stamp_s), stamp_s))
    return poses


VECTORS = st.tuples(*[st.floats(-1.5, 1.5)] * 3)


@given(VECTORS, VECTORS, VECTORS, st.floats(0, 1))
def test_interpolation_follows_a_steady_motion_and_inverts(start, turn, shift, share):
    def at(part):
        return rigid(*np.multiply(part, shift), np.multiply(part, turn)) @ rigid(turn=start)

    buffer = TransformBuffer()
    for part in (1, 0):  # Out of order.
        buffer.add(tf("a", "b", at(part), 5 + part / 2))
    buffer.add(tf("a", "c", rigid(*shift, start)), static=True)
    assert np.allclose(buffer.lookup("a", "b", 5 + share / 2), at(share), atol=1e-6)
    expected = np.linalg.inv(at(share)) @ rigid(*shift, start)
    assert np.allclose(buffer.lookup("b", "c", 5 + share / 2), expected, atol=1e-6)


def test_late_odometry_is_continued_and_stopped_odometry_is_named(poses):
    for stamp_s in (101.03, 102.3):
        pose, warning = poses.locate("camera", stamp_s)
        assert np.allclose(pose.matrix, driving(stamp_s) @ rigid(0.2, 0, 1), atol=1e-6)
        assert (pose.frame, pose.odom_frame, warning) == ("odom", "odom", None)
    assert poses.is_overdue("camera", 102.1) and not poses.is_overdue("camera", 102.05)
    poses.transforms.add(tf("odom", "base_link", driving(108), 108))
    for stamp_s in (99, 105, 112):
        pose, warning = poses.locate("camera", stamp_s)
        assert pose is None and "from odom to base_link" in warning
    assert np.allclose(poses.locate("base_link", 0).pose.matrix, driving(108))


def test_the_newest_localisation_applies_however_old_it_is(poses):
    assert "site" not in poses.locate("camera", 101, "site").pose.links
    for stamp_s, x in ((50, 1), (51, 3)):
        poses.transforms.add(tf("map", "odom", rigid(x), stamp_s))
    poses.transforms.add(tf("site", "map", rigid(y=2)), static=True)
    poses.transforms.add(tf("base_link", "base_footprint", rigid(z=-0.1)), static=True)
    pose = poses.locate("base_link", 101, "site").pose
    assert pose.frame == "map" and np.allclose(pose.matrix, rigid(3) @ driving(101))
    assert np.allclose(pose.links["odom"], rigid(3)) and pose.floor_z == pytest.approx(-0.1)
    assert np.allclose(pose.links["site"], rigid(y=-2))
    poses.world_frame = "odom"
    assert np.allclose(poses.locate("base_link", 101).pose.matrix, driving(101))


def test_a_looping_bag_starts_a_new_timeline(poses):
    for stamp_s in (100.0, 100.1):
        poses.transforms.add(tf("odom", "base_link", rigid(7), stamp_s))
    assert np.allclose(poses.locate("camera", 100.2).pose.matrix, rigid(7.2, 0, 1))


def test_only_a_system_with_a_world_frame_is_warned(poses):
    assert "does not connect 'lidar'" in poses.locate("lidar", 101).warning
    alone, asked = Poses(), Poses("world")
    alone.transforms.add(tf("camera_link", "camera", rigid()), static=True)
    assert alone.locate("camera", 1) == (None, None)
    assert "'world'" in asked.locate("camera", 1).warning


def test_frames_with_a_robots_prefix():
    poses = Poses()
    poses.transforms.add(tf("r1/odom", "r1/base_footprint", rigid(1, 0, 0.3), 5))
    pose = poses.locate("r1/base_footprint", 5).pose
    assert (pose.frame, pose.odom_frame, pose.floor_z) == ("r1/odom", "r1/odom", 0.3)


def test_bad_transforms_are_left_out_and_a_frame_may_change_its_parent(poses):
    tree, before = poses.transforms, poses.locate("camera", 102).pose.matrix
    assert "loop" in tree.add(tf("camera", "odom", rigid(), 102))
    assert "loop" in tree.add(tf("camera", "camera", rigid(), 102))
    assert "finite" in tree.add(tf("odom", "base_link", rigid(np.nan), 102))
    zero = tf("odom", "base_link", rigid(), 102)
    zero.transforms[0].transform.rotation.w = 0.0
    assert "quaternion" in tree.add(zero)
    assert np.array_equal(poses.locate("camera", 102).pose.matrix, before)
    assert tree.add(tf("odom", "camera", rigid(4), 102)) is None
    assert np.allclose(poses.locate("camera", 102).pose.matrix, rigid(4))


def test_memory_is_bounded(poses, monkeypatch):
    monkeypatch.setattr(transforms, "MAX_FRAMES", 20)
    for step in range(200):
        poses.transforms.add(tf("camera", f"tag{step}", rigid(), 103 + step))
        poses.transforms.add(tf("odom", "base_link", rigid(), 103 + step))
    assert not poses.transforms.knows("tag0") and poses.transforms.knows("tag199")
    assert poses.locate("camera", 295).pose and not poses.locate("camera", 280).pose


def test_a_scan_keeps_all_but_its_ranges():
    ranges = np.array([1, np.inf, np.nan], np.float32)
    fields = {"angle_min": 1.0, "angle_increment": -0.5, "range_max": 9.0, "ranges": ranges}
    header = {"stamp": {"sec": 2}, "frame_id": "lidar"}
    message = build_message(SCAN_TYPE, {**fields, "header": header, "intensities": [1, 2, 3]})
    scan = decode_scan(message)
    assert list(scan.angles) == [1, 0.5, 0] and (scan.stamp_s, scan.range_max) == (2, 9)
    answer = build_message(SCAN_TYPE, scan_fields(message, np.ones(3)))
    assert list(answer.ranges) == [1, 1, 1] and list(answer.intensities) == [1, 2, 3]
    assert (answer.header, answer.angle_increment) == (message.header, -0.5)
    message.angle_increment = np.nan
    with pytest.raises(MirrorSegError, match="driver"):
        decode_scan(message)
