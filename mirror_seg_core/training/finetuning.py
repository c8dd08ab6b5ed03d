"""Adapt a model to a user's frames, keep it from forgetting, and say whether that helped."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from mirror_seg_core.datasets.labels.choice import origin_warnings
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.evaluation.metrics import summarise
from mirror_seg_core.evaluation.scoring import CLEAN, Evaluation
from mirror_seg_core.models.bundles import bundled_backbone
from mirror_seg_core.models.card import find_checkpoint
from mirror_seg_core.models.checkpoints import save_checkpoint, start_from, stored_weights
from mirror_seg_core.training.bundled import REGRESSION_SET, bundled_records
from mirror_seg_core.training.examples import split_records
from mirror_seg_core.training.loop import train
from mirror_seg_core.training.recipe import Recipe

_MOST_LOST_IOU = 2.0
_LEAST_GAINED_IOU = 1.0
_COLUMNS = ("Pooled IoU", "Per image", "Found %", "Alarms %")
_SHARES = (1.0, 0.7, 0.4)
"""How far from the first weights towards the trained ones the result lies, in the order tried."""

Scores = dict[str, dict[str, Any]]
"""A summary for each labelled class."""


@dataclass(frozen=True)
class Comparison:
    before: Scores
    after: Scores

    @property
    def gains(self) -> list[float]:
        """For each class: in pooled IoU or, if no frame shows it, in percent fewer alarms."""

        def merit(scores: dict[str, Any]) -> float:
            return scores["pooled"]["iou"] if scores["frames_with_class"] else -scores["alarm_rate"]

        return [
            merit(after) - (merit(self.before[name]) if name in self.before else 0)
            for name, after in self.after.items()
        ]

    @property
    def shows_gain(self) -> bool:
        return max(self.gains) >= _LEAST_GAINED_IOU and sum(self.gains) > 0

    @property
    def shows_loss(self) -> bool:
        return min(self.gains, default=0) < -_MOST_LOST_IOU


@dataclass(frozen=True)
class Outcome:
    checkpoint: Path
    share: float
    """Of the trained change that the checkpoint keeps."""
    held_out: Comparison
    regression: Comparison

    def report(self) -> str:
        lines = ["Before > after".ljust(28) + " Frames" + "".join(c.rjust(15) for c in _COLUMNS)]
        for title, each in (("Held out", self.held_out), ("Regression set", self.regression)):
            for name, after in each.after.items():
                pairs = zip(_figures(each.before.get(name)), _figures(after), strict=True)
                cells = "".join(f"{old} > {new}".rjust(15) for old, new in pairs)
                lines.append(f"{title}, {name}".ljust(28) + f"{after['frames']:7}{cells}")
        if self.share < 1:
            lines.append(f"To limit forgetting, {self.share:.0%} of the trained change was kept.")
        if self.regression.shows_loss:
            lines.append(
                "It is worse on the regression set: use it only where the frames are from."
            )
        if self.held_out.shows_gain:
            lines.append(f"It is better on the held-out frames. The model is {self.checkpoint}")
        else:
            lines.append(
                f"{self.checkpoint} is no better on the held-out frames. Keep the model that you "
                "have, or add more varied frames in which it fails."
            )
        return "\n".join(lines)


def _figures(scores: dict[str, Any] | None) -> list[str]:
    if scores is None:
        return ["-"] * 4
    ious = scores["pooled"]["iou"], scores["per_image"]["iou"]
    values = *ious, scores["found_rate"], scores["alarm_rate"]
    return ["-" if value is None else f"{value:.1f}" for value in values]


def finetune(recipe: Recipe, data: Path, out: Path, resume: bool = False) -> Outcome:
    """Train, then go back towards the first weights while the regression set shows a loss.

    Such an average of two models keeps much of what each can do (Wortsman et al., 2022).
    """
    start = find_checkpoint(str(recipe.start_from))
    folders = [data / source.path for source in recipe.train]
    judges = [record for path in folders for record in split_records(recipe, path)[1]]
    held_out = {record.image for record in judges}
    for text in origin_warnings(judges):
        logging.getLogger(__name__).warning("Held out: %s", text)
    if not held_out:
        raise MirrorSegError("finetune needs frames to hold out; to use all, run `train finetune`.")
    train(recipe, data, out, resume)

    first = _predictor(start)
    before, known = _held_out_scores(first, folders, held_out), _regression_scores(first)
    model = start_from(start, bundled_backbone(start), recipe.model)
    origin = {k: v.clone() for k, v in stored_weights(model).items() if v.is_floating_point()}
    trained, checkpoint = load_file(out / "last.safetensors"), out / "finetuned.safetensors"
    for share in _SHARES:
        model.load_state_dict({k: v.lerp(trained[k], share) for k, v in origin.items()}, False)
        save_checkpoint(checkpoint, model, recipe.saved_model)
        tuned = _predictor(checkpoint, bundled_backbone(start))
        kept = Comparison(known, _regression_scores(tuned))
        if not kept.shows_loss:
            break
    after = _held_out_scores(tuned, folders, held_out)
    return Outcome(checkpoint, share, Comparison(before, after), kept)


def _predictor(checkpoint: Path, backbone: str | None = None) -> Predictor:
    """In plain PyTorch, since converting a model takes longer than these few frames do."""
    return Predictor(
        checkpoint, "torch-cuda" if torch.cuda.is_available() else "torch-cpu", backbone
    )


def _held_out_scores(predictor: Predictor, folders: Sequence[Path], images: set[Path]) -> Scores:
    records = [record for path in folders for record in find_records(path, predictor.card.classes)]
    return _scores(predictor, [record for record in records if record.image in images])


def _regression_scores(predictor: Predictor) -> Scores:
    return _scores(predictor, bundled_records(REGRESSION_SET, predictor.card.classes))


def _scores(predictor: Predictor, records: Sequence[Record]) -> Scores:
    counts = Evaluation(predictor).count(records)
    return {name: summarise([*frames.values()]) for name, frames in counts[CLEAN].items()}
