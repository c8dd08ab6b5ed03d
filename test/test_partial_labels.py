"""Sets that label only some pixels, classes or frames, and models that gain classes or adapters."""

import numpy as np
import pytest
import torch
from helpers import SMALL_SPECS
from test_datasets import GREY, MASK, RGB, save

from mirror_seg_core import MirrorSegError
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.masks import IGNORE
from mirror_seg_core.evaluation.metrics import count_class
from mirror_seg_core.models.base import Prediction
from mirror_seg_core.models.checkpoints import (
    build_from_spec,
    load_checkpoint,
    save_checkpoint,
    start_from,
)
from mirror_seg_core.training.losses import loss_terms, within_labelled
from mirror_seg_core.training.recipe import Loss, load_recipe

BOTH = ("background", "mirror", "glass")
LOSS = Loss(dice=1, image_dice=1)


def total_loss(logits, labels, labelled):
    prediction = within_labelled(Prediction(logits, (logits,)), torch.tensor(labelled))
    return sum(loss_terms(prediction, labels, labels.float(), LOSS).values())


def test_ignored_pixels_count_in_neither_scores_nor_losses(tmp_path):
    undecided = np.zeros_like(MASK)
    undecided[:, :12] = True
    save(tmp_path, {"image/1.jpg": RGB, "mask/1.png": GREY, "ignore/1.png": undecided})
    (record,) = find_records(tmp_path, BOTH)
    labels = record.read().labels
    assert record.labelled == [True, True, False] and np.array_equal(labels == IGNORE, undecided)
    flagged = MASK ^ undecided
    counts = count_class(flagged, flagged.astype(float), labels, 1)
    assert counts == ((MASK & ~undecided).sum(), 0, 0, (~MASK & ~undecided).sum(), 0)

    logits = torch.randn(1, 3, *MASK.shape, requires_grad=True)
    total_loss(logits, torch.from_numpy(labels)[None], [record.labelled]).backward()
    assert np.array_equal(logits.grad[0, 1] == 0, undecided)


def test_a_set_without_glass_teaches_nothing_about_glass():
    labels = torch.from_numpy(MASK).byte().expand(2, -1, -1)
    logits = torch.randn(2, 3, *MASK.shape)
    swapped = torch.stack([logits[0, [2, 1, 0]], logits[1]])
    for glass_is_labelled in (False, True):
        labelled = [[True, True, glass_is_labelled], [True] * 3]
        same = total_loss(logits, labels, labelled).isclose(total_loss(swapped, labels, labelled))
        assert same != glass_is_labelled


def test_a_video_may_label_every_nth_frame_but_not_lose_one(tmp_path):
    save(tmp_path, {f"scene/image/{k:02d}.jpg": RGB for k in range(14)})
    save(tmp_path, {f"scene/mask/{k:02d}.png": GREY for k in (1, 4, 7, 10, 13)})
    records = find_records(tmp_path, BOTH)
    assert len(records) == 5 and {record.group for record in records} == {"scene"}
    (tmp_path / "scene/mask/07.png").unlink()
    with pytest.raises(MirrorSegError, match="has no"):
        find_records(tmp_path, BOTH)


def test_a_checkpoint_gains_a_class_and_adapters_that_merge(tmp_path):
    spec, path = SMALL_SPECS["realtime"], tmp_path / "model.safetensors"
    inputs = torch.rand(2, 3, 56, 84), torch.rand(2, 1, 56, 84)
    first = build_from_spec(spec, pretrained=True).eval()
    save_checkpoint(path, first, spec)
    before = first(*inputs).correction.main

    classes = ("background", "glass", "mirror")
    spec = spec.model_copy(update={"classes": classes, "options": {"adapted_blocks": 2}})
    model = start_from(path, None, spec).eval()
    after = model(*inputs)
    assert torch.allclose(after.correction.main[:, [0, 2]], before, atol=1e-4)
    assert after.correction.main.softmax(1)[:, 1].max() < 0.02

    after.logits.square().sum().backward()
    with torch.no_grad():
        for adapter in model.adapters:
            adapter.up.weight -= 0.1 * adapter.up.weight.grad.sign()
    adapted = model(*inputs).logits
    assert len(model.adapters) == 12 and (adapted - after.logits).abs().max() > 0.01
    save_checkpoint(path, model, spec)
    merged = load_checkpoint(path)
    assert merged.adapters.merged and torch.allclose(merged(*inputs).logits, adapted, atol=1e-3)

    deeper = spec.model_copy(update={"options": {"adapted_blocks": 3}})
    assert torch.allclose(start_from(path, None, deeper).eval()(*inputs).logits, adapted, atol=1e-3)


def test_a_recipe_may_drop_a_class_of_its_starting_model():
    model = load_recipe("finetune", ["model.classes=[background, glass]"]).model
    assert not model.default_classes and model.classes == ("background", "glass")
