"""The launch files under the real `ros2 launch`, from a colcon install."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
import yaml
from helpers import ROOT, copy_source

pytest.importorskip("launch_ros")
pytest.importorskip("colcon_core")

import rclpy
from rig import Rig, clip

from mirror_seg_core.bags.clips import DEMO_CLIP


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, segmenter):
    folder = tmp_path_factory.mktemp("workspace")
    copy_source(folder / "src/mirror_seg_ros")
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=folder, check=True)
    rclpy.init()
    yield folder
    rclpy.shutdown()


@contextmanager
def launched(workspace, *arguments):
    command = [
        "bash",
        "-c",
        '. install/setup.bash && exec ros2 launch mirror_seg_ros "$@"',
        "-",
        *arguments,
    ]
    environment = {k: v for k, v in os.environ.items() if k != "FASTRTPS_DEFAULT_PROFILES_FILE"}
    with (workspace / "log.txt").open("w") as log:
        process = subprocess.Popen(command, cwd=workspace, env=environment, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)
    text = (workspace / "log.txt").read_text()
    assert process.returncode == 0 and "finished cleanly" in text and "has died" not in text, text


def test_a_preset_with_an_override_a_namespace_and_a_parameter_file(workspace):
    preset = yaml.safe_load((ROOT / "config/cameras.yaml").read_text())["realsense"]
    topics = {
        "color/image": "/other/colour",
        "depth/image": preset["depth_topic"],
        "depth/camera_info": preset["info_topic"],
    }
    parameters = workspace / "mine.yaml"
    parameters.write_text(
        "/robot/mirror_seg:\n  ros__parameters: {threshold: 1.0, device: cuda:99}\n".replace(
            "cuda:99", "'cuda:99'"
        )
    )
    arguments = (
        "camera:=realsense",
        "color_topic:=/other/colour",
        "namespace:=robot",
        "use_sim_time:=true",
        "device:=cpu",
        "threads:=1",
        "detect_rate:=5",
        "autostart:=true",
    )
    rig = Rig("robot", topics=topics)
    with launched(workspace, "mirror_seg.launch.py", *arguments, f"params_file:={parameters}"):
        assert not any(rig.exchange(lambda: rig.messages(clip()[2]))["mask"].data)
        assert rig.node.count_subscribers("/clock") == 1


@pytest.mark.parametrize(
    "arguments", [["demo.launch.py"], ["replay.launch.py", f"bag:={DEMO_CLIP}"]]
)
def test_a_bag_plays_through_the_live_node(workspace, arguments):
    rig = Rig(arguments[0].split(".")[0])
    with launched(workspace, *arguments, f"namespace:={rig.namespace}") as process:
        assert rig.wait(
            lambda: sum("mask" in o and any(o["mask"].data) for o in rig.outputs.values()) > 3, 120
        )
        if len(arguments) > 1:
            assert process.wait(60) == 0


def test_a_driver_is_started_with_the_shared_memory_profile(workspace):
    launch_files = workspace / "install/mirror_seg_ros/share/mirror_seg_ros/launch"
    (launch_files / "driver.launch.py").write_text(
        "import os, pathlib, launch\n"
        "pathlib.Path('seen').write_text(os.environ['FASTRTPS_DEFAULT_PROFILES_FILE'])\n"
        "generate_launch_description = launch.LaunchDescription\n"
    )
    rig, seen = Rig("driven"), workspace / "seen"
    arguments = "namespace:=driven", "driver:=mirror_seg_ros driver.launch.py"
    with launched(workspace, "mirror_seg.launch.py", *arguments):
        assert rig.wait(lambda: seen.exists() and rig.statuses, 120)
    assert seen.read_text().endswith("shared_memory_localhost.xml")


def test_the_profile_does_not_reach_a_parents_later_processes(workspace):
    launch_files = workspace / "install/mirror_seg_ros/share/mirror_seg_ros/launch"
    (launch_files / "parent.launch.xml").write_text(
        '<launch><include file="$(dirname)/mirror_seg.launch.py"/>'
        "<executable cmd=\"sh -c 'env > inherited'\"/></launch>"
    )
    rig, inherited = Rig("parent"), workspace / "inherited"
    with launched(workspace, "parent.launch.xml", "namespace:=parent"):
        assert rig.wait(lambda: inherited.exists() and rig.statuses, 120)
    assert "PATH" in inherited.read_text() and "FASTRTPS" not in inherited.read_text()
