import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import psutil
import pytest
import wire
import yaml
from helpers import ROOT, SMALL_SPECS

rclpy = pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rig import Rig, clip, mask_of, running, values_of

from mirror_seg_core.errors import one_line
from mirror_seg_core.files import cache_folder, read_rgb
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_core.models.card import DEFAULT_CHECKPOINT
from mirror_seg_core.models.checkpoints import build_from_spec, save_checkpoint
from mirror_seg_ros.conversion import fill, message_class
from mirror_seg_ros.node.parameters import Parameters

NODE = [sys.executable, "-m", "mirror_seg_ros.node"]
FRAME = clip()[2]


@pytest.fixture(scope="module", autouse=True)
def ros(segmenter):
    rclpy.init()
    yield
    rclpy.shutdown()


@pytest.fixture(scope="module")
def rig(ros):
    with Rig("shared") as rig, running("shared") as rig.process:
        yield rig


def points_of(cloud):
    return np.frombuffer(cloud.data, "<f4").reshape(cloud.width, 3)


def pixels_of(cloud):
    points = points_of(cloud)
    columns, rows, _ = np.rint(points @ FRAME.intrinsics.matrix.T / points[:, 2:]).astype(int).T
    return rows, columns


@pytest.mark.parametrize("in_metres", [False, True])
def test_slow_frames_come_back_with_their_own_masks_and_headers(rig, segmenter, in_metres):
    for frame in clip()[:6:2]:
        depth = wire.metres(frame.depth) if in_metres else frame.depth
        answer = rig.exchange(lambda frame=frame, depth=depth: rig.messages(frame, depth))
        mask, filtered = mask_of(answer), decode_distances(answer["depth_filtered"])
        repaired = decode_distances(answer["depth_repaired"])
        expected = segmenter(frame.rgb, depth, frame.intrinsics)
        assert mask.any() and np.array_equal(mask, expected.mask)
        assert np.array_equal(filtered[~mask], depth[~mask], equal_nan=True)
        assert np.isnan(filtered[mask]).all() if in_metres else not filtered[mask].any()
        assert np.allclose(repaired, expected.repaired_depth, rtol=0.01, equal_nan=True)
        probability = decode_rgb(answer["probability"])[..., 0]
        assert np.abs(probability - 255 * expected.probability).max() < 0.51
        for name in set(OUTPUTS) - {"surfaces"}:
            assert answer[name].header.frame_id == "camera_optical_frame"
        assert list(answer["camera_info"].k) == list(frame.intrinsics.matrix.ravel())
        assert len(answer["surfaces"].markers) == 1 + len(expected.surfaces)
        assert answer["obstacles"].width
        pixels = pixels_of(answer["points"])
        assert np.allclose(
            points_of(answer["points"])[:, 2] * 1000 ** (1 - in_metres), repaired[pixels]
        )
        assert mask[pixels].any() and not mask[pixels_of(answer["points_filtered"])].any()


