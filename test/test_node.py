import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import wire
import yaml
from helpers import NYU_INTRINSICS, ROOT, SMALL_SPECS, iou

rclpy = pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rig import Rig

from mirror_seg_core.errors import one_line
from mirror_seg_core.files import read_rgb
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_core.models.card import DEFAULT_CHECKPOINT
from mirror_seg_core.models.checkpoints import build_from_spec, save_checkpoint
from mirror_seg_ros.conversion import fill, message_class
from mirror_seg_ros.demo import node_process
from mirror_seg_ros.parameters import Parameters
from mirror_seg_ros.worker import NewestOnly


@pytest.fixture(scope="module", autouse=True)
def ros(segmenter):
    rclpy.init()
    yield
    rclpy.shutdown()


@contextmanager
def running(namespace, *parameters, **rig_options):
    rig = Rig(namespace, **rig_options)
    arguments = [word for parameter in ("device:=cpu", *parameters) for word in ("-p", parameter)]
    with node_process("--ros-args", "-r", f"__ns:=/{namespace}", *arguments) as process:
        yield rig
    rig.node.destroy_node()
    assert process.returncode == 0


@pytest.fixture(scope="module")
def rig(ros):
    with running("shared") as rig:
        yield rig


def mask_of(answer):
    return decode_rgb(answer["mask"])[..., 0] == 255


@pytest.mark.parametrize("in_metres", [False, True])
def test_real_frames_come_back_masked_with_their_headers(rig, mirror_frames, segmenter, in_metres):
    for frame in mirror_frames[:3]:
        depth = wire.metres(frame.depth) if in_metres else frame.depth
        answer = rig.exchange(lambda frame=frame, depth=depth: rig.messages(frame, depth))
        mask, filtered = mask_of(answer), decode_distances(answer["depth_filtered"])
        expected = segmenter(frame.rgb, depth, NYU_INTRINSICS)
        assert np.array_equal(mask, expected.mask) and iou(mask, frame.truth) > 0.4
        assert np.array_equal(filtered[~mask], depth[~mask])
        assert np.isnan(filtered[mask]).all() if in_metres else not filtered[mask].any()
        assert np.array_equal(decode_distances(answer["depth_repaired"]), expected.repaired_depth)
        assert (
            np.abs(decode_rgb(answer["probability"])[..., 0] - 255 * expected.probability).max()
            < 0.51
        )
        for name in set(OUTPUTS) - {"surfaces"}:
            assert answer[name].header.frame_id == "camera_optical_frame"
        assert list(answer["camera_info"].k) == list(NYU_INTRINSICS.matrix.ravel())
        assert len(answer["surfaces"].markers) == 1 + len(expected.surfaces)
        points = np.frombuffer(answer["obstacles"].data, "<f4").reshape(
            answer["obstacles"].width, 3
        )
        columns, rows, _ = np.rint(points @ NYU_INTRINSICS.matrix.T / points[:, 2:]).astype(int).T
        assert len(points) and mask[rows, columns].all()


def test_a_change_of_resolution_and_a_looping_clock(rig, mirror_frames):
    frame = mirror_frames[0]
    rig.exchange(lambda: rig.messages(frame))
    rig.time_ns = 0
    rig.outputs.clear()
    half = np.ascontiguousarray(frame.depth[::2, ::2])
    answer = rig.exchange(
        lambda: {k: v for k, v in rig.messages(frame, half).items() if "info" not in k}
    )
    assert mask_of(answer).shape == (228, 304)
    assert (answer["camera_info"].width, answer["camera_info"].k[0]) == (304, 259.5)


