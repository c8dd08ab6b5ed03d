"""A self-contained HTML page of an evaluation, with its worst frames."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from mirror_seg_core.datasets.masks import foreground
from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.detection.engines.torch_engine import FrameNetwork
from mirror_seg_core.evaluation.scoring import CLEAN, Counts, Evaluation
from mirror_seg_core.models.checkpoints import load_checkpoint
from mirror_seg_core.reports import pictures
from mirror_seg_core.reports.pages import render_page

_WORST = 12


def render_report(
    evaluation: Evaluation, records: Sequence[Record], counts: Counts, summary: dict[str, Any]
) -> str:
    classes = counts[CLEAN].values()
    frames = np.array([np.sum([c[r] for c in classes if r in c], axis=0) for r in records])
    wrong = frames[:, 1:3].sum(1) / frames[:, :4].sum(1).clip(min=1)
    predictor = evaluation.predictor
    network = FrameNetwork(load_checkpoint(predictor.checkpoint, predictor.backbone))
    worst = [
        {
            "name": records[i].name,
            "wrong": 100 * wrong[i],
            "strip": _strip(evaluation, network, records[i]),
        }
        for i in np.argsort(-wrong, kind="stable")[:_WORST]
    ]
    return render_page(Path(__file__).with_name("report.html"), **summary, worst=worst)


@torch.inference_mode()
def _strip(evaluation: Evaluation, network: FrameNetwork, record: Record) -> np.ndarray:
    """One frame's panels. Engines give only the result, so torch runs here."""
    sample = evaluation.read(record)
    inputs = evaluation.predictor.inputs(sample.rgb, sample.depth)
    prediction = network.predict(*map(torch.from_numpy, inputs))
    size = sample.labels.shape[1], sample.labels.shape[0]
    maps = {}
    if correction := prediction.correction:
        maps["Main prediction"] = 1 - correction.main.softmax(1)[0, 0]
        maps |= {"Entropy": correction.entropy[0, 0], "Gate": correction.gate[0, 0]}
    probabilities = prediction.logits.softmax(1)[0].contiguous()
    maps["Final prediction"] = 1 - probabilities[0]
    masks = evaluation.masks(probabilities.numpy(), size).values()
    found = np.logical_or.reduce(list(compress(masks, record.labelled[1:])))
    panels = {
        "Truth": pictures.overlay(sample.rgb, foreground(sample.labels)),
        "Depth": pictures.colour_depth(sample.depth),
        **{title: pictures.heat_map(cv2.resize(m.numpy(), size)) for title, m in maps.items()},
        "Mask": pictures.overlay(sample.rgb, found),
    }
    return pictures.side_by_side(panels, 180)
