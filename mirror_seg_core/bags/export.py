"""Write some of a replay's frames as a data set, with model-labelled masks to correct."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.bags.playback import ReplayedFrame
from mirror_seg_core.bags.sinks import Sink
from mirror_seg_core.bags.truth import frame_name
from mirror_seg_core.files import write_depth, write_image


class FrameExport(Sink):
    """In the plain layout and usual units, as a pinhole camera at the depth sensor sees them."""

    def __init__(self, folder: Path, every: int) -> None:
        self._folder, self._every = folder, every

    def add_frame(self, frame: ReplayedFrame) -> None:
        if frame.index % self._every:
            return
        folder, name = self._folder, frame_name(frame.index, frame.stamp_ns)
        view = frame.processed.view
        depth, rgb = np.asarray(view.frame.depth), view.frame.rgb
        if view.registration:
            rgb = view.registration.to_depth_view(view.registered.rgb, depth)
        rgb = cv2.resize(rgb, depth.shape[::-1], interpolation=cv2.INTER_AREA)
        write_image(folder / "image" / f"{name}.png", rgb)
        write_depth(folder / "depth", name, depth)
        write_image(folder / "mask" / f"{name}.png", frame.processed.pinhole_result.mask)
        if view.frame.intrinsics:
            view.frame.intrinsics.write(folder / "intrinsics" / f"{name}.txt")
