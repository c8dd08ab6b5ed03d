"""Spare a benchmark's reruns the network, while the code after it is being tuned."""

import hashlib
from pathlib import Path

import numpy as np

from mirror_seg_core import MirrorSegmenter
from mirror_seg_core.files import atomic


def cache_network(segment: MirrorSegmenter, folder: Path) -> None:
    """Keep the network's outputs on disk, under a hash of its weights and inputs."""
    predictor, run = segment.predictor, segment.predictor.run
    folder /= hashlib.sha1(Path(predictor.checkpoint).read_bytes()).hexdigest()[:12]

    def cached(rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
        path = folder / f"{hashlib.sha1(rgb.tobytes() + depth.tobytes()).hexdigest()}.npy"
        if not path.exists():
            with atomic(path) as scratch:
                np.save(scratch, run(rgb, depth).astype(np.float16))
        return np.load(path).astype(np.float32)

    predictor.run = cached
