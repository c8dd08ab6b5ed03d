"""The training loop."""

from __future__ import annotations

import errno
import json
import math
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import yaml
from accelerate import Accelerator
from safetensors import SafetensorError
from torch import nn
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from mirror_seg_core.datasets.masks import foreground
from mirror_seg_core.detection.masks import class_masks
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.evaluation.metrics import FrameCounts, count_class, summarise
from mirror_seg_core.files import cache_folder
from mirror_seg_core.models.base import Prediction, SegmentationModel
from mirror_seg_core.models.bundles import bundled_backbone
from mirror_seg_core.models.card import find_checkpoint
from mirror_seg_core.models.checkpoints import build_from_spec, save_checkpoint, start_from
from mirror_seg_core.progress import progress_bar
from mirror_seg_core.training.examples import Batch, Examples, training_views, validation_views
from mirror_seg_core.training.losses import at_size_of, loss_terms, within_labelled
from mirror_seg_core.training.optimisers import build_optimiser, learning_rate
from mirror_seg_core.training.recipe import Recipe
from mirror_seg_core.training.state import Progress, load_state, save_state
from mirror_seg_core.training.views import choose_views


def train(recipe: Recipe, data: Path, out: Path, resume: bool = False) -> None:
    """Train into `out`: `last.safetensors`, and `best.safetensors` if the recipe validates."""
    if not resume and any(out.glob("*.safetensors")):
        raise MirrorSegError(f"{out} holds a run; pass --resume, or choose a new --out.")
    # TensorBoard's thread meets a full disk too, and hands its error on to this one.
    report = threading.excepthook
    threading.excepthook = lambda crash: None if _is_full_disk(crash.exc_value) else report(crash)
    try:
        Trainer(recipe, data, out).run()
    except (OSError, SafetensorError) as error:
        if not _is_full_disk(error):
            raise
        raise MirrorSegError(
            f"The disk is full; free space for {out} and the cache in {cache_folder('training')}, "
            "then add --resume."
        ) from error


def _is_full_disk(error: BaseException | None) -> bool:
    """By its text, since safetensors' errors have no number."""
    return os.strerror(errno.ENOSPC) in str(error)


def _accelerator(recipe: Recipe) -> Accelerator:
    precision: str = recipe.precision
    has_gpu = torch.cuda.is_available()
    if precision == "auto":
        precision = ("bf16" if torch.cuda.is_bf16_supported() else "fp16") if has_gpu else "no"
    accelerator = Accelerator(mixed_precision=precision, cpu=not has_gpu)
    if recipe.batch % accelerator.num_processes or recipe.batch < 2 * accelerator.num_processes:
        raise MirrorSegError(
            f"A batch of {recipe.batch} does not split over {accelerator.num_processes} processes; "
            "set batch to a multiple that gives each at least 2."
        )
    return accelerator


def _first_model(recipe: Recipe, device: torch.device) -> SegmentationModel:
    torch.manual_seed(recipe.seed)
    if recipe.start_from:
        start = find_checkpoint(recipe.start_from)
        model = start_from(start, bundled_backbone(start), recipe.model)
    else:
        model = build_from_spec(recipe.model, recipe.pretrained)
    if recipe.batch_norm == "synchronised" and device.type == "cuda":
        nn.SyncBatchNorm.convert_sync_batchnorm(model)
    return model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