def test_fast_frames_are_answered_from_the_map(rig):
    first = rig.exchange(lambda: rig.messages(FRAME))
    for _ in range(20):
        stamps_ns = []
        for rgb in (FRAME.rgb, FRAME.rgb // 8 * 8):
            rig.send(rig.messages(replace(FRAME, rgb=rgb), gap_ns=10**9 // 30))
            stamps_ns.append(rig.time_ns)
        earlier, answer = (rig.outputs[stamp_ns] for stamp_ns in stamps_ns)
        assert rig.wait(lambda answer=answer: len(answer) == len(OUTPUTS), 10)
        assert mask_of(answer)[mask_of(first)].mean() > 0.8
        if answer["probability"].data == (earlier or first)["probability"].data:
            break
    else:
        pytest.fail("Every frame had a detection of its own")
    rig.statuses.clear()
    assert rig.wait(lambda: rig.statuses, 10) and "detection_age_ms" in values_of(rig.statuses[0])


def test_a_change_of_resolution_and_a_looping_clock(rig):
    rig.exchange(lambda: rig.messages(FRAME))
    rig.time_ns = 0
    rig.outputs.clear()
    half = np.ascontiguousarray(FRAME.depth[::2, ::2])
    answer = rig.exchange(
        lambda: {k: v for k, v in rig.messages(FRAME, half).items() if "info" not in k}
    )
    assert mask_of(answer).shape == (120, 160) and mask_of(answer).any()
    assert (answer["camera_info"].width, answer["camera_info"].k[0]) == (
        160,
        FRAME.intrinsics.fx / 2,
    )


FAULTS = {
    "short buffer": ({"data": np.zeros(10, np.uint8)}, "10 bytes"),
    "colourised": (wire.raw(np.zeros((240, 320, 3), np.uint8), "rgb8")[1], "colorizer"),
    "too large": ({"width": 20000, "height": 15000}, "limit"),
    "unregistered": ({"header": {"frame_id": "depth_optical"}}, "align_depth"),
    "never pairs": ({"header": {"stamp": {"nanosec": 300_000_000}}}, "+300 ms"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_frame_publishes_nothing_and_the_node_recovers(rig, fault):
    changes, words = FAULTS[fault]

    def spoilt():
        messages = rig.messages(FRAME)
        depth, given = messages["depth/image"], changes.get("header", {})
        header = {
            **depth["header"],
            **given,
            "stamp": {**depth["header"]["stamp"], **given.get("stamp", {})},
        }
        return {**messages, "depth/image": {**depth, **changes, "header": header}}

    status, outputs = rig.provoke(spoilt, words)
    assert status.level == DiagnosticStatus.ERROR and outputs == []
    assert mask_of(rig.exchange(lambda: rig.messages(FRAME))).any()


def test_a_missing_topic_is_named(rig):
    status, _ = rig.provoke(
        lambda: {"color/image": rig.messages(FRAME)["color/image"]},
        "on /shared/depth/image",
    )
    assert {"device", "output_rate_hz", "dropped"} <= {value.key for value in status.values}


def test_empty_depth_still_gives_a_mask_and_a_warning(rig):
    _, outputs = rig.provoke(lambda: rig.messages(FRAME, 0 * FRAME.depth), "colour alone")
    assert any("mask" in answer for answer in outputs)


def test_the_threshold_changes_while_it_runs(rig):
    def accepted(name, value):
        change = Parameter(name, value=value).to_parameter_msg()
        return rig.call(SetParameters, "set_parameters", parameters=[change]).results[0].successful

    assert (
        not accepted("threshold", 1.5)
        and not accepted("threshold", "high")
        and not accepted("device", "cuda")
    )
    assert accepted("threshold", 1)
    answer = rig.exchange(lambda: rig.messages(FRAME))
    assert not mask_of(answer).any() and answer["obstacles"].width == 0
    assert accepted("threshold", -1.0)
    assert mask_of(rig.exchange(lambda: rig.messages(FRAME))).any()


def test_invalid_transitions_are_refused_and_cycles_do_not_leak(rig):
    process, sizes = psutil.Process(rig.process.pid), []
    assert not any(map(rig.transition, ("configure", "activate", "cleanup", "destroy")))
    for _ in range(4):
        assert all(map(rig.transition, ("deactivate", "cleanup", "configure", "activate")))
        assert mask_of(rig.exchange(lambda: rig.messages(FRAME))).any()
        sizes.append((process.memory_info().rss / 2**20, process.num_threads()))
    assert sizes[-1][0] < sizes[0][0] + 40 and sizes[-1][1] <= sizes[0][1], sizes


def test_two_cameras_with_their_own_settings_of_which_one_fails(segmenter):
    """The rear one is best effort and compressed, lies on its side, and counts in 0.5 mm."""
    topics = {
        "color/image": "back/rgb/compressed",
        "depth/image": "rear/depth/image/compressedDepth",
    }
    turned = replace(FRAME, rgb=np.rot90(FRAME.rgb).copy(), depth=np.rot90(2 * FRAME.depth).copy())
    lens = FRAME.intrinsics
    turned = replace(turned, intrinsics=replace(lens, cx=lens.cy, cy=lens.cx))
    encoded = {
        "color/image": wire.EXACT_COLOUR["png"](turned.rgb)[1],
        "depth/image": wire.DEPTH["compressedDepth rvl"](turned.depth)[1],
    }
    settings = {
        "color_topic": "back/rgb",
        "color_transport": "compressed",
        "depth_transport": "compressedDepth",
        "rotation": 90,
        "depth_unit": 0.0005,
    }
    types = dict.fromkeys(topics, wire.COMPRESSED)
    with (
        Rig("two", camera="front") as front,
        Rig("two", qos_profile_sensor_data, topics, types, camera="rear") as rear,
        running("two", "cameras:=[front, rear]", *(f"rear.{k}:={v}" for k, v in settings.items())),
    ):

        def messages():
            return {
                k: {"header": v["header"], **encoded.get(k, v)}
                for k, v in rear.messages(turned).items()
            }

        upright, lying = front.exchange(lambda: front.messages(FRAME)), rear.exchange(messages)
        assert (
            mask_of(upright).any() and (np.rot90(mask_of(upright)) == mask_of(lying)).mean() > 0.99
        )
        distances = [np.median(points_of(each["obstacles"])[:, 2]) for each in (upright, lying)]
        assert distances[1] == pytest.approx(distances[0], rel=0.1)

        encoded["depth/image"]["data"] = encoded["depth/image"]["data"][:999]

        def both():
            front.send(front.messages(FRAME))
            return messages()

        assert rear.provoke(both, "corrupt")[1] == []
        assert mask_of(front.exchange(lambda: front.messages(FRAME))).any()
        assert front.statuses and not any("corrupt" in each.message for each in front.statuses)


def test_an_inference_error_is_logged_once_and_a_restarted_camera_is_heard(tmp_path, monkeypatch):
    """On a simulated clock that never starts, and with a cache that lacks the square shape."""
    shutil.copytree(
        cache_folder("openvino"),
        tmp_path / "openvino",
        ignore=lambda _, names: [name for name in names if re.match(r"(\d+)x\1\.", name)],
        copy_function=os.symlink,
    )
    monkeypatch.setenv("MIRROR_SEG_CACHE", str(tmp_path))
    model, log = tmp_path / "m.safetensors", tmp_path / "log"
    model.write_bytes(DEFAULT_CHECKPOINT.read_bytes())
    square = replace(FRAME, rgb=FRAME.rgb[:, 40:280], depth=FRAME.depth[:, 40:280])
    with (
        log.open("w") as stream,
        running("failing", f"model:={model}", "use_sim_time:=true", log=stream),
    ):
        with Rig("failing") as rig:
            rig.exchange(lambda: rig.messages(FRAME))
            model.unlink()  # A new shape now cannot be compiled for.
            for _ in range(2):
                assert rig.provoke(lambda: rig.messages(square), "FileNotFoundError", 240)[1] == []
        with Rig("failing", qos=qos_profile_sensor_data) as restarted:
            assert mask_of(restarted.exchange(lambda: restarted.messages(FRAME))).any()
    assert log.read_text().count("FileNotFoundError") == log.read_text().count("own odometry") == 1


def test_lack_of_gpu_memory_names_the_fix():
    text = one_line(RuntimeError("CUDA out of memory.\nTried to allocate 20 MiB"))
    assert "\n" not in text and "set device to cpu" in text


def test_lifecycle_latched_info_and_another_model(tmp_path):
    spec = SMALL_SPECS["rfenet"]
    save_checkpoint(tmp_path / "m.safetensors", build_from_spec(spec, False), spec)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    parameters = (
        "autostart:=false",
        f"model:={tmp_path}/m.safetensors",
        "classes:=glass",
        "device:=torch-cpu",
    )
    with Rig("managed", qos=latched) as rig, running("managed", *parameters):

        def images():
            return {k: v for k, v in rig.messages(FRAME).items() if "info" not in k}

        rig.send(rig.messages(FRAME))
        assert not rig.transition("activate") and rig.transition("configure")
        for _ in range(2):
            assert rig.provoke(images, "Not active")[1] == []
            assert rig.transition("activate")
            assert rig.exchange(images)["camera_info"].width == 320
            assert rig.transition("deactivate")


def test_cleanup_frees_the_model_while_frames_arrive():
    with Rig("cycled") as rig, running("cycled") as process:

        def holds_weights():
            mapped = psutil.Process(process.pid).memory_maps()
            return any(each.path.startswith(str(cache_folder("openvino"))) for each in mapped)

        def stream():
            for frame in clip():
                rig.send(rig.messages(frame, gap_ns=10_000_000))
                rig.wait(lambda: False, 0.005)

        rig.exchange(lambda: rig.messages(FRAME))
        assert holds_weights()
        manager = rig.client(ChangeState, "change_state")
        stream()
        for number in (Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_CLEANUP):
            manager.call_async(ChangeState.Request(transition=Transition(id=number)))
        stream()
        assert rig.wait(lambda: not holds_weights(), 60)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-p device:=cuda:99", "no such GPU"),
        ("-p threshold:=7 -p rotation:=45", "90, 180"),
        ("-p model:=/none", "No checkpoint"),
        ("-p map_file:=bad.yaml", "bad.yaml"),
        ("--params-file bad.yaml", "bad.yaml"),
    ],
)
def test_a_bad_parameter_stops_the_node_with_one_line(arguments, words, tmp_path):
    (tmp_path / "bad.yaml").write_text("mirror_seg:\n  threshold: [0.5\n")
    command = [*NODE, "--ros-args", *arguments.split()]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
    (line,) = (line for line in process.stderr.splitlines() if not re.match(r"\[(INFO|WARN)", line))
    assert process.returncode == 1 and words in line


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_slow_start(number, tmp_path, monkeypatch):
    monkeypatch.setenv("MIRROR_SEG_CACHE", str(tmp_path))  # So the model must be compiled.
    with subprocess.Popen(NODE, stderr=subprocess.PIPE, text=True) as process:
        assert any("Loading the model" in line for line in process.stderr)
        process.send_signal(number)
        rest = process.stderr.read()
    assert process.returncode == 0 and "Stopped while" in rest and "Traceback" not in rest


def test_the_node_imports_no_training_rendering_or_plotting():
    script = "import sys, mirror_seg_ros.node.lifecycle; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = (f"mirror_seg_core.{name}" for name in ("training", "synthesis", "reports", "bags"))
    assert not {*ours, "torch", "matplotlib", "mirror_seg_ros.demo"} & set(loaded)


def test_the_yaml_lists_every_parameter_at_its_default():
    listed = yaml.safe_load((ROOT / "config/mirror_seg.yaml").read_text())["/**/mirror_seg"]
    assert listed["ros__parameters"] == Parameters().model_dump()


def test_the_demo_saves_a_picture_with_a_mask(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "mirror_seg_ros.demo", "--out", tmp_path / "d.png"], check=True
    )
    assert cv2.inRange(read_rgb(tmp_path / "d.png"), (230, 0, 180), (255, 40, 220)).any()


def test_cv_bridge_reads_our_images(tmp_path):
    script = "import cv_bridge, numpy as n; b = cv_bridge.CvBridge()\n"
    script += "b.imgmsg_to_cv2(b.cv2_to_imgmsg(n.zeros((2, 2, 3), 'u1'), 'rgb8'), 'bgr8')"
    if subprocess.run([sys.executable, "-c", script], capture_output=True).returncode:
        pytest.skip("no working cv_bridge is installed")
    from cv_bridge import CvBridge

    from mirror_seg_core.messages.images import image_fields

    values = np.arange(60).reshape(4, 5, 3)
    for image in (values.astype(np.uint8), *(values[..., 0].astype(t) for t in ("u1", "u2", "f4"))):
        message = fill(message_class(wire.IMAGE)(), image_fields(image))
        assert np.array_equal(CvBridge().imgmsg_to_cv2(message), image)
