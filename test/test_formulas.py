"""Each formula of the papers against values from plain loops, NumPy or a hand calculation."""

import math

import numpy as np
import pytest
import torch
from scipy import ndimage, special

from mirror_seg_core.models.base import Correction, Prediction
from mirror_seg_core.models.blocks.ddeb import evidence
from mirror_seg_core.models.blocks.rgrcm import RGRCM, entropy
from mirror_seg_core.models.rfenet.sar import SAR
from mirror_seg_core.models.rfenet.sme import SME
from mirror_seg_core.models.satnet.network import SAAM
from mirror_seg_core.training import losses
from mirror_seg_core.training.optimisers import learning_rate
from mirror_seg_core.training.recipe import Loss, Optimiser


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def array(tensor):
    return tensor.detach().double().numpy()


def make_constant(conv, *values):
    torch.nn.init.zeros_(conv.weight)
    conv.bias.data = torch.tensor(values)


def pixels(*rows):
    """One image of a single row, from one list of channel values for each pixel."""
    return torch.tensor(rows).T[None, :, None]


def test_all_eight_evidence_channels():
    sensor, monocular = torch.rand(2, 1, 1, 6, 7)
    sensor[..., 2, 3] = monocular[..., 4, 1] = 0
    s, a, expected = array(sensor[0, 0]), array(monocular[0, 0]), np.zeros((8, 6, 7))
    for y, x in np.ndindex(6, 7):
        right, below = min(x + 1, 6), min(y + 1, 5)
        around = [
            s[np.clip(y + j, 0, 5), np.clip(x + i, 0, 6)]
            for j in range(-2, 3)
            for i in range(-2, 3)
        ]
        expected[:, y, x] = [
            s[y, x],
            a[y, x],
            abs(s[y, x] - a[y, x]),
            abs(math.log(s[y, x] + 1e-6) - math.log(a[y, x] + 1e-6)),
            abs((s[y, right] - s[y, x]) - (a[y, right] - a[y, x])),
            abs((s[below, x] - s[y, x]) - (a[below, x] - a[y, x])),
            s[y, x] > 0 and a[y, x] > 0,
            np.var(around),
        ]
    np.testing.assert_allclose(array(evidence(sensor, monocular)[0]), expected, atol=1e-5)


def test_the_gate_is_entropy_times_reliability():
    main = pixels([0.0, 0.0], [0.0, math.log(3)], [30.0, 0.0])
    assert array(entropy(main)).ravel() == pytest.approx([1, 0.811278, 0], abs=1e-5)
    module = RGRCM(4, 4, 2).eval()
    make_constant(module.residual_head[-1], -2.0, 5.0)
    make_constant(module.gate_head[-1], math.log(4))
    final, correction = module(main, torch.rand(1, 4, 1, 2), torch.rand(1, 4, 1, 2))
    gate = np.array([0.8, 0.649022, 0])
    assert array(correction.gate).ravel() == pytest.approx(gate, abs=1e-5)
    np.testing.assert_allclose(array(final - main)[0, :, 0], np.outer([-2, 5], gate), atol=1e-4)


def test_the_safe_loss_and_where_its_gradient_stops():
    main = pixels([0.0, math.log(3)], [0.0, math.log(3)], [0.0, 0.0]).requires_grad_()
    gate, residual = (
        pixels([0.5], [0.1], [1.0]),
        pixels([1.0, -3.0], [2.0, 2.0], [9.0, 9.0]).requires_grad_(),
    )
    labels = torch.tensor([[[1, 0, 255]]], dtype=torch.uint8)
    loss = losses.safe_loss(Correction(main, entropy(main), gate, residual), labels, alpha=5)
    assert loss.item() == pytest.approx(
        math.exp(-5 * 0.811278) * (0.75 * 2 + 0.25 * 0.4) / 2, rel=1e-4
    )
    loss.backward()
    assert main.grad is None and residual.grad.any()


def test_the_total_loss_weighs_its_terms():
    logits, labels = torch.randn(5, 2, 2, 8, 8), torch.randint(2, (2, 8, 8), dtype=torch.uint8)
    labels[0, 0] = 255
    correction = Correction(logits[1], entropy(logits[1]), torch.rand(2, 1, 8, 8), logits[2])
    prediction = Prediction(logits[0], tuple(logits[1:]), correction=correction)
    each = [torch.nn.functional.cross_entropy(x, labels.long(), ignore_index=255) for x in logits]
    expected = np.dot([1, 1.5, 1, 1.25, 1.25], each) + 0.1 * losses.safe_loss(correction, labels, 5)
    assert sum(losses.loss_terms(prediction, labels, None, Loss()).values()) == pytest.approx(
        expected
    )


def test_dice_and_the_boundary_target():
    assert losses.dice(
        torch.tensor([[0.5, 1.0, 0.0]]), torch.tensor([[1.0, 1.0, 1.0]])
    ) == pytest.approx(1 - 4 / 5.25)
    labels = torch.zeros(1, 80, 80, dtype=torch.uint8)
    labels[0, 20:60, :30], labels[0, 20:60, 30:60] = 1, 2
    edge = losses.boundaries(labels, 8)[0]
    assert edge[40, 0] and edge[17:24, 40].all() and edge[40, 59]
    assert not edge[40, 8:52].any() and not edge[:14].any()


