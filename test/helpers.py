"""What several test files build their inputs with."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from mirror_seg_core import Intrinsics
from mirror_seg_core.files import read_depth, read_rgb, read_unchanged
from mirror_seg_core.models.card import ModelSpec
from mirror_seg_core.timing.clip import clip_frames

ROOT = Path(__file__).parent.parent
NYU_INTRINSICS = Intrinsics(fx=519, fy=519, cx=304, cy=228)
CLI = [sys.executable, "-m", "mirror_seg_core.cli"]

_NARROW = {"backbone": "resnet18", "widths": [8, 8, 16, 16]}
SMALL_SPECS = {
    "realtime": ModelSpec(architecture="realtime", input_size=(84, 56)),
    "satnet": ModelSpec(architecture="satnet", input_size=(64, 64), options=_NARROW),
    "rgrcm": ModelSpec(
        architecture="rgrcm", input_size=(64, 64), options={**_NARROW, "monocular_side": 56}
    ),
    "rfenet": ModelSpec(
        architecture="rfenet",
        input_size=(72, 72),
        classes=("background", "mirror", "glass"),
        options={"backbone": "resnet18", "width": 8},
    ),
}
ENGINE_SPECS = SMALL_SPECS | {
    "satnet": ModelSpec(
        architecture="satnet",
        input_size=(64, 64),
        options={**_NARROW, "backbone": "swin_tiny_patch4_window7_224"},
    )
}


def lively_model(name):
    """A small network whose norms hold real statistics and whose answer varies over a picture."""
    import torch

    from mirror_seg_core.models.checkpoints import build_from_spec

    torch.manual_seed(0)
    model = build_from_spec(ENGINE_SPECS[name], pretrained=False)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            torch.nn.init.uniform_(module.weight, 0.7, 1.3)
    frames = clip_frames(*ENGINE_SPECS[name].input_size)[::3]
    images = torch.tensor(np.array([frame.rgb for frame in frames])).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        model(images, torch.rand_like(images[:, :1]))
    return model.eval()


def nyu_frame(data, name):
    folder = data / "nyu/val"
    return SimpleNamespace(
        rgb=read_rgb(folder / "image" / f"{name}.jpg"),
        depth=read_depth(folder / "depth" / f"{name}.png"),
        truth=read_unchanged(folder / "mask" / f"{name}.png") > 0,
    )


def copy_source(destination):
    generated = shutil.ignore_patterns(".*", "data", "out", "runs", "build", "*.egg-info")
    return shutil.copytree(ROOT, destination, ignore=generated)


def iou(first, second):
    return np.logical_and(first, second).sum() / np.logical_or(first, second).sum()


def run_cli(*arguments, **options):
    return subprocess.run([*CLI, *map(str, arguments)], capture_output=True, text=True, **options)


def assert_one_line_error(process, *words):
    assert process.returncode != 0
    assert len(process.stderr.strip().splitlines()) == 1, process.stderr
    assert all(word in process.stderr for word in words), process.stderr


def plane_depth(normal, offset, intrinsics, shape):
    """Metres to the plane normal . point + offset = 0; infinite where a ray misses it."""
    rows, columns = np.indices(shape)
    with np.errstate(divide="ignore"):
        depth = -offset / (
            intrinsics.rays(columns, rows) @ (np.array(normal) / np.linalg.norm(normal))
        )
    return np.where(depth > 0, depth, np.inf).astype(np.float32)
