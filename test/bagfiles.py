"""Small bags in the containers that people record."""

import struct

import wire
from mcap.writer import Writer
from rosbags import rosbag1

from mirror_seg_core.bags.serialisation import typestore
from mirror_seg_core.bags.writing import build_message

PERIOD_NS, START_NS = 100_000_000, 10**10
CDR = typestore("cdr")


def row(topic, encoded, frame_id="camera", index=0):
    """(topic, type, time, fields)."""
    time_ns = START_NS + index * PERIOD_NS
    return topic, encoded[0], time_ns, {"header": wire.header(time_ns, frame_id), **encoded[1]}


def _serialised(kind, fields, encoding):
    if isinstance(fields, bytes):
        return fields
    if kind.endswith("RGBD"):
        parts = {name: build_message(*part) for name, part in fields.items()}
        return bytes(CDR.serialize_cdr(CDR.types[kind](**parts), kind))
    data = CDR.serialize_cdr(build_message(kind, fields), kind)
    if encoding == "ros1":
        data = CDR.cdr_to_ros1(data, kind)
    return bytes(data) + (struct.pack("<f", fields["unit"]) if "unit" in fields else b"")


def write_mcap(path, rows, encoding="cdr"):
    """Rows in the order of their times. Fields may be bytes, for a type that is not known."""
    with path.open("wb") as file:
        writer, channels = Writer(file), {}
        writer.start({"cdr": "ros2"}.get(encoding, encoding))
        for topic, kind, time_ns, fields in sorted(rows, key=lambda each: each[2]):
            if topic not in channels:
                name = kind if encoding == "cdr" else kind.replace("/msg/", "/")
                schema = writer.register_schema(name, f"ros{1 + (encoding == 'cdr')}msg", b"")
                channels[topic] = writer.register_channel(topic, encoding, schema)
            data = _serialised(kind, fields, encoding)
            writer.add_message(channels[topic], time_ns, data, time_ns)
        writer.finish()
    return path


def write_ros1(path, rows):
    """A field `unit` is appended as RealSense's SDK does."""
    with rosbag1.Writer(path) as writer:
        connections = {}
        for topic, kind, time_ns, fields in rows:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore("ros1"))
            writer.write(connections[topic], time_ns, _serialised(kind, fields, "ros1"))
    return path