def test_the_monocular_loss_ignores_scale_and_unknown_depth():
    depth = torch.tensor([[[1.0, 2.0, 0.0]]])
    assert losses.scale_invariant(pixels([5.0], [5 + math.log(2)], [99.0]), depth) < 1e-6
    assert losses.scale_invariant(pixels([0.0], [0.0], [0.0]), depth) == pytest.approx(
        math.log(2) / 2
    )


def numpy_cbr(x, block, dilation):
    conv, norm = block[0], block[1]
    size = (conv.kernel_size[0] - 1) * dilation + 1
    kernels = np.zeros((*conv.weight.shape[:2], size, size))
    kernels[..., ::dilation, ::dilation] = array(conv.weight)
    y = [
        sum(ndimage.correlate(c, k, mode="constant") for c, k in zip(x, out, strict=True))
        for out in kernels
    ]
    return np.maximum((np.array(y) + array(conv.bias)[:, None, None]) / math.sqrt(1 + norm.eps), 0)


def test_sme():
    module, (s, b) = SME(4).eval(), torch.randn(2, 1, 4, 20, 20)
    branches = []
    for branch, (kernel, dilation) in zip(module.branches, [(5, 2), (9, 4)], strict=True):
        assert branch[1][0].kernel_size == (kernel, kernel)
        x = numpy_cbr(np.concatenate([array(s[0]), array(b[0])]), branch[0], 1)
        branches.append(numpy_cbr(numpy_cbr(x, branch[1], dilation), branch[2], 1))
    mixed = np.einsum(
        "oc,chw->ohw", array(module.attention.weight)[..., 0, 0], np.concatenate(branches)
    )
    weights = special.expit(mixed + array(module.attention.bias)[:, None, None])
    for output, stream, weight in zip(module(s, b), (s, b), weights, strict=True):
        np.testing.assert_allclose(array(output), array(stream) * (1 + weight), atol=1e-5)


@pytest.mark.parametrize(("direction", "kept"), [("semantic", 1), ("boundary", 0)])
def test_one_way_sme_leaves_the_other_stream_and_its_gradient_alone(direction, kept):
    streams = [torch.randn(2, 4, 6, 6, requires_grad=True) for _ in range(2)]
    outputs = SME(4, direction)(*streams)
    assert outputs[kept] is streams[kept]
    outputs[1 - kept].sum().backward()
    assert streams[kept].grad is None


def test_sar():
    module = SAR(8, points=3)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    features, logits, edge = (
        torch.randn(1, 8, 3, 4),
        torch.randn(1, 2, 3, 4),
        torch.randn(1, 1, 3, 4),
    )
    logits[0, 0, 0, 0] = 500  # Its other probability underflows, and must not be picked as NaN.

    def linear(x, layer):
        return x @ array(layer.weight).T + (0 if layer.bias is None else array(layer.bias))

    def norm(x, layer):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * array(layer.weight) + array(layer.bias)

    tokens = array(features[0]).reshape(8, 12).T.copy()
    unsure = np.argsort(np.abs(array(logits[0, 0] - logits[0, 1])).ravel())[:3]
    q, m = tokens[unsure], tokens[np.argsort(-array(edge).ravel())[:3]]
    parts = [
        np.hsplit(linear(x, layer), 4)
        for x, layer in ((q, module.query), (m, module.key), (m, module.value))
    ]
    heads = [special.softmax(a @ k.T / math.sqrt(2), 1) @ v for a, k, v in zip(*parts, strict=True)]
    q = q + linear(np.hstack(heads), module.output)
    hidden = linear(norm(q, module.mlp[0]), module.mlp[1])
    tokens[unsure] = norm(q + linear(hidden * special.ndtr(hidden), module.mlp[3]), module.norm)
    np.testing.assert_allclose(
        array(module(features, logits, edge)[0]).reshape(8, 12).T, tokens, atol=1e-4
    )


def test_saam_has_one_head_and_no_residual():
    module, (x, y) = SAAM(6).eval(), torch.randn(2, 1, 6, 3, 4)
    z = array(module.fuse(torch.cat([x, y], 1))).reshape(6, 12).T
    for output, stream, eca in zip(module(x, y), (x, y), module.eca, strict=True):
        attended = special.softmax(array(stream).reshape(6, 12).T @ z.T / math.sqrt(6), 1) @ z
        gate = special.expit(np.correlate(attended.mean(0), array(eca.conv.weight).ravel(), "same"))
        np.testing.assert_allclose(array(output).reshape(6, 12).T, attended * gate, atol=1e-5)


def test_schedules():
    linear = Optimiser(rate=1, warmup_steps=10)
    assert [learning_rate(linear, k, 100, 20) for k in (0, 9, 50)] == pytest.approx(
        [0.1, 0.91, 0.5]
    )
    stepped = Optimiser(rate=1, power=0.9, per_epoch=True)
    assert [learning_rate(stepped, k, 100, 20) for k in (19, 59)] == pytest.approx([1, 0.6**0.9])
