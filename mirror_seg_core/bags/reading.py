"""Stream the messages of a recording: MCAP, sqlite3 or ROS 1, whole or cut off."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import zstandard
from rosbags import rosbag1, rosbag2

from mirror_seg_core.bags.salvage import Stored, scan, type_name
from mirror_seg_core.bags.serialisation import deserialise, is_readable
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import cache_folder, scratch_folder
from mirror_seg_core.messages.images import Message

_BAG_FILE = re.compile(r"[^.].*\.((mcap|db3)(\.zstd)?|bag(\.active)?)")
_SAMPLES, _STATIC_TF_SAMPLES = 5, 200


@dataclass
class Topic:
    """What a recording holds on one topic."""

    message_type: str
    encoding: str
    count: int = 0
    samples: list[Stored] = field(default_factory=list)
    """The first few messages, if they are of a type that can be read."""

    def messages(self) -> list[Message]:
        """Those of the samples that are not corrupt."""
        found = []
        for stored in self.samples:
            with suppress(MirrorSegError):
                found.append(deserialise(stored))
        return found

    def keep(self, stored: Stored) -> bool:
        """Returns whether it wants more."""
        wanted = _STATIC_TF_SAMPLES if stored.topic.endswith("tf_static") else _SAMPLES
        if len(self.samples) < wanted and is_readable(self.message_type, self.encoding):
            self.samples.append(stored)
            return len(self.samples) < wanted
        return False


def _recording_order(path: Path) -> list[str]:
    """So that part 10 comes after part 9."""
    return [word.zfill(20) if word.isdigit() else word for word in re.split(r"(\d+)", path.name)]


class Recording:
    """A folder of a bag's parts, or one of them. Its metadata.yaml is not needed."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise MirrorSegError(f"{path} does not exist; check the path.")
        path = path.parent if path.name == "metadata.yaml" else path
        found = {
            f for f in (path.iterdir() if path.is_dir() else [path]) if _BAG_FILE.fullmatch(f.name)
        }
        # `ros2 bag play` leaves an unpacked copy beside a compressed part.
        found -= {file.with_suffix("") for file in found if file.suffix == ".zstd"}
        if not found:
            raise MirrorSegError(
                f"{path} is no bag; give a bag's folder, or a .mcap, .db3 or .bag file."
            )
        self.files = sorted(found, key=_recording_order)
        self.damaged: set[str] = set()
        """The names of files that could not be read to their end."""

    def messages(self, topics: Collection[str]) -> Iterator[Stored]:
        for file in self.files:
            with self._opened(file) as (path, reader):
                if reader is None:
                    yield from (stored for stored in scan(path) if stored.topic in topics)
                else:
                    yield from _indexed(
                        reader, [c for c in reader.connections if c.topic in topics]
                    )

    def survey(self) -> dict[str, Topic]:
        """Every topic that has a message."""
        topics: dict[str, Topic] = {}
        for file in self.files:
            with self._opened(file) as (path, reader):
                for stored in scan(path) if reader is None else ():
                    topic = topics.setdefault(
                        stored.topic, Topic(stored.message_type, stored.encoding)
                    )
                    topic.count += 1
                    topic.keep(stored)
                for connection in (c for c in reader.connections if c.msgcount) if reader else ():
                    kind = type_name(connection.msgtype), _encoding(connection)
                    topic = topics.setdefault(connection.topic, Topic(*kind))
                    topic.count += connection.msgcount
                    if is_readable(*kind):
                        with closing(_indexed(reader, [connection])) as stream:  # type: ignore[type-var]
                            all(map(topic.keep, stream))
        return topics

    @contextmanager
    def _opened(self, file: Path) -> Iterator[tuple[Path, Any]]:
        """The unpacked file, and a reader if its index is sound. Damage ends the block quietly."""
        with ExitStack() as stack:
            path = file
            if file.suffix == ".zstd":
                path = stack.enter_context(scratch_folder(cache_folder("bags"))) / file.stem
                with file.open("rb") as source, path.open("wb") as unpacked:
                    try:
                        zstandard.ZstdDecompressor().copy_stream(source, unpacked)
                    except zstandard.ZstdError:
                        self.damaged.add(file.name)
            library = rosbag2 if path.suffix in (".mcap", ".db3") else rosbag1
            # The parsers raise many kinds of error on damaged files, some of them built-in ones.
            try:
                reader = stack.enter_context(library.Reader(path))
            except Exception:
                reader = None
                # rosbags also refuses sound MCAP that ROS 2 did not write. `scan` will tell.
                if path.suffix != ".mcap":
                    self.damaged.add(file.name)
            if path.with_name(f"{path.name}-wal").exists():
                # A killed recorder's last messages are in SQLite's log, which only `scan` reads.
                reader = None
            try:
                yield path, reader
            except Exception:
                self.damaged.add(file.name)


def _encoding(connection: Any) -> str:
    return str(getattr(connection.ext, "serialization_format", "ros1"))


def _indexed(reader: Any, connections: list[Any]) -> Iterator[Stored]:
    for each, time_ns, data in reader.messages(connections) if connections else ():
        yield Stored(each.topic, type_name(each.msgtype), time_ns, data, _encoding(each))
