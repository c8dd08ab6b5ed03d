"""What is made of a replay's frames and scans: the output bag, and a video."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2

from mirror_seg_core.bags.playback import ReplayedFrame, ReplayedScan
from mirror_seg_core.bags.writing import open_bag
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.messages.markers import marker_fields
from mirror_seg_core.messages.outputs import OUTPUTS, header_fields
from mirror_seg_core.messages.scans import SCAN_OUTPUTS, SCAN_TYPE, scan_fields
from mirror_seg_core.reports import pictures


class Sink:
    """Takes frames and scans in order, on one thread beside the pipeline's."""

    def add_frame(self, frame: ReplayedFrame) -> None:
        pass

    def add_scan(self, scan: ReplayedScan) -> None:
        pass

    def close(self) -> None:
        """Also called if the replay fails."""


def _world_markers(frame: ReplayedFrame) -> dict[str, Any]:
    header = header_fields(frame.processed.header) | {"frame_id": frame.world_frame}
    return marker_fields(header, frame.surfaces)


class OutputBag(Sink):
    """The node's topics, at the input's recording times."""

    def __init__(self, path: Path) -> None:
        self._stack = ExitStack()
        self._write = self._stack.enter_context(open_bag(path))

    def add_frame(self, frame: ReplayedFrame) -> None:
        for name, output in OUTPUTS.items():
            in_world = name == "surfaces" and frame.processed.pose is not None
            if fields := _world_markers(frame) if in_world else output.fields(frame.processed):
                self._write(f"/mirror_seg/{name}", output.message_type, frame.time_ns, fields)

    def add_scan(self, scan: ReplayedScan) -> None:
        for name, ranges in zip(SCAN_OUTPUTS, (scan.repaired, scan.filtered), strict=True):
            fields = scan_fields(scan.message, ranges)
            self._write(f"/mirror_seg/{name}", SCAN_TYPE, scan.time_ns, fields)

    def close(self) -> None:
        self._stack.close()


class OverlayVideo(Sink):
    """At the first frame's size."""

    def __init__(self, path: Path, rate_hz: float) -> None:
        self._path, self._rate_hz = path, rate_hz
        self._video: cv2.VideoWriter | None = None
        self._size = (0, 0)

    def add_frame(self, frame: ReplayedFrame) -> None:
        picture = pictures.overlay(frame.processed.rgb, frame.processed.result.mask)
        if self._video is None:
            self._size, codec = (
                (picture.shape[1], picture.shape[0]),
                cv2.VideoWriter.fourcc(*"mp4v"),
            )
            self._video = cv2.VideoWriter(str(self._path), codec, self._rate_hz, self._size)
            if not self._video.isOpened():
                raise MirrorSegError("This OpenCV cannot write MP4; leave out --video.")
        self._video.write(cv2.cvtColor(cv2.resize(picture, self._size), cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self._video:
            self._video.release()
