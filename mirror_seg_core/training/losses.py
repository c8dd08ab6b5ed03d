"""The losses of both papers, and the monocular head's."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor

from mirror_seg_core.datasets.masks import IGNORE, foreground
from mirror_seg_core.models.base import Correction, Prediction
from mirror_seg_core.models.blocks.layers import resize_nearest
from mirror_seg_core.models.realtime.depth_features import centred
from mirror_seg_core.training.recipe import Loss

_IMPOSSIBLE = -40.0
"""A logit. Far lower ones give denormal numbers, which are slow."""


def at_size_of(target: Tensor, output: Tensor) -> Tensor:
    """A target (N, H, W) sampled at an output's resolution."""
    return resize_nearest(target, output.shape[-2:])


def _true_class(values: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's value for its labelled class, and whether it has a label."""
    known = labels != IGNORE
    return values.gather(1, (labels * known).long()[:, None])[:, 0], known


def _mean_where(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    log_probability = logits.contiguous().log_softmax(1)
    return -_mean_where(*_true_class(log_probability, at_size_of(labels, logits)))


def safe_loss(correction: Correction, labels: Tensor, alpha: float) -> Tensor:
    """Penalises corrections where the main prediction was already sure and right."""
    with torch.no_grad():
        probability = correction.main.contiguous().softmax(1)
        correct, known = _true_class(probability, at_size_of(labels, probability))
        weight = (-alpha * correction.entropy[:, 0]).exp() * correct
    return _mean_where(weight * (correction.gate * correction.residual).abs().sum(1), known)


def dice(probability: Tensor, target: Tensor) -> Tensor:
    """For each entry of the first axis, then averaged."""
    probability, target = probability.flatten(1), target.flatten(1)
    overlap = 2 * (probability * target).sum(1) + 1
    return (1 - overlap / (probability.square().sum(1) + target.square().sum(1) + 1)).mean()


def boundaries(labels: Tensor, thickness: int) -> Tensor:
    """RFENet's target: the foreground's contours, holes and the image's border included."""
    masks = foreground(labels.cpu().numpy()).view(np.uint8)
    drawn = np.zeros(masks.shape, np.uint8)
    for mask, canvas in zip(masks, drawn, strict=True):
        contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(canvas, contours, -1, [1], thickness)
    return torch.from_numpy(drawn).to(labels.device).float()


def scale_invariant(log_depth: Tensor, true_depth: Tensor) -> Tensor:
    """Mean absolute error of log depth, once each image's best common scale is taken out."""
    target = at_size_of(true_depth, log_depth)[:, None]
    known = (target > 0).float()
    return _mean_where(centred(log_depth - target.clamp(min=1e-3).log(), known).abs(), known)


def within_labelled(prediction: Prediction, labelled: Tensor) -> Prediction:
    """Count a class as background in the frames whose set says nothing about it.

    `labelled` is (N, classes). The losses then neither reward nor punish that class there.
    """
    if labelled.all():
        return prediction
    labelled = labelled[..., None, None]

    def merged(logits: Tensor) -> Tensor:
        background, *others = logits.contiguous().split(1, 1)
        for k, other in enumerate(others, 1):
            if not (known := labelled[:, k : k + 1]).all():
                background = background.logaddexp(other.masked_fill(known, _IMPOSSIBLE))
                others[k - 1] = other.masked_fill(~known, _IMPOSSIBLE)
        return torch.cat([background, *others], 1)

    correction = prediction.correction
    return prediction._replace(
        logits=merged(prediction.logits),
        stages=tuple(map(merged, prediction.stages)),
        correction=correction and correction._replace(main=merged(correction.main.detach())),
    )


def _dice_terms(logits: Tensor, labels: Tensor, weights: Loss) -> dict[str, Tensor]:
    labels = at_size_of(labels, logits)[:, None]
    probability = logits.contiguous().softmax(1)[:, 1:] * (labels != IGNORE)
    classes = torch.arange(1, logits.shape[1], device=labels.device)
    target = (labels == classes[:, None, None]).float()
    # Each class over the whole batch, as most frames have no foreground.
    terms = {"dice": weights.dice * dice(probability.transpose(0, 1), target.transpose(0, 1))}
    if weights.image_dice and (shown := target.sum((2, 3)) > 0).any():
        terms["image_dice"] = weights.image_dice * dice(probability[shown], target[shown])
    return terms


def loss_terms(
    prediction: Prediction, labels: Tensor, true_depth: Tensor, weights: Loss
) -> dict[str, Tensor]:
    """The weighted terms that apply to this kind of prediction; their sum is the loss."""
    stages = zip(weights.stages, prediction.stages, strict=False)
    terms = {
        f"stage_{k}": weight * cross_entropy(logits, labels)
        for k, (weight, logits) in enumerate(stages)
    }
    if weights.final:
        terms["final"] = weights.final * cross_entropy(prediction.logits, labels)
    if weights.dice or weights.image_dice:
        terms |= _dice_terms(prediction.logits, labels, weights)
    if prediction.correction is not None and weights.safe:
        terms["safe"] = weights.safe * safe_loss(prediction.correction, labels, weights.safe_alpha)
    if prediction.edges:
        target = boundaries(labels, weights.edge_thickness)
        each = [dice(edge.sigmoid(), target) for edge in prediction.edges]
        terms["edge"] = weights.edge * torch.stack(each).sum()
    if prediction.log_depth is not None:
        terms["monocular"] = weights.monocular * scale_invariant(prediction.log_depth, true_depth)
    return terms
