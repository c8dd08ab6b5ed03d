"""What can be checked of the GPU's and ONNX's paths without a GPU, and the `bench` command."""

import copy
import json

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import ENGINE_SPECS, ROOT, assert_one_line_error, lively_model, run_cli
from torch.utils._python_dispatch import TorchDispatchMode

from mirror_seg_core.detection.engines.cuda_engine import HalfNetwork
from mirror_seg_core.detection.engines.onnx_export import write_onnx
from mirror_seg_core.detection.engines.quantisation import (
    Int8Linear,
    PolynomialGelu,
    calibrate_layer,
)
from mirror_seg_core.detection.engines.torch_engine import FrameNetwork
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.models.checkpoints import save_checkpoint
from mirror_seg_core.timing.clip import clip_frames


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        self.seen.append((function.overloadpacket.__name__, getattr(result, "dtype", None)))
        return result


@pytest.mark.parametrize("name", ENGINE_SPECS)
@torch.no_grad()
def test_the_folded_half_network_agrees_and_suits_a_cuda_graph(name):
    model = lively_model(name)
    plain, half = FrameNetwork(copy.deepcopy(model)), HalfNetwork(model)
    for frame in clip_frames(*ENGINE_SPECS[name].input_size)[::15]:
        inputs = torch.from_numpy(frame.rgb), torch.from_numpy(frame.depth / np.float32(65535))
        with Operations() as operations:
            probabilities = half(*inputs)
        expected = plain(*inputs)
        assert expected[1].std() > 0.01 and (probabilities - expected).abs().mean() < 3e-3

    names = {name for name, _ in operations.seen}
    assert not names & {"_local_scalar_dense", "nonzero", "lift_fresh", "is_nonzero", "equal"}
    assert {dtype for name, dtype in operations.seen if name == "log"} <= {torch.float32}
    assert {dtype for name, dtype in operations.seen if name == "convolution"} == {torch.float16}
    # SATNet's contrast blocks keep theirs, which follow a difference.
    before, after = (str(network).count("BatchNorm2d") for network in (plain, half))
    assert after < before / 4


def test_the_polynomial_follows_gelu_also_far_out():
    x = torch.linspace(-30, 30, 6001)
    assert (PolynomialGelu()(x) - torch.nn.functional.gelu(x)).abs().max() < 0.0025


@torch.no_grad()
def test_an_int8_layer_copes_with_wide_and_correlated_channels():
    torch.manual_seed(0)
    layer = torch.nn.Linear(128, 64)
    inputs = torch.randn(2200, 12) @ torch.randn(12, 128) + 0.3 * torch.randn(2200, 128) + 2
    inputs[:, :3] *= 30
    layer.weight[:, :3] /= 30
    unseen = inputs[None, 2000:]
    error = Int8Linear(**calibrate_layer(layer, inputs[:2000]))(unseen) - layer(unseen)
    assert error.std() < 0.015 * layer(unseen).std()


def assert_onnx_matches(path, model, frame):
    predictor = Predictor(model, "torch-cpu")
    rgb, scaled = predictor.inputs(frame.rgb, frame.depth)
    metres = np.where(scaled > 0, scaled * predictor.card.depth_scaling.range_m, np.nan)
    session = onnxruntime.InferenceSession(path)
    (probabilities,) = session.run(["probabilities"], {"rgb": rgb, "depth": metres})
    assert np.abs(probabilities - predictor.run(rgb, scaled)).mean() < 1e-4
    return session, probabilities


@pytest.mark.parametrize("name", ["satnet", "rgrcm", "rfenet"])
def test_onnx_of_the_papers_networks_matches_torch(name, tmp_path):
    save_checkpoint(model := tmp_path / "m.safetensors", lively_model(name), ENGINE_SPECS[name])
    write_onnx(model, None, (640, 480), tmp_path / "m.onnx")
    assert_onnx_matches(tmp_path / "m.onnx", model, clip_frames(640, 480)[5])


def test_export_writes_onnx_that_finds_the_mirror(tmp_path):
    process = run_cli("export", "--onnx", "--size", "1280x720", "--out", tmp_path)
    assert process.returncode == 0 and not process.stderr
    path, frame = tmp_path / "model.onnx", clip_frames(1280, 720)[5]
    session, probabilities = assert_onnx_matches(path, "default", frame)
    card = json.loads(session.get_modelmeta().custom_metadata_map["mirror_seg"])
    assert probabilities[1].max() > card["threshold"]
    assert str(ROOT).encode() not in path.read_bytes()
    assert_one_line_error(run_cli("export", "--out", path), "exists")


def test_bench_times_every_stage_against_the_baseline(tmp_path):
    rows = tmp_path / "rows.json"
    process = run_cli(
        "bench", "--device", "cpu", "--seconds", 0, "--size", "424x240", "--json", rows
    )
    assert process.returncode == 0 and len(process.stdout.splitlines()) == 4
    baseline, ours = json.loads(rows.read_text())
    assert (baseline["model"], ours["model"], ours["size"]) == ("rgrcm", "default", "424x240")
    assert ours["vs_baseline"] == pytest.approx(baseline["network_ms"] / ours["whole_ms"])
    assert all(value > 0 for key, value in ours.items() if key.endswith(("_ms", "_s", "_mib")))


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [("--size", "vga", "640x480"), ("--model", "rgrm", "No checkpoint"), ("--device", "x", "auto")],
)
def test_bench_refuses_a_mistake_before_it_starts(option, value, words):
    assert_one_line_error(run_cli("bench", option, value), words)
