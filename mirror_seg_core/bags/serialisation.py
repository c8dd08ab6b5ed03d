"""Turn a bag's bytes into messages, whether ROS 1 or ROS 2 serialised them."""

from __future__ import annotations

import struct
from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from mirror_seg_core.bags.salvage import Stored
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.messages.decoding import ZSTD_MAGIC, decompress_zstd
from mirror_seg_core.messages.images import Message
from mirror_seg_core.messages.receiver import RGBD_TYPE
from mirror_seg_core.messages.scans import SCAN_TYPE
from mirror_seg_core.messages.transforms import TF_TYPE

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TF_TYPES = (TF_TYPE, "tf/msg/tfMessage")
_VIEWER_TYPES = ("geometry_msgs/msg/Transform", "std_msgs/msg/Float32")
_READABLE = {*IMAGE_TYPES, INFO_TYPE, RGBD_TYPE, SCAN_TYPE, *TF_TYPES, *_VIEWER_TYPES}
_STORES = {"cdr": Stores.ROS2_HUMBLE, "ros1": Stores.ROS1_NOETIC}
_DEFINITIONS = {
    **dict.fromkeys(TF_TYPES, ("geometry_msgs/TransformStamped[] transforms",)),
    RGBD_TYPE: (
        "std_msgs/Header header",
        "sensor_msgs/CameraInfo rgb_camera_info",
        "sensor_msgs/CameraInfo depth_camera_info",
        "sensor_msgs/Image rgb",
        "sensor_msgs/Image depth",
    ),
}
_MAX_MESSAGE_BYTES = 2**28


def is_readable(message_type: str, encoding: str) -> bool:
    return message_type in _READABLE and encoding in _STORES


@cache
def typestore(encoding: str) -> Any:
    store = get_typestore(_STORES[encoding])
    for name, fields in _DEFINITIONS.items():
        if name not in store.types:
            store.register(get_types_from_msg("\n".join(fields), name))
    return store


def _from_ros1(data: bytes, message_type: str) -> Message:
    read = typestore("ros1").deserialize_ros1
    try:
        return read(data, message_type)
    except (SerdeError, AssertionError):  # Early rosbags 0.11 asserts the length.
        if message_type != IMAGE_TYPES[0]:
            raise
    # RealSense's SDK appends the depth unit to every Image.
    image = read(memoryview(data)[:-4], message_type)
    (image.depth_units,) = struct.unpack("<f", data[-4:])
    return image


def deserialise(stored: Stored) -> Message:
    try:
        data = stored.data
        if stored.encoding == "ros1":
            return _from_ros1(data, stored.message_type)
        if data[:4] == ZSTD_MAGIC:
            data = decompress_zstd(data, _MAX_MESSAGE_BYTES)
        return typestore(stored.encoding).deserialize_cdr(data, stored.message_type)
    except Exception as error:  # Corrupt bytes can fail in any way.
        raise MirrorSegError(f"A message on {stored.topic} is corrupt; it is skipped.") from error
