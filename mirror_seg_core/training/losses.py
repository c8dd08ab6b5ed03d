"""The losses of both papers, and the monocular head's."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor

from mirror_seg_core.datasets.masks import IGNORE
from mirror_seg_core.models.base import Correction, Prediction
from mirror_seg_core.models.blocks.layers import resize_nearest
from mirror_seg_core.models.realtime.depth_features import centred
from mirror_seg_core.training.recipe import Loss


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
    foreground = ((labels > 0) & (labels != IGNORE)).byte().cpu().numpy()
    drawn = np.zeros(foreground.shape, np.uint8)
    for mask, canvas in zip(foreground, drawn, strict=True):
        contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(canvas, contours, -1, [1], thickness)
    return torch.from_numpy(drawn).to(labels.device).float()


def scale_invariant(log_depth: Tensor, true_depth: Tensor) -> Tensor:
    """Mean absolute error of log depth, once each image's best common scale is taken out."""
    target = at_size_of(true_depth, log_depth)[:, None]
    known = (target > 0).float()
    return _mean_where(centred(log_depth - target.clamp(min=1e-3).log(), known).abs(), known)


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
    if weights.dice:
        # Over the whole batch, as most frames have no foreground.
        target = at_size_of(labels, prediction.logits)
        known = target != IGNORE
        foreground = (1 - prediction.logits.contiguous().softmax(1)[:, 0]) * known
        terms["dice"] = weights.dice * dice(foreground[None], ((target > 0) & known).float()[None])
    if prediction.correction is not None and weights.safe:
        terms["safe"] = weights.safe * safe_loss(prediction.correction, labels, weights.safe_alpha)
    if prediction.edges:
        target = boundaries(labels, weights.edge_thickness)
        each = [dice(edge.sigmoid(), target) for edge in prediction.edges]
        terms["edge"] = weights.edge * torch.stack(each).sum()
    if prediction.log_depth is not None:
        terms["monocular"] = weights.monocular * scale_invariant(prediction.log_depth, true_depth)
    return terms
