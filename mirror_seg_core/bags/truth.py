"""True masks for a recording, found by the depth image's stamp."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.reading import Recording
from mirror_seg_core.bags.serialisation import deserialise
from mirror_seg_core.datasets.masks import read_binary
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import files_by_stem
from mirror_seg_core.messages.decoding import decode_rgb
from mirror_seg_core.messages.images import stamp_ns


def frame_name(index: int, stamp: int) -> str:
    """The number keeps names apart when a bag loops."""
    return f"{index:06d}_{stamp}"


class FolderTruth:
    """Masks named as exported frames are, or by the stamp in nanoseconds, or by frame number."""

    def __init__(self, folder: Path) -> None:
        files = files_by_stem(folder / "mask") or files_by_stem(folder)
        self.files = {name.lstrip("0"): path for name, path in files.items()}
        if not files:
            raise MirrorSegError(f"No masks in {folder}; check --truth.")

    def find(self, index: int, stamp: int) -> np.ndarray | None:
        for name in (frame_name(index, stamp), str(stamp), str(index)):
            if path := self.files.get(name.lstrip("0")):
                return read_binary(path)
        return None


class TopicTruth:
    """Reads the mask topic alongside the frames, one message ahead."""

    def __init__(self, recording: Recording, topic: str, tolerance_ns: int) -> None:
        self._messages = map(deserialise, recording.messages({topic}))
        self._next, self._tolerance_ns = next(self._messages, None), tolerance_ns
        if self._next is None:
            raise MirrorSegError(f"--truth {topic} is neither a folder nor a topic of this bag.")

    def find(self, index: int, stamp: int) -> np.ndarray | None:
        while self._next is not None and stamp_ns(self._next) < stamp - self._tolerance_ns:
            self._next = next(self._messages, None)
        if self._next is None or stamp_ns(self._next) > stamp + self._tolerance_ns:
            return None
        mask = decode_rgb(self._next).max(2)
        self._next = next(self._messages, None)
        return mask > mask.max() // 2


def open_truth(source: str, camera: RecordedCamera) -> FolderTruth | TopicTruth:
    """`source` is a folder or a topic."""
    if Path(source).is_dir():
        return FolderTruth(Path(source))
    return TopicTruth(camera.recording, source, camera.pairer.tolerance_ns)
