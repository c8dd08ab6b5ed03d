import numpy as np
import pytest
import torch
from helpers import ENGINE_SPECS, iou, lively_model

from mirror_seg_core import MirrorSegmenter
from mirror_seg_core.models.checkpoints import save_checkpoint
from mirror_seg_core.timing.clip import clip_frames

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("name", ENGINE_SPECS)
def test_a_graph_is_captured_and_follows_its_input(name, tmp_path):
    save_checkpoint(path := tmp_path / "m.safetensors", lively_model(name), ENGINE_SPECS[name])
    fast, plain = (MirrorSegmenter.load(path, device) for device in ("cuda", "torch-cuda"))
    assert "without" not in fast.predictor.engine.description
    for frame in clip_frames(320, 240)[::5]:
        ours, theirs = (each(frame.rgb, frame.depth).probability for each in (fast, plain))
        assert np.abs(ours - theirs).mean() < 5e-3


def test_the_default_model_agrees_with_the_cpu_as_frame_shapes_alternate():
    frames = zip(clip_frames(640, 480)[::3], clip_frames(848, 480)[::3], strict=True)
    frames = [frame for pair in frames for frame in pair]
    fast, plain = (
        np.concatenate([segment(frame.rgb, frame.depth).mask.ravel() for frame in frames])
        for segment in (MirrorSegmenter.load(device=d) for d in ("cuda", "torch-cpu"))
    )
    assert iou(fast, plain) > 0.98
