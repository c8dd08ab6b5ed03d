import re
from types import SimpleNamespace

import numpy as np
import wire
from hypothesis import given
from hypothesis import strategies as st

from mirror_seg_core.messages.pairing import Pairer
from mirror_seg_core.messages.receiver import Receiver

MS = 1_000_000


def feed(pairer, arrivals):
    """Arrivals are (stream, stamp in ms); returns the pairs' stamps."""
    pairs = []
    for stream, stamp in arrivals:
        time = SimpleNamespace(sec=1, nanosec=round(stamp * MS))
        if pair := pairer.add(
            stream, SimpleNamespace(header=SimpleNamespace(stamp=time), ms=stamp)
        ):
            pairs.append((pair[0].ms, pair[1].ms))
    return pairs


@given(
    st.sets(st.integers(0, 39)),
    st.sets(st.integers(0, 39)),
    st.integers(-8, 8),
    st.integers(-200, 200),
)
def test_frames_that_both_streams_kept_are_paired(colours, depths, offset, delay):
    arrivals = [(33 * k, "colour", 33 * k + 50) for k in colours]
    arrivals += [(33 * k + delay, "depth", 33 * k + 50 + offset) for k in depths]
    pairs = feed(Pairer(), [arrival[1:] for arrival in sorted(arrivals)])
    assert pairs == [(33 * k + 50, 33 * k + 50 + offset) for k in sorted(colours & depths)]


def test_a_faster_stream_gives_its_nearest_frame():
    arrivals = [(11 * k, "depth") for k in range(30)] + [
        (33 * k - 1, "colour") for k in range(1, 10)
    ]
    pairs = feed(Pairer(), [(stream, stamp) for stamp, stream in sorted(arrivals)])
    assert pairs == [(33 * k - 1, 33 * k) for k in range(1, 10)]


def test_a_looping_bag_goes_on_pairing():
    lap = [(stream, 33 * k) for k in range(40) for stream in ("colour", "depth")]
    assert len(feed(Pairer(), [*lap, ("colour", 5000), *lap, ("depth", 6000), *lap])) == 120


def test_stamps_that_never_pair_report_their_offset():
    pairer = Pairer()
    arrivals = [x for k in range(60) for x in (("colour", 33 * k), ("depth", 33 * k + 5000))]
    assert feed(pairer, arrivals) == []
    assert "+5000 ms" in pairer.describe_mismatch()
    assert pairer.unpaired == 120


def stream_of(period_ms, offset_ms, frames=40):
    return [
        x
        for k in range(frames)
        for x in (("colour", period_ms * k), ("depth", period_ms * k + offset_ms))
    ]


@given(st.sampled_from([11, 33, 100, 167]), st.integers(18, 1500), st.sampled_from([3, 40]))
def test_a_tolerance_is_advised_only_if_it_works(period_ms, offset_ms, frames):
    pairer, arrivals = Pairer(), stream_of(period_ms, offset_ms, frames)
    if not feed(pairer, arrivals):
        advice = re.search(r"tolerance to ([\d.]+) s", pairer.describe_mismatch())
        assert not advice or feed(Pairer(float(advice[1])), arrivals)
        assert advice or offset_ms >= period_ms / 2


def test_zero_stamps_pair_by_arrival_with_a_warning():
    for unstamped in ({"colour"}, {"depth"}, {"colour", "depth"}):
        pairer, pairs = Pairer(), []
        for side, time_ms in stream_of(100, 30, 6)[1:]:
            stamp = SimpleNamespace(sec=0 if side in unstamped else 500, nanosec=0)
            stamp.nanosec = time_ms * MS if stamp.sec else 0
            message = SimpleNamespace(header=SimpleNamespace(stamp=stamp), frame=time_ms // 100)
            pairs.append(pairer.add(side, message, (9000 + time_ms) * MS))
        pairs = list(filter(None, pairs))
        assert [(p.colour.frame, p.depth.frame) for p in pairs] == [(k, k) for k in range(1, 6)]
        assert (
            all(pair.stamp_ns for pair in pairs)
            and " and ".join(sorted(unstamped)) in pairer.warning
        )


def test_the_first_images_wait_for_their_camera_info_but_not_for_ever():
    images = {
        "colour": wire.message(wire.raw(np.zeros((6, 8, 3), np.uint8), "rgb8")),
        "depth": wire.message(wire.raw(np.zeros((6, 8), np.uint16), "16UC1")),
    }
    info = wire.message(wire.camera_info(8, 6, 7))
    late, absent = Receiver(), Receiver()
    for receiver in (late, absent):
        assert not any(receiver.add(kind, message, 0) for kind, message in images.items())
    late.add("colour_info", info, MS)
    assert [capture.info for capture in late.add("depth_info", info, 2 * MS)] == [info]
    assert not absent.poll(100 * MS) and len(absent.poll(300 * MS)) == 1
    assert [len(absent.add(kind, message, 400 * MS)) for kind, message in images.items()] == [0, 1]


def test_a_fast_camera_loses_no_pair_while_it_waits_for_camera_info():
    receiver, captures, stamps = Receiver(), [], [10**9 + 11 * MS * k for k in range(40)]
    image = wire.raw(np.zeros((6, 8), np.uint16), "mono16")
    for stamp in stamps:
        for kind in ("colour", "depth"):
            captures += receiver.add(kind, wire.message(image, time_ns=stamp), stamp)
    assert [capture.stamp_ns for capture in captures] == stamps


def test_lost_images_are_not_blamed_on_the_stamps():
    pairer = Pairer()
    for side, frame in (("colour", 1), ("depth", 1), ("colour", 2), ("depth", 3)):
        pairer.add(
            side,
            SimpleNamespace(header=SimpleNamespace(stamp=SimpleNamespace(sec=frame, nanosec=0))),
        )
    assert "lost on the way" in pairer.describe_mismatch()
