import numpy as np
import pytest
import torch
from helpers import SMALL_SPECS
from safetensors.torch import load_file, save_file
from torch.utils.flop_counter import FlopCounterMode

from mirror_seg_core import MirrorSegError, MirrorSegmenter
from mirror_seg_core.models import build_model, hub
from mirror_seg_core.models.blocks.frozen import DepthAnything
from mirror_seg_core.models.blocks.pyramid import Pyramid
from mirror_seg_core.models.card import DEFAULT_CHECKPOINT, read_card
from mirror_seg_core.models.catalogue import SHIPPED
from mirror_seg_core.models.checkpoints import build_from_spec, load_checkpoint, save_checkpoint
from mirror_seg_core.training.losses import loss_terms
from mirror_seg_core.training.recipe import RECIPES, Loss, load_recipe


def trainable(model):
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("satnet", {}, 125_350_822),
        ("rgrcm", {"evidence": "none"}, 126_007_638),
        ("rgrcm", {}, 126_125_929),
        ("rfenet", {}, 89_542_363),
        ("rfenet", {"classes": 2, "backbone": "resnext101_32x8d"}, 152_651_606),
    ],
)
def test_parameter_counts_match_the_papers(name, options, count):
    with torch.device("meta"):
        model = build_model(name, pretrained=False, **options)
    assert sum(parameter.numel() for parameter in trainable(model)) == count


def assert_every_weight_learns(model, classes):
    image, depth = torch.rand(2, 3, 67, 75), torch.rand(2, 1, 67, 75)
    prediction = model.train()(image, depth)
    assert prediction.logits.shape[:2] == (2, classes)
    labels = torch.randint(classes, (2, 67, 75), dtype=torch.uint8)
    sum(loss_terms(prediction, labels, depth[:, 0], Loss()).values()).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in trainable(model))


@pytest.mark.parametrize("name", SMALL_SPECS)
def test_the_contract(name, tmp_path):
    spec, path = SMALL_SPECS[name], tmp_path / "model.safetensors"
    torch.manual_seed(0)
    model = build_from_spec(spec, pretrained=False)
    assert_every_weight_learns(model, len(spec.classes))

    save_checkpoint(path, model, spec)
    image = torch.rand(1, 3, 61, 90)
    assert torch.equal(load_checkpoint(path)(image).logits, model.eval()(image).logits)

    rng = np.random.default_rng(0)
    frame = (
        rng.integers(0, 255, (99, 131, 3), np.uint8),
        rng.integers(0, 6000, (99, 131), np.uint16),
    )
    reference = MirrorSegmenter.load(path, "torch-cpu")(*frame)
    assert reference.mask.shape == reference.repaired_depth.shape == (99, 131)
    converted = MirrorSegmenter.load(path, "openvino-float32")(*frame)
    assert np.abs(converted.probability - reference.probability).mean() < 1e-3


@pytest.mark.parametrize("recipe", sorted(path.stem for path in RECIPES.glob("*.yaml")))
def test_every_shipped_recipe_builds_a_model_that_learns(recipe):
    spec = load_recipe(recipe, [] if recipe == "finetune" else ["start_from=null"]).model
    options = {**spec.options, **SMALL_SPECS[spec.architecture].options}
    assert_every_weight_learns(
        build_from_spec(spec.model_copy(update={"options": options}), False), len(spec.classes)
    )


def test_segmentation_gradients_do_not_reach_the_monocular_head():
    model = build_model("realtime")
    model(torch.rand(2, 3, 56, 56), torch.rand(2, 1, 56, 56)).logits.sum().backward()
    assert all(parameter.grad is None for parameter in model.monocular.parameters())


def test_the_shipped_model_keeps_its_budget_and_ignores_depth_scale():
    model, (width, height) = (
        load_checkpoint(DEFAULT_CHECKPOINT),
        read_card(DEFAULT_CHECKPOINT).input_size,
    )
    image, depth = torch.rand(1, 3, height, width), 0.1 + torch.rand(1, 1, height, width) / 4
    with (
        FlopCounterMode(display=False) as counter,
        torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
    ):
        logits = model(image, depth).logits
    assert 2e9 < counter.get_total_flops() / 2 < 14e9
    assert DEFAULT_CHECKPOINT.stat().st_size < 25e6
    assert torch.allclose(model(image, 2 * depth).logits, logits, atol=0.01)


