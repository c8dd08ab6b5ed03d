"""The node's decisions about time, without DDS."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from helpers import ROOT

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Frame
from mirror_seg_core.mapping.costmap_clouds import RANGE_M
from mirror_seg_ros.node import detecting, rates
from mirror_seg_ros.node.rates import Arrival, Rates
from mirror_seg_ros.node.worker import Worker


@pytest.mark.parametrize(("period_s", "expected"), [(0.2, [0, 1, 2, 3]), (1e-9, [0, 3])])
def test_a_burst_is_worked_off_unless_the_camera_is_faster_than_the_node(period_s, expected):
    done, started, release, finished = [], Event(), Event(), Event()

    def work(job):
        started.set()
        release.wait()
        done.append(job)
        if job == 3:
            finished.set()

    worker = Worker(work)
    worker.submit(0, period_s=period_s)
    started.wait()
    for job in (1, 2, 3):
        worker.submit(job, period_s=period_s)
    release.set()
    finished.wait()
    worker.close().result()
    assert (done, worker.dropped) == (expected, 4 - len(expected))


def observed(stamps_s, arrivals_s, work_s=0.01, every=1, ros_offset_s=0):
    watch = Rates()
    for index, (stamp_s, at_s) in enumerate(zip(stamps_s, arrivals_s, strict=True)):
        arrival = watch.arrived(at_s, stamp_s, at_s + ros_offset_s)
        if index % every == 0:
            watch.published(at_s + work_s, arrival)
    return watch, arrivals_s[-1] + work_s


def test_latency_counts_from_the_stamp_and_bursts_name_the_profile():
    stamps_s = np.arange(24) / 5
    watch, now_s = observed(stamps_s, stamps_s + 0.04)
    assert watch.values(now_s)["latency_p50_ms"] == "50.0" and not watch.warnings(now_s)
    watch, now_s = observed(stamps_s, stamps_s + 0.04, ros_offset_s=1e9)
    assert watch.values(now_s)["latency_from"] == "arrival"
    watch, now_s = observed(stamps_s, stamps_s + np.tile([0.2, 0.01], 12))
    assert "shared_memory.xml" in watch.warnings(now_s)[0]
    assert not watch.warnings(now_s, may_blame_camera=False)
    watch.held_up(now_s)
    assert not watch.warnings(now_s)


def test_refused_frames_are_not_called_slowness():
    watch, now_s = observed([0, 0.1], [0, 0.1])
    watch.skipped()
    watch.published(now_s + 2, watch.arrived(now_s + 2, 2.1, 2.1))
    assert not watch.warnings(now_s + 2)


def test_outputs_too_slow_for_nav2_name_the_slow_side():
    stamps_s = np.arange(120) / 30
    for watch, now_s, words in (
        (*observed(stamps_s, stamps_s, every=20), "lighter model"),
        (*observed(stamps_s, stamps_s, work_s=1.1), "lighter model"),
        (*observed(stamps_s[::30], stamps_s[::30]), "raise its rate"),
    ):
        (warning,) = watch.warnings(now_s)
        assert "Nav2" in warning and words in warning


class HeldNetwork:
    """In place of a Stream, so that a test decides when a detection ends."""

    def __init__(self):
        self.may_run, self.started, self.seen = Event(), Event(), []

    def detect(self, view):
        self.started.set()
        self.may_run.wait()
        self.seen.append((view.frame.camera, view.frame.stamp_s))
        return view

    def update(self, view, detections):
        pass


def fast_frame(stamp_s, camera=""):
    frame = Frame(np.zeros((8, 8, 3), np.uint8), stamp_s=stamp_s, camera=camera)
    return SimpleNamespace(frame=frame), Arrival(time.monotonic(), 0.03, 0.03, None)


def test_cameras_take_turns_and_each_turn_takes_the_newest_frame():
    stream = HeldNetwork()
    with ThreadPoolExecutor(1) as network:
        turns = {name: detecting.Detecting(network, stream, 10, print) for name in "ab"}
        turns["a"].after_answer(*fast_frame(0, "a"))
        stream.started.wait()
        for name, stamp_s in (("b", 1), ("a", 1), ("a", 2), ("a", 3), ("b", 2)):
            turns[name].after_answer(*fast_frame(stamp_s, name))
        stream.may_run.set()
    assert stream.seen == [("a", 0), ("b", 2), ("a", 3)]


def test_a_silent_network_stops_the_answers_until_it_delivers(monkeypatch):
    stream = HeldNetwork()
    with ThreadPoolExecutor(1) as network:
        turns = detecting.Detecting(network, stream, 10, print)
        stream.may_run.set()
        first = fast_frame(0)
        assert turns.before_answer(*first) is first[0]
        stream.may_run.clear()
        assert turns.before_answer(*fast_frame(1)) is None
        turns.after_answer(*fast_frame(1))
        with monkeypatch.context() as patch:
            patch.setattr(detecting, "MAX_SILENCE_S", 0)
            with pytest.raises(MirrorSegError, match="delivered nothing"):
                turns.before_answer(*fast_frame(2))
            assert "taking seconds" in turns.problem
        stream.may_run.set()
    assert turns.before_answer(*fast_frame(3)) is None and turns.problem is None


def test_slow_simulated_time_gets_a_detection_in_place_of_an_error(monkeypatch):
    stream = HeldNetwork()
    stream.may_run.set()
    monkeypatch.setattr(detecting, "MAX_SILENCE_S", 0)
    with ThreadPoolExecutor(1) as network:
        turns = detecting.Detecting(network, stream, 10, print)
        assert turns.before_answer(*fast_frame(0)) and turns.before_answer(*fast_frame(0.2))


LOWEST_LINTEL_M = 1.9


def layers(name):
    config = yaml.safe_load((ROOT / "config" / name).read_text())
    for costmap in ("local_costmap", "global_costmap"):
        for layer_name, layer in config[costmap][costmap]["ros__parameters"].items():
            if isinstance(layer, dict) and "observation_sources" in layer:
                yield layer_name, layer


@pytest.mark.parametrize("name", ["nav2.yaml", "nav2_two_cameras.yaml"])
def test_the_nav2_configuration_can_clear_what_it_marks_and_erases_nothing_in_view(name):
    assert sum(layer_name == "mirror_layer" for layer_name, _ in layers(name)) == 2
    for layer_name, layer in layers(name):
        sources = [layer[key] for key in layer["observation_sources"].split() if key != "scan"]
        marking = [source for source in sources if source["marking"]]
        clearing = [source for source in sources if source["clearing"]]
        for marks, clears in zip(marking, clearing, strict=True):
            if layer_name != "mirror_layer":
                assert marks["obstacle_max_range"] == clears["raytrace_max_range"]
                assert marks["max_obstacle_height"] < LOWEST_LINTEL_M
            assert clears["min_obstacle_height"] < -10 and clears["max_obstacle_height"] > 10
            assert marks["expected_update_rate"] == rates.NAV2_MAX_GAP_S
            wanted = "obstacles" if layer_name == "mirror_layer" else "points_filtered"
            assert marks["topic"].endswith(f"/{wanted}")


@pytest.mark.parametrize("name", ["nav2.yaml", "nav2_two_cameras.yaml"])
def test_both_costmaps_clear_as_far_as_the_node_sends_rays(name):
    mirror_layers = [layer for layer_name, layer in layers(name) if layer_name == "mirror_layer"]
    sources = [each[key] for each in mirror_layers for key in each["observation_sources"].split()]
    assert {each["raytrace_max_range"] for each in sources if each["clearing"]} == {RANGE_M}


def test_no_false_alarm_reaches_a_costmap_through_the_lidar():
    topics = [layer["scan"]["topic"] for _, layer in layers("nav2.yaml") if "scan" in layer]
    assert topics == ["/mirror_seg/scan_filtered"] * 2