class Trainer:
    def __init__(self, recipe: Recipe, data: Path, out: Path) -> None:
        self.recipe, self.out = recipe, out
        self.accelerator = accelerator = _accelerator(recipe)
        views, held_out = training_views(recipe, data), validation_views(recipe, data)
        self.model = _first_model(recipe, accelerator.device)
        if recipe.cache_tokens:
            self.model.fix_backbone()
        optimiser = build_optimiser(self.model, recipe.optimiser)
        self.state_file = out / "state.safetensors"
        self.progress = Progress()
        if self.state_file.exists():
            self.progress = load_state(self.state_file, self.model, optimiser, recipe)

        source = choose_views(recipe, self.model)
        with accelerator.local_main_process_first():
            source.prepare(views + held_out, self.model, accelerator.device)
        self.examples = Examples(source, views, training=True)
        self.held_out = Examples(source, held_out, training=False)
        self.steps_per_epoch = math.ceil(len(views) / recipe.batch)
        self.steps = recipe.steps or recipe.epochs * self.steps_per_epoch
        self.network, self.optimiser = accelerator.prepare(self.model, optimiser)
        if accelerator.scaler and self.progress.scaler:
            accelerator.scaler.load_state_dict(self.progress.scaler)
        self.board = None
        if accelerator.is_main_process:
            self.board = SummaryWriter(str(out / "tensorboard"), purge_step=self.progress.step + 1)
            (out / "recipe.yaml").write_text(yaml.safe_dump(recipe.model_dump(mode="json")))

    def run(self) -> None:
        batch, start = self.recipe.batch, self.progress.step
        rank, ranks = self.accelerator.process_index, self.accelerator.num_processes
        shares = [range(k * batch + rank, (k + 1) * batch, ranks) for k in range(start, self.steps)]
        bar = progress_bar(
            None, "Training", total=self.steps, initial=start, disable=not self.board
        )
        for examples in self._batches(self.examples, shares):
            loss = self._step(examples)
            self.progress.step += 1
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update()
            if self.progress.step % self.recipe.save_every == 0 or self.progress.step == self.steps:
                self._validate_and_save()
        bar.close()
        if self.board:
            self.board.close()
        self.accelerator.end_training()

    def _batches(self, examples: Examples, indices: Sequence[Sequence[int]]) -> Iterator[Batch]:
        loader = DataLoader(
            examples,
            batch_sampler=indices,  # type: ignore[arg-type]
            num_workers=self.recipe.workers,
            pin_memory=self.accelerator.device.type == "cuda",
        )
        for batch in loader:
            yield {k: v.to(self.accelerator.device, non_blocking=True) for k, v in batch.items()}

    @staticmethod
    def _predict(network: nn.Module, batch: Batch) -> Prediction:
        def packed(x: torch.Tensor) -> torch.Tensor:
            return x.contiguous(memory_format=torch.channels_last).float()

        frozen = packed(batch["frozen"]) if "frozen" in batch else None
        return network(packed(batch["image"]), batch["depth"], frozen)

    def _step(self, batch: Batch) -> float:
        recipe, step = self.recipe, self.progress.step
        # Seeding each step makes dropout the same whether or not the run was resumed.
        entropy = np.random.SeedSequence([recipe.seed, step, self.accelerator.process_index])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self.model.train()
        if recipe.batch_norm == "frozen":
            for module in self.model.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        rate = learning_rate(recipe.optimiser, step, self.steps, self.steps_per_epoch)
        for group in self.optimiser.param_groups:
            group["lr"] = rate

        prediction = within_labelled(self._predict(self.network, batch), batch["labelled"])
        terms = loss_terms(prediction, batch["labels"], batch["true_depth"], recipe.loss)
        loss = torch.stack(list(terms.values())).sum()
        if not loss.isfinite():
            raise MirrorSegError(f"The loss diverged at step {step}; lower optimiser.rate.")
        self.optimiser.zero_grad()
        self.accelerator.backward(loss)
        if recipe.optimiser.clip_norm:
            self.accelerator.clip_grad_norm_(self.model.parameters(), recipe.optimiser.clip_norm)
        self.optimiser.step()
        if self.board and step % 10 == 0:
            for name, value in {**terms, "total": loss}.items():
                self.board.add_scalar(f"loss/{name}", value.item(), step + 1)
            self.board.add_scalar("rate", rate, step + 1)
        return loss.item()

    def _validate_and_save(self) -> None:
        """The state goes last: a kill in between then repeats this step's saves, and loses none."""
        if self.board:
            if self.held_out.views:
                score = self._validate(self.board)
                if score > self.progress.best:
                    self.progress.best = score
                    save_checkpoint(
                        self.out / "best.safetensors", self.model, self.recipe.saved_model
                    )
            save_checkpoint(self.out / "last.safetensors", self.model, self.recipe.saved_model)
            if self.accelerator.scaler:
                self.progress.scaler = self.accelerator.scaler.state_dict()
            save_state(self.state_file, self.model, self.optimiser, self.progress, self.recipe)
        self.accelerator.wait_for_everyone()

    @torch.no_grad()
    def _validate(self, board: SummaryWriter) -> float:
        """Pooled IoU of the robot's masks at the network's resolution, averaged over classes."""
        self.model.eval()
        spec, step = self.recipe.model, self.progress.step
        count = len(self.held_out.views)
        counts: dict[str, list[FrameCounts]] = {}
        pictures: list[torch.Tensor] = []
        chunks = [range(start, min(start + 4, count)) for start in range(0, count, 4)]
        for batch in self._batches(self.held_out, chunks):
            probabilities = self._predict(self.model, batch).logits.softmax(1).cpu()
            labels = at_size_of(batch["labels"], probabilities).cpu()
            frames = batch["image"], probabilities, labels.numpy(), batch["labelled"]
            for image, each, truth, labelled in zip(*frames, strict=True):
                masks = class_masks(spec, each.numpy(), truth.shape[::-1])
                for k, (name, mask) in enumerate(masks.items(), 1):
                    if labelled[k]:
                        counted = count_class(mask, each[k].numpy(), truth, k)
                        counts.setdefault(name, []).append(counted)
                if (shown := torch.from_numpy(foreground(truth))).any() and len(pictures) < 6:
                    maps = [at_size_of(image.cpu(), shown), shown.float(), 1 - each[0]]
                    pictures.append(torch.cat([m.expand(3, -1, -1) for m in maps], 1))
        scores = {name: summarise(frames) for name, frames in counts.items()}
        score = float(np.mean([each["pooled"]["iou"] or 0 for each in scores.values()]))
        board.add_scalar("validation/pooled_iou", score, step)
        if pictures:
            board.add_image("validation/image_truth_prediction", torch.cat(pictures, 2), step)
        (self.out / "validation.json").write_text(json.dumps({"step": step, **scores}, indent=1))
        tqdm.write(f"Step {step}: pooled IoU {score:.1f}")
        return score
