"""Read a rendered drive back as one camera with a simulated sensor would have recorded it."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mirror_seg_core.bags.clips import ClipFrame
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.sensor import measure
from mirror_seg_core.geometry.intrinsics import Intrinsics

RATE_HZ = 10


def recorded_frames(folder: Path, still_frames: int = 0) -> Iterator[ClipFrame]:
    """Depth is uint16 millimetres. The sensor's settings stay the same, and its noise does not.

    The last view is then measured `still_frames` more times, as by a robot that stands still.
    """
    seed = zlib.crc32(folder.name.encode())
    noise = np.random.default_rng([seed, 1])
    records = find_records(folder, ("background", "mirror"))
    for record in records + records[-1:] * still_frames:
        sample = record.read()
        metres = measure(sample, np.random.default_rng(seed), noise=noise)
        meta = json.loads((folder / "meta" / f"{record.name}.json").read_text())
        yield ClipFrame(
            sample.rgb,
            np.rint(metres * 1000).astype(np.uint16),
            Intrinsics.read(folder / "intrinsics" / f"{record.name}.txt"),
            np.array(meta["pose"]),
        )
