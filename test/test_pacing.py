import math

import cv2
import numpy as np
import pytest

from mirror_seg_core.detection.pacing import Pacer
from mirror_seg_core.frame import Frame

SCENE = cv2.resize(np.random.default_rng(0).integers(0, 200, (9, 12, 3), np.uint8), (320, 240))


def detected(pictures, rate_hz=10.0):
    """The indices of the frames, at 30 Hz with jitter and noise, that the network runs on."""
    pacer, rng, chosen = Pacer(rate_hz), np.random.default_rng(1), []
    for index, rgb in enumerate(pictures):
        noisy = rgb + rng.integers(0, 12, rgb.shape, np.uint8)
        frame = Frame(noisy, stamp_s=index / 30 + rng.uniform(0, 0.002))
        if pacer.is_due(frame):
            pacer.detecting(frame)
            chosen.append(index)
    return chosen


@pytest.mark.parametrize(("rate_hz", "expected"), [(10, 20), (5, 10), (0, 60)])
def test_a_turning_camera_is_detected_at_the_rate(rate_hz, expected):
    turning = (np.roll(SCENE, 5 * index, 1) for index in range(60))
    assert len(detected(turning, rate_hz)) == expected


def test_a_still_picture_is_seldom_detected_and_a_change_at_once():
    assert len(detected([SCENE] * 60)) == 4
    opened = SCENE.copy()
    opened[:, :30] = 0
    assert detected([SCENE] * 7 + [opened] * 5) == [0, 7]


def test_stamps_that_go_back_are_due():
    pacer = Pacer()
    pacer.detecting(Frame(SCENE, stamp_s=9))
    assert pacer.is_due(Frame(SCENE, stamp_s=1))


def test_slow_frames_wait_for_their_own_detection_where_the_network_keeps_up():
    wants = Pacer().wants_own_detection
    assert all(wants(gap_s, 0.05) for gap_s in (math.inf, -3, 2, 0.2, 0.095))
    assert not wants(1 / 15, 0.05) and not wants(0.1, 0.4) and wants(0.5, 2)
    assert not Pacer(2).wants_own_detection(0.1) and Pacer(0).wants_own_detection(0.01)
