"""What a replay found, as figures and as a page."""

from __future__ import annotations

import heapq
from array import array
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mirror_seg_core.bags.playback import ReplayedFrame
from mirror_seg_core.bags.sinks import Sink
from mirror_seg_core.bags.truth import FolderTruth, TopicTruth
from mirror_seg_core.evaluation.metrics import FrameCounts, count_frame, summarise
from mirror_seg_core.geometry.depth import in_standard_units, resize_nearest, to_metres
from mirror_seg_core.messages.stream import Processed
from mirror_seg_core.reports import pictures
from mirror_seg_core.reports.pages import render_page

_SHOWN, _TIMELINE_BINS = 6, 300


def _strip(frame: Processed) -> np.ndarray:
    """Depth is coloured by metres, whatever its unit."""
    sent, result = frame.view.sent, frame.result
    unit = sent.raw_depth[1] if sent.raw_depth else None
    depth, filtered, repaired = (
        in_standard_units(np.asarray(each), unit)
        for each in (frame.depth, result.filtered_depth, result.repaired_depth)
    )
    result = replace(result, filtered_depth=filtered, repaired_depth=repaired)
    return pictures.result_strip(frame.rgb, depth, result)


class Tally(Sink):
    """Keeps four numbers for each frame, and the few frames with most mirror."""

    def __init__(self, truth: FolderTruth | TopicTruth | None) -> None:
        self._truth = truth
        self._rows = array("d")
        self._most: list[tuple[float, int, np.ndarray]] = []
        self._scored: list[FrameCounts] = []

    def __len__(self) -> int:
        return len(self._rows) // 4

    def add_frame(self, replayed: ReplayedFrame) -> None:
        frame = replayed.processed
        mask, index = frame.result.mask, len(self)
        share = np.count_nonzero(mask) / mask.size
        removed = np.count_nonzero(to_metres(frame.depth[mask])) / mask.size
        self._rows.extend((replayed.time_ns / 1e9, share, removed, replayed.latency_s))
        if share > (self._most[0][0] if len(self._most) == _SHOWN else 0):
            strip = _strip(frame)
            heapq.heappush(self._most, (share, index, strip))
            if len(self._most) > _SHOWN:
                heapq.heappop(self._most)
        truth = self._truth.find(replayed.index, replayed.stamp_ns) if self._truth else None
        if truth is not None:
            truth = resize_nearest(truth.view(np.uint8), (mask.shape[1], mask.shape[0])) > 0
            self._scored.append(count_frame(mask, frame.result.probability, truth))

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

    def page(self, summary: dict[str, Any]) -> str:
        rows = np.array(self._rows).reshape(-1, 4)
        peaks = np.array(
            [part.max(0) for part in np.array_split(rows, min(len(rows), _TIMELINE_BINS))]
        )
        timelines = {
            "Mirror, % of the image": 100 * peaks[:, 1],
            "Measured depth removed, % of the image": 100 * peaks[:, 2],
            "Latency, ms": 1000 * peaks[:, 3],
        }
        most = [
            {
                "index": index,
                "time": rows[index, 0] - rows[0, 0],
                "percent": 100 * share,
                "strip": strip,
            }
            for share, index, strip in sorted(self._most, reverse=True)
        ]
        return render_page(
            Path(__file__).with_name("report.html"), timelines=timelines, most=most, **summary
        )
