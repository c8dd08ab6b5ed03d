from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from mirror_seg_core.messages.pairing import Pairer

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
