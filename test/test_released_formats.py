"""What a released version stored must still open. Never regenerate the files in released/."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from mirror_seg_core.models.checkpoints import load_checkpoint, start_from
from mirror_seg_core.training.optimisers import build_optimiser
from mirror_seg_core.training.recipe import load_recipe
from mirror_seg_core.training.state import load_state

RELEASED = Path(__file__).parent / "released"


def probe(model):
    waves = torch.arange(4 * 56 * 84).sin().view(1, 4, 56, 84) / 2.5 + 0.5
    with torch.no_grad():
        return model(waves[:, :3], waves[:, 3:]).logits.numpy()


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("v*")), ids=lambda path: path.name)
def test_a_checkpoint_and_its_training_state_still_open(folder):
    model = load_checkpoint(folder / "last.safetensors")
    np.testing.assert_allclose(probe(model), np.load(folder / "logits.npy"), atol=2e-3)
    recipe = load_recipe(str(folder / "recipe.yaml"))
    model = start_from(folder / "last.safetensors", None, recipe.model)
    optimiser = build_optimiser(model, recipe.optimiser)
    assert load_state(folder / "state.safetensors", model, optimiser, recipe).step == 2
    assert len(optimiser.state) == len(optimiser.param_groups[0]["params"])

    stored = [*load_file(folder / "state.safetensors").values()]
    held = [m for moments in optimiser.state.values() for m in moments.values()]
    matrices = [m["momentum_buffer"] for m in optimiser.state.values() if m["use_muon"]]
    assert matrices and all(any(torch.equal(m, s) for s in stored) for m in matrices)
    model.train()(torch.rand(2, 3, 56, 84), torch.rand(2, 1, 56, 84)).logits.mean().backward()
    optimiser.step()
    assert len(held) == sum(map(len, optimiser.state.values())), "a moment was started afresh"
