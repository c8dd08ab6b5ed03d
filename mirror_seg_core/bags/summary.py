"""What a replay found, as figures."""

from __future__ import annotations

from array import array
from typing import Any

import numpy as np

from mirror_seg_core.bags.playback import ReplayedFrame
from mirror_seg_core.bags.sinks import Sink
from mirror_seg_core.bags.truth import Truth
from mirror_seg_core.evaluation.metrics import FrameCounts, count_class, summarise
from mirror_seg_core.geometry.depth import resize_nearest, to_metres


class Tally(Sink):
    """Keeps four numbers for each frame."""

    def __init__(self, truth: Truth | None) -> None:
        self._truth = truth
        self._rows = array("d")
        self._scored: list[FrameCounts] = []

    def __len__(self) -> int:
        return len(self._rows) // 4

    def add_frame(self, replayed: ReplayedFrame) -> None:
        frame = replayed.processed
        mask = frame.result.mask
        share = np.count_nonzero(mask) / mask.size
        removed = np.count_nonzero(to_metres(frame.depth[mask])) / mask.size
        self._rows.extend((replayed.time_ns / 1e9, share, removed, replayed.latency_s))
        truth = self._truth.find(replayed.index, replayed.stamp_ns) if self._truth else None
        if truth is not None:
            truth = resize_nearest(truth.view(np.uint8), (mask.shape[1], mask.shape[0]))
            self._scored.append(count_class(mask, frame.result.probability, truth, 1))

    def figures(self) -> dict[str, Any]:
        times, shares, removed, latencies = np.array(self._rows).reshape(-1, 4).T
        percentiles = 1000 * np.percentile(latencies, [50, 90, 99])
        return {
            "frames": len(self),
            "duration_s": float(np.ptp(times)),
            "frames_with_mirror": int(np.count_nonzero(shares)),
            "mirror_percent": 100 * float(shares.mean()),
            "depth_removed_percent": 100 * float(removed.mean()),
            "latency_ms": dict(zip(("p50", "p90", "p99"), percentiles.tolist(), strict=True)),
            "scores": summarise(self._scored) if self._scored else None,
        }

    def series(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The frames' times in seconds, and their figures by title."""
        times, shares, removed, latencies = np.array(self._rows).reshape(-1, 4).T
        return times, {
            "Mirror, % of the image": 100 * shares,
            "Measured depth removed, % of the image": 100 * removed,
            "Latency, ms": 1000 * latencies,
        }
