"""The pipeline over time, with and without poses, with the network's answer scripted."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import iou
from hypothesis import given, settings
from hypothesis import strategies as st
from scene import INTRINSICS, Robot, Scene

from mirror_seg_core.frame import Frame
from mirror_seg_core.geometry.rigid import distance_and_angle
from mirror_seg_core.mapping.odometry import Match, Odometer

view = Scene().view
with_and_without_tf = pytest.mark.parametrize("tf", [False, True], ids=["odometry", "tf"])


def spoilt(frame, **changes):
    return SimpleNamespace(**{**vars(frame), **changes})


def on_the_plane(result, frame, tolerance=0.05):
    errors = np.abs(result.repaired_depth - frame.truth)[frame.mirror]
    return np.count_nonzero(errors > tolerance) <= 0.03 * len(errors)


@settings(max_examples=30)
@given(
    st.floats(0.5, 2),
    st.floats(-0.5, 0.5),
    st.floats(-0.15, 0.15),
    st.floats(-0.1, 0.1),
    st.booleans(),
)
def test_odometry_recovers_a_step_and_a_turn(distance, yaw, advance, turn, lit):
    before, now = view(distance, yaw=yaw), view(distance - advance, yaw=yaw + turn)
    odometer = Odometer(Frame(before.rgb, before.depth, INTRINSICS), before.pose)
    assert odometer.step(Frame(now.rgb * lit, now.depth, INTRINSICS)) is Match.SAME
    metres, radians = distance_and_angle(odometer.to_world, now.pose)
    assert metres < 0.05 and radians < 0.02


@with_and_without_tf
def test_a_mirror_acts_at_once_and_misses_are_bridged(tf):
    robot, frame = Robot(tf), view(2)
    assert not robot.look(frame, 0).mask.any()
    assert iou(robot.look(frame).mask, frame.mirror) > 0.98
    robot.drive_up(to=2)
    for belief in [0, 0, 0.99] + [0.3] * 15 + [0.99]:
        result = robot.look(frame, belief)
        assert iou(result.mask, frame.mirror) > 0.93 and on_the_plane(result, frame)
        assert not robot.clears_through_the_mirror(frame) and len(robot.clouds.clearing) > 100
        assert [surface.id for surface in result.surfaces] == [1]


@with_and_without_tf
def test_what_the_network_plainly_denies_leaves_the_images_before_the_clouds(tf):
    robot, frame = Robot(tf), view(2)
    robot.stand(frame, 0.99, 2)
    assert not robot.stand(frame, 0, 2)[-1].mask.any()
    assert len(robot.clouds.obstacles) > 50 and not robot.clears_through_the_mirror(frame)


def test_a_change_of_the_pictures_shape_loses_no_frame():
    robot, frame = Robot(), view(2)
    robot.stand(frame, 0.99, 0.3)
    wide = spoilt(frame, **{name: vars(frame)[name][:90] for name in ("rgb", "depth", "mirror")})
    assert all(result.mask.any() for result in robot.stand(wide, 0.99, 0.3))


@with_and_without_tf
@pytest.mark.parametrize("returns_depth", [True, False])
def test_a_mirror_that_the_network_loses_close_up_stays_while_the_robot_stands(tf, returns_depth):
    robot, scene = Robot(tf), Scene(returns_depth=returns_depth)
    robot.drive_up(scene)
    result = robot.stand(scene.view(0.4), 0, 12)[-1]
    assert (
        result.mask.all()
        and 0.1 < result.repaired_depth.min() <= result.repaired_depth.max() < 0.46
    )
    assert result.surfaces[0].confidence == 0
    assert not robot.clears_through_the_mirror(scene.view(0.4))


@with_and_without_tf
def test_a_tentative_mirror_that_is_too_near_to_judge_stays_and_says_so(tf):
    robot, frame = Robot(tf), view(0.9, y=0.3)
    robot.look(frame)
    result = robot.stand(frame, 0, 12)[-1]
    assert on_the_plane(result, frame) and "0.9 m ahead" in result.warnings["held"]


BLIND = {
    "too dark": lambda rgb: (0.02 * rgb).astype(np.uint8),
    "overexposed": lambda rgb: cv2.convertScaleAbs(rgb, alpha=4, beta=60),
    "blank": lambda rgb: 0 * rgb + 120,
    "blurred": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 2.5),
}


@with_and_without_tf
@pytest.mark.parametrize("cause", BLIND)
def test_a_blind_camera_keeps_what_is_known_clears_nothing_and_warns(tf, cause):
    robot = Robot(tf, period_s=0.4)
    assert robot.look(view(2)).warnings == {}
    for distance in np.linspace(2, 1.2, 30):
        frame = view(distance)
        result = robot.look(spoilt(frame, rgb=BLIND[cause](frame.rgb)), 0)
        assert len(robot.clouds.clearing) == 0 and cause in result.warnings["blind"]
    assert on_the_plane(result, frame, 0.08) and len(robot.clouds.obstacles)
    robot.look(frame, 0)
    assert len(robot.clouds.clearing) and not robot.clears_through_the_mirror(frame)


NEAR = view(0.4)
INTERRUPTIONS = {
    "black": spoilt(NEAR, rgb=0 * NEAR.rgb),
    "black without depth": spoilt(NEAR, rgb=0 * NEAR.rgb, depth=0 * NEAR.depth),
    "a hand": spoilt(NEAR, rgb=0 * NEAR.rgb + 120, depth=0 * NEAR.depth - np.inf),
    "a coat": spoilt(NEAR, rgb=NEAR.rgb[::-1].copy(), depth=0 * NEAR.depth + 0.2),
    "another scene": spoilt(view(3, yaw=1.2), pose=NEAR.pose),
}


@with_and_without_tf
@pytest.mark.parametrize("kind", INTERRUPTIONS)
def test_one_black_or_blocked_frame_does_not_lose_a_near_mirror(tf, kind):
    robot = Robot(tf)
    robot.drive_up()
    robot.look(INTERRUPTIONS[kind], 0)
    assert not robot.clears_through_the_mirror(NEAR)
    assert on_the_plane(robot.stand(NEAR, 0, 2)[-1], NEAR)


@with_and_without_tf
@pytest.mark.parametrize("period_s", [0.6, 2.0])
def test_tracking_works_down_to_half_a_hertz(tf, period_s):
    robot = Robot(tf, period_s=period_s)
    assert on_the_plane(robot.drive_up(), NEAR)
    assert on_the_plane(robot.stand(NEAR, 0, 20)[-1], NEAR)


@pytest.mark.parametrize("jump_s", [-0.3, 6])
def test_without_tf_a_long_gap_or_a_stamp_that_goes_back_resets_it(jump_s):
    robot = Robot()
    robot.drive_up()
    robot.stamp_s += jump_s
    assert not robot.look(NEAR, 0).mask.any()


def test_without_tf_a_scene_that_stays_different_resets_it():
    robot, other = Robot(), view(1, y=0.5, yaw=2.6)
    robot.stand(view(2), 0.99, 1)
    assert not any(result.mask.any() for result in robot.stand(other, 0, 4))
    assert len(robot.clouds.clearing) and not robot.look(view(2), 0).mask.any()


@with_and_without_tf
@pytest.mark.parametrize("flags_the_person", [False, True])
def test_a_person_who_walks_between_neither_moves_the_plane_nor_is_erased(tf, flags_the_person):
    robot, empty = Robot(tf), view(2)
    robot.stand(empty, 0.99, 0.5)
    for y in [*np.arange(-0.8, -0.3, 0.06), *[-0.3] * 30, *np.arange(-0.3, 0.8, 0.06)]:
        frame = Scene(person=(-1.3, y)).view(2)
        person = frame.truth < empty.truth - 0.3
        flagged = empty.mirror if flags_the_person else frame.mirror
        result = robot.look(spoilt(frame, mirror=flagged))
        assert np.array_equal(result.filtered_depth[person], frame.depth[person])
        assert on_the_plane(result, frame)


@with_and_without_tf
def test_a_known_plane_outlasts_a_wrong_border_but_not_a_lasting_one(tf):
    robot, frame = Robot(tf), view(2)
    robot.stand(frame, 0.99, 1)
    border = cv2.dilate(frame.mirror.view(np.uint8), np.ones((27, 27))) > 0
    moved = spoilt(frame, depth=np.where(border & ~frame.mirror, 1.3 * frame.depth, frame.depth))
    distances = [result.repaired_depth[50, 80] for result in robot.stand(moved, 0.99, 3)]
    assert distances[0] < 2.1 and distances[-1] == pytest.approx(2.6, abs=0.05)


@with_and_without_tf
@pytest.mark.parametrize("distance", [0.4, 2.0])
def test_a_mirrored_door_that_opens_frees_the_way_within_two_seconds(tf, distance):
    robot, opened = Robot(tf), Scene("doorway").view(distance)
    robot.drive_up(to=distance)
    assert not robot.stand(opened, 0, 2)[-1].mask.any()
    assert len(robot.clouds.obstacles) == 0 and robot.clears_through_the_mirror(opened)


@with_and_without_tf
def test_a_door_that_returned_no_depth_frees_the_way_though_the_depth_behind_it_is_sparse(tf):
    robot, opened = Robot(tf), Scene("doorway").view(0.9)
    robot.drive_up(Scene(returns_depth=False), to=0.9)
    holes = np.random.default_rng(0).random(opened.depth.shape) < 0.5
    opened.depth = np.where(holes & (opened.depth > 1), 0, opened.depth)
    assert not robot.stand(opened, 0, 2)[-1].mask.any()


@with_and_without_tf
def test_a_brief_false_alarm_in_good_view_goes_within_two_seconds(tf):
    robot, frame = Robot(tf), Scene("doorway").view(2)
    robot.stand(frame, 0.99, 0.5)
    assert not robot.stand(frame, 0, 2)[-1].mask.any() and robot.clears_through_the_mirror(frame)


def test_without_tf_a_mirror_is_remembered_after_a_short_turn_but_not_for_long():
    for seconds, remembered in ((1, True), (9, False)):
        robot, turn = Robot(), [view(2, yaw=yaw) for yaw in np.arange(0, 1.25, 0.08)]
        robot.look(turn[0])
        for frame in turn + turn[-1:] * 10 * seconds + turn[::-1]:
            result = robot.look(frame, 0.65)
        assert result.mask.any() == remembered


@with_and_without_tf
def test_a_faint_detection_keeps_a_known_mirror_but_starts_none(tf):
    robot, frame = Robot(tf), Scene(returns_depth=False).view(2)
    assert not robot.stand(frame, 0.8, 1)[-1].mask.any()
    robot.look(frame)
    assert robot.stand(frame, 0.8, 10)[-1].mask.any()


@with_and_without_tf
def test_safety_does_not_depend_on_smoothing(tf):
    robot, frame = Robot(tf, smoothing=False), Scene(returns_depth=False).view(2)
    robot.look(frame)
    assert not robot.look(frame, 0.65).mask.any() and not robot.clears_through_the_mirror(frame)
    assert len(robot.clouds.obstacles) > 50
    assert on_the_plane(robot.look(spoilt(frame, rgb=0 * frame.rgb), 0), frame)
    assert on_the_plane(robot.drive_up(), NEAR)


@with_and_without_tf
def test_frames_between_detections_are_answered_from_the_map(tf):
    robot, waiting = Robot(tf, period_s=1 / 30), None
    for step, distance in enumerate(np.linspace(2.4, 1, 60)):
        now = view(distance, yaw=0.2 * np.sin(step / 8))
        frame = robot.frame(now)
        if step % 5 == 0:
            if waiting:
                robot.detect(*waiting, 0.99)
            waiting = frame, now
        result = robot.answer(frame)
        if step < 5:
            assert not result.mask.any() and len(robot.clouds.clearing) == 0
        elif step >= 15:
            assert iou(result.mask, now.mirror) > 0.85 and not robot.clears_through_the_mirror(now)


@with_and_without_tf
def test_a_turn_clears_only_what_the_network_has_looked_at(tf):
    robot = Robot(tf, period_s=1 / 30)
    robot.look(view(2, yaw=1.1), 0)
    for yaw in np.arange(1.1, 0, -0.05):
        robot.answer(robot.frame(now := view(2, yaw=yaw)))
        assert not robot.clears_through_the_mirror(now)
        assert yaw < 0.6 or len(robot.clouds.clearing) > 40


@settings(max_examples=40)
@given(
    st.booleans(),
    st.sampled_from([(1, 1), (2, 7), (37, 3), (120, 160)]),
    st.sampled_from([0, np.nan, np.inf, -np.inf, 1e-9, 3e38]),
    st.lists(st.tuples(st.floats(0.3, 2), st.floats(0, 1), st.booleans()), min_size=4, max_size=7),
)
@pytest.mark.filterwarnings("error")
def test_any_stream_keeps_the_depth_rules(tf, shape, odd, steps):
    robot, rng = Robot(tf, lidar=tf), np.random.default_rng(0)
    for distance, share, believed in steps:
        whole = view(distance)
        images = ("rgb", "depth", "mirror")
        frame = spoilt(whole, **{k: vars(whole)[k][: shape[0], -shape[1] :].copy() for k in images})
        frame.depth[rng.random(shape) < share] = odd
        frame.mirror[0] = True
        result = robot.look(frame, 0.99 * believed)
        mask, repaired, measured = result.mask, result.repaired_depth, frame.depth > 0
        assert repaired[~mask].tobytes() == frame.depth[~mask].tobytes()
        assert ((repaired[mask] > 0) & (repaired[mask] < 100)).all()
        assert (repaired[measured] <= frame.depth[measured]).all()
        assert np.isnan(result.filtered_depth[mask]).all() and not mask[frame.depth < 0].any()
        assert (
            np.isfinite(robot.clouds.obstacles).all() and np.isfinite(robot.clouds.clearing).all()
        )
