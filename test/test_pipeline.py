import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import NYU_INTRINSICS, SMALL_SPECS, assert_one_line_error, iou, run_cli
from safetensors.numpy import load_file, save_file

from mirror_seg_core import Intrinsics, MirrorSegError, MirrorSegmenter
from mirror_seg_core.files import files_by_stem, read_depth, read_rgb
from mirror_seg_core.models.card import DEFAULT_CHECKPOINT, METADATA_KEY, read_metadata
from mirror_seg_core.models.checkpoints import build_from_spec, save_checkpoint
from mirror_seg_core.overlap import overlapped
from mirror_seg_core.timing.clip import clip_frames

RGB, DEPTH = np.zeros((48, 64, 3), np.uint8), np.ones((48, 64), np.uint16)


def masks(segmenter, frames):
    return np.array([segmenter(frame.rgb, frame.depth).mask for frame in frames])


def test_real_mirrors_are_found(segmenter, mirror_frames):
    assert iou(masks(segmenter, mirror_frames), [frame.truth for frame in mirror_frames]) > 0.6


def test_pinholes_in_the_depth_hardly_change_what_the_network_sees(segmenter):
    frame = clip_frames(640, 480)[5]
    sparse = frame.depth * (np.random.default_rng(0).random(frame.depth.shape) > 0.7)
    whole, seen = (segmenter.predictor.inputs(frame.rgb, d)[1] for d in (frame.depth, sparse))
    assert np.isclose(seen, whole, rtol=0.05, atol=0).mean() > 0.9
    assert iou(segmenter(frame.rgb, sparse).mask, segmenter(frame.rgb, frame.depth).mask) > 0.95


def test_frames_in_two_lanes_get_their_own_results(segmenter):
    frames, two_lanes = clip_frames(640, 480)[::4], MirrorSegmenter.load(lanes=2)
    for frame, result in overlapped(lambda frame: two_lanes(frame.rgb, frame.depth), frames):
        alone = segmenter(frame.rgb, frame.depth)
        assert np.abs(result.result().probability - alone.probability).mean() < 1e-3


def test_raw_frames_without_mirrors_raise_no_alarm(segmenter, data):
    images = files_by_stem(data / "raw_sensor/image")
    for name in "0123456":
        depth = read_depth(data / f"raw_sensor/depth/{name}.png")
        assert segmenter(read_rgb(images[name]), depth).mask.mean() < 0.01


def test_the_result_and_what_it_lacks_without_depth_or_intrinsics(segmenter, mirror_frames):
    frame = mirror_frames[0]
    result = segmenter(frame.rgb, frame.depth, NYU_INTRINSICS)
    assert (result.mask.dtype, result.probability.dtype) == (bool, np.float32)
    assert result.surfaces and result.repaired_depth.dtype == np.uint16
    assert np.array_equal(result.filtered_depth, frame.depth * ~result.mask)
    assert np.array_equal(
        segmenter(frame.rgb, frame.depth, NYU_INTRINSICS).probability, result.probability
    )

    plain = segmenter(frame.rgb, frame.depth.astype(np.float32) / 1000)
    assert plain.surfaces == [] and plain.repaired_depth.dtype == np.float32
    assert iou(plain.mask, segmenter(frame.rgb, frame.depth).mask) > 0.98
    photo = segmenter(frame.rgb)
    assert photo.mask.shape == frame.truth.shape and photo.filtered_depth is None
    for hole in (np.uint16(0), np.uint16(65535), np.float32("nan"), np.float32("inf")):
        assert np.array_equal(
            segmenter(frame.rgb, np.full(frame.depth.shape, hole)).mask, photo.mask
        )


def test_views_and_read_only_arrays_give_the_same(segmenter, mirror_frames):
    frame = mirror_frames[0]
    rgb, depth = (
        frame.rgb[..., ::-1].copy()[..., ::-1],
        np.asfortranarray(frame.depth.astype(">u2")),
    )
    rgb.flags.writeable = False
    assert np.array_equal(
        segmenter(rgb, depth).repaired_depth, segmenter(frame.rgb, frame.depth).repaired_depth
    )


def test_int8_agrees_with_plain_torch(segmenter, mirror_frames):
    plain = MirrorSegmenter.load(device="torch-cpu")
    assert iou(masks(segmenter, mirror_frames), masks(plain, mirror_frames)) > 0.96


