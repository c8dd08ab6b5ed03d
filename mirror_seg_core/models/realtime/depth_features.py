"""Depth cues that ignore scale, so that they carry over between rooms and sensors."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from mirror_seg_core.models.blocks.layers import gradients, resize

_WINDOWS = ((5, 5), (11, 11), (23, 23), (1, 23), (23, 1))
CHANNELS = 4 + len(_WINDOWS)


def centred(log_depth: Tensor, valid: Tensor) -> Tensor:
    """Log depth minus its mean over the `valid` pixels of each image."""
    total = (log_depth * valid).sum((2, 3), keepdim=True)
    return log_depth - total / valid.sum((2, 3), keepdim=True).clamp(min=1)


def _fill_holes(values: Tensor, valid: Tensor) -> Tensor:
    """Give each hole the mean of the smallest neighbourhood that holds a measurement."""
    pyramid = [torch.cat([values * valid, valid], 1)]
    for factor in (2, 2, 4):
        pyramid.append(F.avg_pool2d(pyramid[-1], factor, ceil_mode=True))
    filled = torch.zeros_like(pyramid[-1][:, :1])
    for level in reversed(pyramid):
        total, weight = level.chunk(2, 1)
        filled = torch.where(weight > 0, total / weight.clamp(min=1e-6), resize(filled, total))
    return filled


def _dilate(x: Tensor, window: tuple[int, int]) -> Tensor:
    rows, columns = window
    x = F.max_pool2d(x, (1, columns), 1, (0, columns // 2))
    return F.max_pool2d(x, (rows, 1), 1, (rows // 2, 0))


def scale_free_features(log_depth: Tensor, valid: Tensor) -> Tensor:
    """(N, CHANNELS, H, W): depth, validity, slopes, and how far behind its surroundings each
    pixel lies (depth minus its morphological opening) for several sizes of surroundings."""
    filled = _fill_holes(log_depth, valid)
    coarse = F.avg_pool2d(filled, 4)
    openings = torch.cat([_dilate(-_dilate(-coarse, window), window) for window in _WINDOWS], 1)
    behind = (3 * (filled - resize(openings, filled))).tanh()
    slopes = (12 * torch.cat(gradients(filled), 1)).tanh()
    features = torch.cat([filled.clamp(-2, 2), valid, slopes, behind], 1)
    return features.contiguous(memory_format=torch.channels_last)
