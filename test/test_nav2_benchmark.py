"""The parts of the Nav2 benchmark that need no Nav2."""

import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import pytest
from helpers import ROOT


@pytest.fixture
def closed_loop(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return lambda name: import_module(f"closed_loop.{name}")


def test_the_runs_without_the_node_read_none_of_its_topics(closed_loop):
    for with_node in (False, True):
        tree = closed_loop("parameters").nav2_parameters(ROOT / "config/nav2.yaml", with_node, 1)
        monitor = tree["collision_monitor"]["ros__parameters"]
        readers = [monitor]
        for name in ("local_costmap", "global_costmap"):
            costmap = tree[name][name]["ros__parameters"]
            readers += [costmap[plugin] for plugin in costmap["plugins"]]
        topics = set()
        for reader in readers:
            sources = reader.get("observation_sources", [])
            names = sources if reader is monitor else sources and sources.split()
            topics |= {reader[source]["topic"] for source in names}
        assert ("/mirror_seg/obstacles" in topics) == with_node
        assert with_node or topics == {"/scan", "/camera/points"}


def test_times_are_compared_only_where_both_robots_arrived(closed_loop):
    def runs(*ends):
        return {
            number: {"end": end, "seconds": seconds, "speed": 1}
            for number, (end, seconds) in enumerate(ends)
        }

    kinds = {
        "doorway_without": runs(("reached", 10), ("reached", 5), ("timed out", 40)),
        "doorway": runs(("reached", 11), ("timed out", 40), ("reached", 20)),
    }
    row = closed_loop("table").table(kinds).splitlines()[-1]
    assert "2 reached, 1 timed out" in row and "+10.0% time over the 1 " in row


@pytest.mark.skipif(find_spec("nav2_msgs") is not None, reason="Nav2 is installed")
def test_without_nav2_it_says_what_to_install(tmp_path):
    command = [sys.executable, ROOT / "benchmarks/nav2_drives.py", tmp_path / "out"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 1 and ended.stderr.count("\n") == 1
    assert "ros-jazzy-navigation2" in ended.stderr and not (tmp_path / "out").exists()
