"""Training, evaluation and the robot give the network the same input."""

import numpy as np
import pytest
from helpers import SMALL_SPECS

from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.detection.preprocessing import network_inputs
from mirror_seg_core.files import write_image
from mirror_seg_core.training.examples import Examples
from mirror_seg_core.training.recipe import load_recipe
from mirror_seg_core.training.views import PLAIN, Views


def holed_frame():
    rng = np.random.default_rng(0)
    depth = rng.uniform(1, 5, (240, 320)).astype(np.float32)
    depth[rng.random(depth.shape) < 0.7] = np.nan
    depth[180:] = -np.inf
    return rng.integers(0, 255, (240, 320, 3), np.uint8), depth


@pytest.mark.parametrize("name", SMALL_SPECS)
def test_too_near_is_unmeasured(name):
    rgb, depth = holed_frame()
    as_nan = np.where(np.isinf(depth), np.float32(np.nan), depth)
    near, unmeasured = (network_inputs(SMALL_SPECS[name], rgb, d)[1] for d in (depth, as_nan))
    assert np.array_equal(near, unmeasured) and near.any()


@pytest.mark.parametrize("recipe_name", ["finetune", "rgrcm"])
def test_training_and_inference_give_the_network_the_same_input(recipe_name, tmp_path):
    rgb, depth = holed_frame()
    for name, image in (("image/1.png", rgb), ("mask/1.png", depth > 2), ("depth/1.tiff", depth)):
        write_image(tmp_path / name, image)
    recipe = load_recipe(recipe_name)
    (record,) = find_records(tmp_path, recipe.model.classes)
    example = Examples(Views(recipe), [(record, PLAIN)], training=False)[0]
    small_rgb, metres = network_inputs(recipe.model, rgb, depth)
    assert np.array_equal(example["depth"][0], recipe.model.depth_scaling(metres))
    assert np.array_equal((example["image"] * 255).round().permute(1, 2, 0), small_rgb)
