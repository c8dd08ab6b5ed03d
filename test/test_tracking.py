"""The pipeline over time, in a box of a room, with the network's answer scripted."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirror_seg_core import Intrinsics, MirrorSegmenter, Tracker
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.geometry.odometry import Odometer

INTRINSICS = Intrinsics(130, 130, 79.5, 59.5)
RAYS = INTRINSICS.rays(*np.meshgrid(np.arange(160), np.arange(120)))


def view(distance, yaw=0.0, decor=0.0):
    """From `distance` in front of a mirror 1.4 m wide. The room is 3 m wide and 3 m long."""
    rays = RAYS @ cv2.Rodrigues(np.array([0, yaw, 0.0]))[0].T
    camera = np.array([0, 0, -distance])

    def cast(end):
        walls = np.where(rays > 0, (1.5, 0.5, end), (-1.5, -1.9, -3))
        return ((walls - camera) / rays).min(2)

    truth = cast(0)
    x, y, z = (camera + rays * truth[..., None]).transpose(2, 0, 1)
    mirror = (z > -1e-6) & (np.abs(x) < 0.7) & (y > -1.5)
    depth = np.where(mirror, cast(3), truth)
    x, y, z = (camera + rays * depth[..., None]).transpose(2, 0, 1)
    grey = 128 + 50 * np.sin(4 * x + 2 * z + decor) + 50 * np.sin(5 * y + x * x + decor)
    rgb = np.dstack([grey.astype(np.uint8)] * 3)
    return SimpleNamespace(rgb=rgb, depth=depth.astype(np.float32), mirror=mirror, truth=truth)


class Robot(Predictor):
    """Takes a frame every 0.1 s."""

    def __init__(self, card):
        self.card, self.tracker, self.stamp = card, Tracker(), 0

    def run(self, rgb, scaled_depth):
        return np.stack([1 - self.answer, self.answer])

    def look(self, frame, belief):
        self.answer, self.stamp = np.float32(belief) * frame.mirror, self.stamp + 0.1
        return MirrorSegmenter(self)(
            frame.rgb, frame.depth, INTRINSICS, self.tracker.at(self.stamp)
        )

    def drive_up(self, returns_depth=True):
        """The network loses the mirror at 0.7 m, where it all but fills the view."""
        for distance in np.arange(2, 0.35, -0.1):
            frame = view(distance)
            frame.depth *= returns_depth | ~frame.mirror
            result = self.look(frame, 0.99 * (distance > 0.75))
        return result


@pytest.fixture
def robot(segmenter):
    return Robot(segmenter.predictor.card)


@settings(max_examples=30)
@given(st.floats(0.5, 2), st.floats(-0.5, 0.5), st.floats(-0.15, 0.15), st.floats(-0.05, 0.05))
def test_odometry_recovers_a_step_and_a_turn(distance, yaw, advance, turn):
    before, now = view(distance, yaw), view(distance - advance, yaw + turn)
    motion = Odometer(before.rgb, before.depth).step(now.rgb, now.depth, INTRINSICS, 0)
    assert motion.step @ (-np.sin(yaw), 0, np.cos(yaw)) == pytest.approx(advance, abs=0.03)
    assert cv2.Rodrigues(motion.rotation)[0].ravel() == pytest.approx([0, turn, 0], abs=0.01)


def test_a_mirror_is_found_at_once_and_one_miss_is_bridged(robot):
    beliefs = [0, 0.99, 0.99, 0.99, 0, 0.99] + [0] * 14
    found = [robot.look(view(2.9), belief).mask.any() for belief in beliefs]
    assert found[2:6] == [True] * 4
    assert not found[0] and not any(found[-3:])


def test_a_mirror_that_the_network_loses_close_up_stays_while_the_robot_stands(robot):
    assert robot.drive_up().repaired_depth == pytest.approx(0.4, abs=0.04)
    for _ in range(40):
        result = robot.look(view(0.4), 0)
    assert result.mask.all() and result.repaired_depth.max() < 0.44
    assert result.surfaces[0].confidence == 0


def test_a_mirror_that_returns_nothing_is_taken_to_come_nearer(robot):
    assert robot.drive_up(returns_depth=False).repaired_depth[60, 80] == pytest.approx(
        0.3, abs=0.02
    )


LEAVING = {
    "turning": [view(0.4, yaw) for yaw in np.arange(0, 2, 0.08)],
    "backing": [view(distance) for distance in np.arange(0.4, 2.4, 0.08)],
    "a door opens slowly": [view(0.4, decor=decor) for decor in np.arange(0, 2, 0.1)],
}


@pytest.mark.parametrize("way", LEAVING)
def test_a_held_mirror_is_let_go(robot, way):
    robot.drive_up()
    masks = [robot.look(frame, 0).mask for frame in LEAVING[way]]
    assert masks[0].all() and not masks[-1].any()


@pytest.mark.parametrize("doubt", [0, 0.5])
def test_a_false_alarm_with_its_surroundings_in_view_goes_in_a_second_and_a_half(robot, doubt):
    found = [robot.look(view(1.8), belief).mask.any() for belief in [0.99] * 20 + [doubt] * 15]
    assert found[20] and not found[-1]


def test_a_trusted_plane_outlasts_a_wrong_border_but_not_a_lasting_one(robot):
    frame = view(2)
    for _ in range(8):
        robot.look(frame, 0.99)
    frame.depth *= 1.4
    distances = [robot.look(frame, 0.99).repaired_depth[60, 80] for _ in range(15)]
    assert distances[0] < 2.1 and distances[-1] == pytest.approx(2.8, abs=0.05)


@settings(max_examples=60)
@given(
    st.sampled_from([(1, 1), (2, 7), (37, 3), (120, 160)]),
    st.sampled_from([0, np.nan, np.inf, -np.inf, 1e-9, 3e38]),
    st.lists(st.tuples(st.floats(0.3, 2), st.floats(0, 1), st.booleans()), min_size=4, max_size=7),
)
@pytest.mark.filterwarnings("error")
def test_any_stream_keeps_the_depth_rules(segmenter, shape, odd, steps):
    robot, rng = Robot(segmenter.predictor.card), np.random.default_rng(0)
    for distance, spoilt, believed in steps:
        whole = vars(view(distance))
        frame = SimpleNamespace(**{k: v[: shape[0], -shape[1] :].copy() for k, v in whole.items()})
        frame.depth[rng.random(shape) < spoilt] = odd
        frame.mirror[0] = True
        result = robot.look(frame, 0.99 * believed)
        mask, repaired = result.mask, result.repaired_depth
        assert repaired[~mask].tobytes() == frame.depth[~mask].tobytes()
        assert ((repaired[mask] > 0) & (repaired[mask] < 100)).all()


@pytest.mark.parametrize("jump", [-0.2, 0.5])
def test_tracking_resets_when_time_jumps(robot, jump):
    robot.drive_up()
    robot.stamp += jump
    assert not robot.look(view(0.4), 0).mask.any()
    assert not robot.tracker.recent_columns.any()
