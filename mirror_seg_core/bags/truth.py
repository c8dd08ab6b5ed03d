"""True masks for a recording, found by the depth image's stamp."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from mirror_seg_core.bags.camera import Problems, RecordedCamera
from mirror_seg_core.bags.reading import Recording
from mirror_seg_core.bags.serialisation import deserialise
from mirror_seg_core.datasets.labels.choice import origin_warnings
from mirror_seg_core.datasets.labels.cvat import LABEL_MAP
from mirror_seg_core.datasets.labels.drawing import BACKGROUND
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.masks import IGNORE, read_binary
from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.errors import MirrorSegError, one_line
from mirror_seg_core.files import files_by_stem
from mirror_seg_core.geometry.surfaces import GLASS, MIRROR
from mirror_seg_core.messages.decoding import decode_rgb
from mirror_seg_core.messages.images import Message, stamp_ns

_LABELLING_TOOLS_FILES = ("image/*.json", "annotations/*.json", LABEL_MAP)


def frame_name(index: int, stamp: int) -> str:
    """The number keeps names apart when a bag loops."""
    return f"{index:06d}_{stamp}"


class Truth(ABC):
    def __init__(self, problems: Problems) -> None:
        self._problems = problems

    def find(self, index: int, stamp: int) -> np.ndarray | None:
        """1 on a mirror. Glass and undecided pixels are `IGNORE`. None without a readable mask."""
        try:
            return self._read(index, stamp)
        except Exception as error:  # This frame's score is lost, the replay is not.
            self._problems.add(f"Frame not scored: {one_line(error)}")
            return None

    @abstractmethod
    def _read(self, index: int, stamp: int) -> np.ndarray | None: ...


class FolderTruth(Truth):
    """Masks named as exported frames are, or by the stamp in nanoseconds, or by frame number."""

    def __init__(self, folder: Path, problems: Problems) -> None:
        super().__init__(problems)
        labels: Mapping[str, Record | Path]
        if any(any(folder.glob(pattern)) for pattern in _LABELLING_TOOLS_FILES):
            records = find_records(folder, (BACKGROUND, MIRROR, GLASS))
            # An exported frame whose mask was removed is not meant to be scored.
            records = [each for each in records if not (each.drawn and each.origin)]
            labels = {record.name: record for record in records}
            for text in origin_warnings(records):
                problems.add(text)
        else:
            labels = files_by_stem(folder / "mask") or files_by_stem(folder)
        self._labels = {name.lstrip("0"): each for name, each in labels.items()}
        if not labels:
            raise MirrorSegError(f"No masks in {folder}; check --truth.")

    def _read(self, index: int, stamp: int) -> np.ndarray | None:
        for name in (frame_name(index, stamp), str(stamp), str(index)):
            found = self._labels.get(name.lstrip("0"))
            if isinstance(found, Path):
                return read_binary(found)
            if found:
                labels = found.read_labels()
                return np.where(labels > 1, np.uint8(IGNORE), labels)
        return None


class TopicTruth(Truth):
    """Reads the mask topic alongside the frames, one message ahead."""

    def __init__(
        self, recording: Recording, topic: str, tolerance_ns: int, problems: Problems
    ) -> None:
        super().__init__(problems)
        self._messages = self._readable(recording, topic)
        self._next, self._tolerance_ns = next(self._messages, None), tolerance_ns
        if self._next is None:
            raise MirrorSegError(
                f"--truth {topic} is neither a folder nor a readable topic of this bag."
            )

    def _readable(self, recording: Recording, topic: str) -> Iterator[Message]:
        for stored in recording.messages({topic}):
            try:
                yield deserialise(stored)
            except MirrorSegError as error:
                self._problems.add(str(error))

    def _read(self, index: int, stamp: int) -> np.ndarray | None:
        while self._next is not None and stamp_ns(self._next) < stamp - self._tolerance_ns:
            self._next = next(self._messages, None)
        if self._next is None or stamp_ns(self._next) > stamp + self._tolerance_ns:
            return None
        message, self._next = self._next, next(self._messages, None)
        mask = decode_rgb(message).max(2)
        return mask > mask.max() // 2


def open_truth(source: str, camera: RecordedCamera) -> Truth:
    """`source` is a folder or a topic."""
    if Path(source).is_dir():
        return FolderTruth(Path(source), camera.problems)
    return TopicTruth(camera.recording, source, camera.pairer.tolerance_ns, camera.problems)
