"""Read bag files from front to back without their index, which a cut-off recording lacks."""

from __future__ import annotations

import bz2
import io
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
from mcap import records
from mcap.stream_reader import StreamReader

_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
_LARGEST_RECORD = 2**30


class Stored(NamedTuple):
    topic: str
    message_type: str
    time_ns: int
    data: bytes
    encoding: str = "cdr"
    """How the message is serialised: `cdr`, `ros1`, or whatever else an MCAP file says."""


def type_name(name: str) -> str:
    """As ROS 2 spells it."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


def scan(path: Path) -> Iterator[Stored]:
    """Every message up to the damage, where it raises whatever the format's parser does."""
    if path.suffix == ".db3":
        yield from _sqlite(path)
        return
    with path.open("rb") as file:
        if path.suffix == ".mcap":
            yield from _mcap(file)
        elif file.readline(16) == b"#ROSBAG V2.0\n":
            yield from _ros1(file, {})


def _mcap(file: BinaryIO) -> Iterator[Stored]:
    schemas, channels = {}, {}
    for record in StreamReader(file, record_size_limit=_LARGEST_RECORD).records:
        if isinstance(record, records.Schema):
            schemas[record.id] = type_name(record.name)
        elif isinstance(record, records.Channel):
            channels[record.id] = record
        elif isinstance(record, records.Message):
            channel = channels[record.channel_id]
            kind = schemas.get(channel.schema_id, "")
            yield Stored(
                channel.topic, kind, record.log_time, record.data, channel.message_encoding
            )


def _sqlite(path: Path) -> Iterator[Stored]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        # Lets SQLite open a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for topic, *rest in database.execute("SELECT topic_id, timestamp, data FROM messages"):
            yield Stored(*topics[topic], *rest)


def _block(file: BinaryIO) -> tuple[bytes, bool]:
    """A length-prefixed run of bytes, and whether it is whole."""
    prefix = file.read(4)
    size = int.from_bytes(prefix, "little")
    data = file.read(min(size, _LARGEST_RECORD))
    return data, len(prefix) == 4 and len(data) == size


def _fields(block: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(block), {}
    while field := _block(file)[0]:
        name, _, value = field.partition(b"=")
        fields[name] = value
    return fields


def _ros1(file: BinaryIO, connections: dict[bytes, tuple[str, str]]) -> Iterator[Stored]:
    """A chunk that was still open has length 0, and its records simply follow it."""
    while header := _fields(_block(file)[0]):
        data, whole = _block(file)
        if header[b"op"] == _ROS1_CHUNK:
            if header[b"compression"] == b"bz2":
                data = bz2.BZ2Decompressor().decompress(data)
            elif header[b"compression"] == b"lz4":
                data = lz4.frame.LZ4FrameDecompressor().decompress(data)
            yield from _ros1(io.BytesIO(data), connections)
        elif whole and header[b"op"] == _ROS1_CONNECTION:
            kind = type_name(_fields(data)[b"type"].decode())
            connections[header[b"conn"]] = header[b"topic"].decode(), kind
        elif whole and header[b"op"] == _ROS1_MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            time_ns = seconds * 10**9 + nanoseconds
            yield Stored(*connections[header[b"conn"]], time_ns, data, "ros1")