FAULTS = {
    "short buffer": ({"data": np.zeros(10, np.uint8)}, "10 bytes"),
    "colourised": (wire.raw(np.zeros((456, 608, 3), np.uint8), "rgb8")[1], "colorizer"),
    "too large": ({"width": 20000, "height": 15000}, "limit"),
    "unregistered": ({"header": {"frame_id": "depth_optical"}}, "align_depth"),
    "never pairs": ({"header": {"stamp": {"nanosec": 300_000_000}}}, "+300 ms"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_frame_publishes_nothing_and_the_node_recovers(rig, mirror_frames, fault):
    changes, words = FAULTS[fault]

    def spoilt():
        messages = rig.messages(mirror_frames[0])
        depth, given = messages["depth/image"], changes.get("header", {})
        header = {
            **depth["header"],
            **given,
            "stamp": {**depth["header"]["stamp"], **given.get("stamp", {})},
        }
        return {**messages, "depth/image": {**depth, **changes, "header": header}}

    status, outputs = rig.provoke(spoilt, words)
    assert status.level == DiagnosticStatus.ERROR and outputs == []
    assert mask_of(rig.exchange(lambda: rig.messages(mirror_frames[0]))).any()


def test_a_missing_topic_is_named(rig, mirror_frames):
    status, _ = rig.provoke(
        lambda: {"color/image": rig.messages(mirror_frames[0])["color/image"]},
        "on /shared/depth/image",
    )
    assert {"device", "output_rate_hz", "dropped"} <= {value.key for value in status.values}


def test_empty_depth_still_gives_a_mask_and_a_warning(rig, mirror_frames):
    _, outputs = rig.provoke(
        lambda: rig.messages(mirror_frames[0], 0 * mirror_frames[0].depth), "colour alone"
    )
    assert any("mask" in answer for answer in outputs)


def test_the_threshold_changes_while_it_runs(rig, mirror_frames):
    def accepted(name, value):
        change = Parameter(name, value=value).to_parameter_msg()
        return rig.call(SetParameters, "set_parameters", parameters=[change]).results[0].successful

    assert (
        not accepted("threshold", 1.5)
        and not accepted("threshold", "high")
        and not accepted("device", "cuda")
    )
    assert accepted("threshold", 1)
    answer = rig.exchange(lambda: rig.messages(mirror_frames[0]))
    assert not mask_of(answer).any() and answer["obstacles"].width == 0
    assert accepted("threshold", -1.0)
    assert mask_of(rig.exchange(lambda: rig.messages(mirror_frames[0]))).any()


def test_a_best_effort_compressed_camera_beside_another(rig, mirror_frames, segmenter):
    frame = mirror_frames[1]
    topics = {"color/image": "color/image/compressed", "depth/image": "depth/image/compressedDepth"}
    encoded = {
        "color/image": wire.EXACT_COLOUR["png"](frame.rgb)[1],
        "depth/image": wire.DEPTH["compressedDepth rvl"](frame.depth)[1],
    }
    options = {
        "qos": qos_profile_sensor_data,
        "topics": topics,
        "types": dict.fromkeys(topics, wire.COMPRESSED),
    }
    with running(
        "second", "color_transport:=compressed", "depth_transport:=compressedDepth", **options
    ) as second:

        def messages():
            return {
                k: {"header": v["header"], **encoded.get(k, v)}
                for k, v in second.messages(frame).items()
            }

        assert np.array_equal(
            mask_of(second.exchange(messages)),
            segmenter(frame.rgb, frame.depth, NYU_INTRINSICS).mask,
        )
        assert mask_of(rig.exchange(lambda: rig.messages(mirror_frames[0]))).any()
        encoded["depth/image"]["data"] = encoded["depth/image"]["data"][:999]
        assert second.provoke(messages, "corrupt")[1] == []


def test_an_inference_error_is_logged_once_and_a_restarted_camera_is_heard(mirror_frames, tmp_path):
    frame, model, log = mirror_frames[0], tmp_path / "m.safetensors", tmp_path / "log"
    model.write_bytes(DEFAULT_CHECKPOINT.read_bytes())
    square = SimpleNamespace(rgb=frame.rgb[:, :456], depth=frame.depth[:, :456])
    rig = Rig("failing")
    with (
        log.open("w") as stream,
        node_process(
            "--ros-args",
            "-r",
            "__ns:=/failing",
            "-p",
            f"model:={model}",
            "-p",
            "device:=cpu",
            stderr=stream,
        ),
    ):
        rig.exchange(lambda: rig.messages(frame))
        model.unlink()  # A new shape now cannot be compiled for.
        for _ in range(2):
            assert rig.provoke(lambda: rig.messages(square), "FileNotFoundError", 240)[1] == []
        rig.node.destroy_node()
        restarted = Rig("failing", qos=qos_profile_sensor_data)
        assert mask_of(restarted.exchange(lambda: restarted.messages(frame))).any()
    assert log.read_text().count("FileNotFoundError") == 1


def test_lack_of_gpu_memory_names_the_fix():
    text = one_line(RuntimeError("CUDA out of memory.\nTried to allocate 20 MiB"))
    assert "\n" not in text and "set device to cpu" in text


def test_lifecycle_latched_info_and_another_model(mirror_frames, tmp_path):
    spec, frame = SMALL_SPECS["rfenet"], mirror_frames[0]
    save_checkpoint(tmp_path / "m.safetensors", build_from_spec(spec, False), spec)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    parameters = (
        "autostart:=false",
        f"model:={tmp_path}/m.safetensors",
        "classes:=glass",
        "device:=torch-cpu",
    )
    with running("managed", *parameters, qos=latched) as rig:

        def images():
            return {k: v for k, v in rig.messages(frame).items() if "info" not in k}

        def transition(number):
            return rig.call(ChangeState, "change_state", transition=Transition(id=number)).success

        rig.send(rig.messages(frame))
        assert transition(Transition.TRANSITION_CONFIGURE)
        for _ in range(2):
            assert rig.provoke(images, "Not active")[1] == []
            assert transition(Transition.TRANSITION_ACTIVATE)
            assert rig.exchange(images)["camera_info"].width == 608
            assert transition(Transition.TRANSITION_DEACTIVATE)


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        ("device:=cuda:99", "no such GPU"),
        ("threshold:=7", "threshold"),
        ("model:=/none", "No checkpoint"),
    ],
)
def test_a_bad_parameter_stops_the_node_with_one_line(parameter, words):
    command = [sys.executable, "-m", "mirror_seg_ros.node", "--ros-args", "-p", parameter]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode == 1 and words in process.stderr and "Traceback" not in process.stderr


def test_ctrl_c_while_the_model_loads_is_clean():
    rig = Rig("loading")
    with node_process(
        "--ros-args", "-r", "__ns:=/loading", "-p", "device:=torch-cpu", stderr=subprocess.PIPE
    ) as process:
        assert rig.wait(
            lambda: ("mirror_seg", "/loading") in rig.node.get_node_names_and_namespaces(), 60
        )
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 0


def test_the_worker_takes_only_the_newest_job():
    done, started, release = [], Event(), Event()
    worker = NewestOnly(lambda job: (started.set(), release.wait(), done.append(job)))
    worker.submit(0)
    started.wait()
    for job in (1, 2, 3):
        worker.submit(job)
    release.set()
    while len(done) < 2:
        time.sleep(0.001)
    worker.close()
    assert (done, worker.dropped) == ([0, 3], 2)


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
