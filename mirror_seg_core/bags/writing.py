"""Write a ROS 2 bag (MCAP) from messages given as nested dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from zstandard import ZstdCompressor

TYPES = get_typestore(Stores.ROS2_HUMBLE)
Write = Callable[[str, str, int, dict[str, Any]], None]
"""Takes a topic, a message type, a time in nanoseconds and the message's fields."""


def build_message(message_type: str, fields: dict[str, Any]) -> Any:
    """Fields that are left out are zero or empty."""
    layout = TYPES.fielddefs[message_type][1]
    return TYPES.types[message_type](**{k: _value(kind, fields.get(k)) for k, kind in layout})


def _value(description: Any, given: Any) -> Any:
    node, detail = description
    if node == Nodetype.NAME:
        return build_message(detail, given or {})
    if node == Nodetype.BASE:
        return given or ("" if detail[0] == "string" else 0)
    element, length = detail
    if element[0] == Nodetype.NAME:
        return [_value(element, item) for item in given or ()]
    if given is None:
        given = [0] * (length if node == Nodetype.ARRAY else 0)
    return np.asarray(given, element[1][0])


@contextmanager
def open_bag(path: Path) -> Iterator[Write]:
    """The bag is closed properly even if the block fails, so what was written can be read."""
    writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    connections = {}

    def write(topic: str, message_type: str, time_ns: int, fields: dict[str, Any]) -> None:
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, message_type, typestore=TYPES)
        data = TYPES.serialize_cdr(build_message(message_type, fields), message_type)
        writer.write(connections[topic], time_ns, data)

    writer.open()
    # rosbags has no setting for the level, and its own takes half as long again.
    writer.storage.compressor = ZstdCompressor(level=1).compress  # type: ignore[union-attr]
    try:
        yield write
    finally:
        writer.close()
