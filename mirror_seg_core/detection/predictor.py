"""From a frame of any size to class probabilities at the network's resolution."""

from __future__ import annotations

import threading
from pathlib import Path

import numpy as np

from mirror_seg_core.detection.engines.selection import load_engine
from mirror_seg_core.detection.preprocessing import network_inputs
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.models.bundles import bundled_backbone
from mirror_seg_core.models.card import find_checkpoint, read_card


class Predictor:
    def __init__(
        self,
        model: str | Path = "default",
        device: str = "auto",
        backbone: str | Path | None = None,
        threads: int = 0,
        lanes: int = 1,
    ) -> None:
        """With several `lanes`, that many frames can run at once, each on a share of the cores."""
        self.checkpoint = find_checkpoint(model)
        self.card = read_card(self.checkpoint)
        self.backbone = str(backbone) if backbone else bundled_backbone(self.checkpoint)
        self.engine = load_engine(self.checkpoint, device, self.backbone, threads, lanes)
        self._free_lane = threading.Semaphore(self.engine.lanes)

    def inputs(self, rgb: np.ndarray, depth: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Colour and scaled depth at the network's size."""
        rgb, metres = network_inputs(self.card, rgb, depth)
        return rgb, self.card.depth_scaling(metres)

    def run(self, rgb: np.ndarray, scaled_depth: np.ndarray) -> np.ndarray:
        """Probabilities (classes, h, w) for what `inputs` gave."""
        with self._free_lane:
            probabilities = self.engine(rgb, scaled_depth)
        if not np.isfinite(probabilities.sum()):
            raise MirrorSegError(
                f"{self.engine.description} gave values that are not finite; try device torch-cpu."
            )
        return probabilities

    def warm_up(self, width: int = 640, height: int = 480) -> None:
        """Convert and compile for such frames now, so that the first one does not wait."""
        self.run(*self.inputs(np.zeros((height, width, 3), np.uint8), None))