@pytest.mark.parametrize(
    ("rgb", "depth", "words"),
    [
        (RGB.astype(np.float32), DEPTH, "uint8"),
        (RGB[..., 0], DEPTH, "HxWx3"),
        ("picture.png", DEPTH, "a str"),
        (RGB, DEPTH.astype(np.float64), "float32 metres"),
        (RGB, DEPTH[:, :40], "register"),
        (RGB[:0], None, "empty"),
        (np.broadcast_to(RGB[:1, :1], (9000, 9000, 3)), None, "limit"),
    ],
)
def test_wrong_arrays_name_the_fix(segmenter, rgb, depth, words):
    with pytest.raises(MirrorSegError, match=words):
        segmenter(rgb, depth)


def test_wrong_intrinsics_name_the_fix(segmenter):
    with pytest.raises(MirrorSegError, match="calibrate"):
        Intrinsics(0, 0, 0, 0)
    with pytest.raises(MirrorSegError, match="Intrinsics"):
        segmenter(RGB, DEPTH, np.eye(3))


def edited_checkpoint(folder, **changes):
    card = {**read_metadata(DEFAULT_CHECKPOINT, METADATA_KEY), **changes}
    save_file(
        load_file(DEFAULT_CHECKPOINT), folder / "m.safetensors", {METADATA_KEY: json.dumps(card)}
    )
    return folder / "m.safetensors"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format_version": 99}, "upgrade"),
        ({"depth_scaling": {"kind": "normalised"}}, "cannot reproduce"),
        ({"options": {"width": 64}}, "do not fit"),
        ({"backbone": {"name": "facebook/dinov2-small", "sha256": "0" * 64}}, "not those"),
    ],
)
def test_unusable_checkpoints_are_refused(tmp_path, changes, words):
    with pytest.raises(MirrorSegError, match=words):
        MirrorSegmenter.load(edited_checkpoint(tmp_path, **changes))


def test_missing_and_corrupt_things_give_one_line(tmp_path):
    (tmp_path / "cut").write_bytes(DEFAULT_CHECKPOINT.read_bytes()[:-100])
    assert_one_line_error(run_cli("prepare", "--model", tmp_path / "cut"), "corrupt")
    (tmp_path / "changed").write_bytes(DEFAULT_CHECKPOINT.read_bytes()[:-400] + bytes(400))
    assert_one_line_error(run_cli("prepare", "--model", tmp_path / "changed"), "corrupt")
    assert_one_line_error(run_cli("prepare", "--model", tmp_path / "none"), "No checkpoint")
    assert_one_line_error(run_cli("prepare", "--backbone", tmp_path), "model.safetensors")
    assert_one_line_error(run_cli("prepare", "--device", "cuda:99"), "no such GPU")
    offline = {**os.environ, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert_one_line_error(run_cli("prepare", env=offline), "mirror-seg prepare", "folder")


def test_only_the_chosen_classes_are_invalidated(tmp_path):
    spec, path = SMALL_SPECS["rfenet"], tmp_path / "glass.safetensors"
    model = build_from_spec(spec, pretrained=False)
    model.output[-1].bias.data = torch.tensor([0.0, 0.0, 20.0])
    save_checkpoint(path, model, spec)
    for classes, flagged in ((None, True), (["glass"], True), (["mirror"], False)):
        assert MirrorSegmenter.load(path, "torch-cpu", classes=classes)(RGB).mask.all() == flagged
    with pytest.raises(MirrorSegError, match="glass"):
        MirrorSegmenter.load(path, "torch-cpu", classes=["window"])


WATCHED = """
import sys
reached = []
network = ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, args: event in network and reached.append(args))
import numpy
from mirror_seg_core import MirrorSegmenter
MirrorSegmenter.load(sys.argv[1], "cpu")(numpy.zeros((480, 640, 3), numpy.uint8))
assert not reached, reached
print([name for name in ("torch", "rclpy", "openvino_telemetry") if sys.modules.get(name)])
"""


def test_a_bundle_runs_without_network_cache_or_telemetry(tmp_path):
    assert run_cli("export", "--out", tmp_path / "bundle").returncode == 0
    empty = {
        **os.environ,
        "HF_HOME": str(tmp_path / "hf"),
        "MIRROR_SEG_CACHE": str(tmp_path / "cache"),
    }
    command = [sys.executable, "-c", WATCHED, tmp_path / "bundle"]
    assert subprocess.check_output(command, env=empty, text=True).strip() == "['torch']"
    assert subprocess.check_output(command, env=empty, text=True).strip() == "[]"
    next(tmp_path.glob("cache/**/*.bin")).write_bytes(b"cut short")
    assert subprocess.check_output(command, env=empty, text=True).strip() == "['torch']"