@pytest.mark.parametrize(("name", "most_gmac"), [("default", 3.2), ("accurate", 70)])
def test_a_shipped_model_is_whole_and_within_its_budget(name, most_gmac):
    """Without its backbone's weights, so that the large one is never downloaded."""
    card = read_card(SHIPPED[name])
    assert card.classes == ("background", "mirror", "glass") and card.class_indices() == [1]
    weights = load_file(SHIPPED[name])
    assert hub.fingerprint(value.numpy() for value in weights.values()) == card.weights_sha256
    assert SHIPPED[name].stat().st_size < 25e6
    with torch.device("meta"):
        model = build_from_spec(card, pretrained=False).to("meta").eval()
        model.fix_backbone()
        with FlopCounterMode(display=False) as counter:
            model(torch.zeros(1, 3, *card.input_size[::-1]))
    assert counter.get_total_flops() / 2e9 < most_gmac
    own = {k: v.shape for k, v in model.state_dict().items() if not k.startswith("backbone.")}
    assert own == {k: v.shape for k, v in weights.items()}


def test_swin_pads_before_it_shifts():
    block = Pyramid("swin_tiny_patch4_window7_224", False).network.layers_3.blocks[1].eval()
    x = torch.randn(1, 10, 10, 768)
    shifted = torch.nn.functional.pad(x, (0, 0, 0, 4, 0, 4)).roll((-3, -3), (1, 2))
    side = torch.tensor([0] * 7 + [1] * 4 + [2] * 3)
    regions, expected = side[:, None] * 3 + side, torch.zeros_like(shifted)
    for rows in (slice(0, 7), slice(7, 14)):
        for columns in (slice(0, 7), slice(7, 14)):
            region = regions[rows, columns].flatten()
            mask = -100.0 * (region[:, None] != region)
            tokens = shifted[:, rows, columns].reshape(1, 49, -1)
            expected[:, rows, columns] = block.attn(tokens, mask[None]).view(1, 7, 7, -1)
    assert torch.allclose(block._attn(x), expected.roll((3, 3), (1, 2))[:, :10, :10], atol=1e-5)


def test_every_convolution_of_a_dilated_stage_takes_its_full_dilation():
    network = Pyramid("resnet50s", False, stride=8).network
    assert {block.conv2.dilation for block in network.layer3} == {(2, 2)}
    assert {block.conv2.dilation for block in network.layer4} == {(4, 4)}


def test_swin_and_depth_anything_load_from_saved_weights(tmp_path):
    import timm

    swin, depth_anything = timm.create_model("swin_tiny_patch4_window7_224"), DepthAnything(56)
    save_file(swin.state_dict(), tmp_path / "swin.safetensors")
    depth_anything.network.save_pretrained(tmp_path / "depth")
    assert sum(p.numel() for p in depth_anything.parameters()) == pytest.approx(24.8e6, rel=0.01)
    options = {
        "backbone": "swin_tiny_patch4_window7_224",
        "backbone_weights": str(tmp_path / "swin.safetensors"),
        "monocular": str(tmp_path / "depth"),
    }
    spec = SMALL_SPECS["rgrcm"]
    spec = spec.model_copy(update={"options": {**spec.options, **options}})
    model = build_from_spec(spec, pretrained=True)
    assert torch.equal(
        model.backbone.network.layers_2.blocks[3].mlp.fc1.weight,
        swin.layers[2].blocks[3].mlp.fc1.weight,
    )
    image = torch.rand(1, 3, 70, 90)
    assert torch.equal(model.monocular.estimator(image), depth_anything(image))
    assert_every_weight_learns(model, 2)

    save_checkpoint(tmp_path / "model.safetensors", model, spec)
    assert read_card(tmp_path / "model.safetensors").backbone.name == options["monocular"]
    assert torch.equal(
        load_checkpoint(tmp_path / "model.safetensors")(image).logits, model.eval()(image).logits
    )


def test_a_wrong_name_or_option_is_named():
    with pytest.raises(MirrorSegError, match="realtime"):
        build_model("real-time")
    with pytest.raises(MirrorSegError, match="widht"):
        build_model("rfenet", widht=8)
