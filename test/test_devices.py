"""The choice of a device, with stand-ins for the GPU's ways of failing."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import SMALL_SPECS, run_cli

from mirror_seg_core import MirrorSegError
from mirror_seg_core.cli.deployment import prepare
from mirror_seg_core.detection.engines import cuda_engine, selection, torch_engine
from mirror_seg_core.models.card import find_checkpoint, read_card

CHECKPOINT = find_checkpoint("default")


def failing(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


class Recorder:
    """An engine that notes the sizes which it was given."""

    lanes, value = 1, 0.5

    def __init__(self, *_):
        self.description, self.sizes = "a stand-in", []

    def __call__(self, rgb, depth):
        self.sizes.append(depth.shape[::-1])
        return np.full((2, *depth.shape), self.value)


class Overflowing(Recorder):
    value = np.nan


@pytest.fixture
def gpu(monkeypatch):
    """A machine whose GPU works, until a test breaks one part of it."""
    monkeypatch.setattr(selection, "_has_driver", lambda: True)
    monkeypatch.setattr(selection, "_has_openvino", lambda: False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.tensor(1))
    answers = {"init": None, "device_count": 1, "get_device_capability": (6, 1)}
    for name, answer in (answers | {"get_device_name": "GTX 1080"}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(cuda_engine, "CudaEngine", Recorder)
    monkeypatch.setattr(torch_engine, "TorchEngine", Recorder)
    return monkeypatch


def load(device):
    return selection.load_engine(CHECKPOINT, device, None, 0, 1)


def test_the_input_sizes_are_those_that_frames_get():
    card = read_card(CHECKPOINT)
    assert {card.size_for(width, 480) for width in range(32, 4000, 8)} == set(card.input_sizes)
    assert SMALL_SPECS["rfenet"].input_sizes == [(72, 72)]


def test_a_working_gpu_is_warmed_up_for_every_shape(gpu, caplog):
    assert load("auto").sizes == read_card(CHECKPOINT).input_sizes and not caplog.text
    with pytest.raises(MirrorSegError, match="no such GPU, only 1"):
        load("cuda:1")


@pytest.mark.parametrize(
    ("owner", "name", "broken", "reason"),
    [
        (torch.backends.cuda, "is_built", lambda: False, "has no CUDA"),
        (torch.cuda, "init", failing("The NVIDIA driver is\ntoo old"), "driver is too old"),
        (torch, "ones", failing("no kernel image"), "no kernels for the GTX 1080 (sm_61)"),
        (torch, "ones", failing("device is busy"), "device is busy"),
        (cuda_engine, "CudaEngine", failing("CUDA out of memory"), "out of memory"),
        (cuda_engine, "CudaEngine", Overflowing, "not finite"),
    ],
)
def test_auto_falls_back_with_the_reason_and_cuda_fails(gpu, caplog, owner, name, broken, reason):
    gpu.setattr(owner, name, broken)
    assert "GPU is unusable" in load("auto").description
    assert len(caplog.messages) == 1 and reason in caplog.messages[0]
    with pytest.raises(MirrorSegError) as caught:
        load("cuda")
    assert reason in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize("is_jetson", [False, True])
def test_a_missing_driver_is_worth_a_warning_only_on_a_jetson(gpu, caplog, is_jetson):
    gpu.setattr(selection, "_has_driver", lambda: False)
    gpu.setattr(selection, "_is_jetson", lambda: is_jetson)
    load("auto")
    assert ("nvidia runtime" in caplog.text) == is_jetson


def test_a_failed_capture_is_reported(caplog):
    graph = cuda_engine._Graph.__new__(cuda_engine._Graph)
    graph._run, graph.stream = lambda: None, SimpleNamespace(synchronize=lambda: None)
    error = RuntimeError("operation failed due to a previous error during capture")
    error.__context__ = RuntimeError("operation not permitted when stream is capturing")
    graph._do_without_graph(error)
    assert graph.graph is None and "not permitted" in caplog.text
    error.__context__ = RuntimeError("CUDA out of memory")
    with pytest.raises(RuntimeError, match="out of memory"):
        graph._do_without_graph(error)


def test_prepare_covers_every_shape_or_those_asked_for(monkeypatch):
    engine, card = Recorder(), read_card(CHECKPOINT)
    monkeypatch.setattr(torch_engine, "TorchEngine", lambda *_: engine)
    prepare(device="torch-cpu")
    assert engine.sizes == card.input_sizes
    engine.sizes.clear()
    prepare(device="torch-cpu", sizes=["1280x720"])
    assert sorted(engine.sizes) == [card.size_for(640, 480), card.size_for(1280, 720)]


def test_the_help_names_every_device():
    words = run_cli("prepare", "--help").stdout.replace("-\n", "-").split()
    text = " ".join(words).replace("- ", "-")
    assert all(name in text for name in ("auto", "cuda[:N]", "openvino,", "torch-cpu"))
