"""What a topic's name says about the images on it."""

from __future__ import annotations

import re

TRANSPORTS = ("", "zstd", "compressedDepth", "compressed")
"""Best first: the last may be lossy."""
_TRANSPORT = re.compile(r"/(zstd|compressedDepth|compressed|theora|ffmpeg|foxglove|h26[45])$")
_ROLES = {
    "depth": re.compile("depth|depthmap|distance|range"),
    "colour": re.compile("rgb|colou?r"),
    "other": re.compile(
        r"n?ir\d?|infra(red)?\d?|amplitude|intensity|conf(idence)?|disparity|thermal|"
        "mask|labels?|semantic|segmentation|normals?"
    ),
}
_NOT_A_ROLE = re.compile(r"_to_[a-z\d]+|depth_?(ai|cam(era)?|sensor)")
_OF_ANY_CAMERA = re.compile(
    r"depth|rgbd?|colou?r|mono|gr[ae]y|image|data|raw|rect(ified)?|(un)?distorted|"
    r"registered|aligned|to|stereo|preview|[sh]d|qhd|info|camera|[hs]w|infra\d?|sensor"
)


def transport(topic: str) -> str:
    match = _TRANSPORT.search(topic)
    return match[1] if match else ""


def folder(topic: str) -> str:
    """The namespace of an image, whatever its transport."""
    return _TRANSPORT.sub("", topic).rpartition("/")[0]


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z\d]+", name)


def _plain(topic: str) -> str:
    """In lower case, with camelCase split and without the transport."""
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", _TRANSPORT.sub("", topic)).lower()


def named_role(topic: str) -> str | None:
    """`depth`, `colour` or `other`, by the last word that says so."""
    if "mirror_seg" in topic.split("/"):
        return "other"
    words = _words(_NOT_A_ROLE.sub("", _plain(topic)))
    roles = [role for word in words for role, pattern in _ROLES.items() if pattern.fullmatch(word)]
    if roles[-2:] == ["depth", "colour"] and words[-2:-1] == ["depth"]:
        return "depth"  # As in depth_color, which is colourised depth.
    return roles[-1] if roles else None


def camera_namespace(topic: str) -> str:
    """What comes before the first part of the name that says depth or colour."""
    parts = topic.split("/")
    first = next((k for k, part in enumerate(parts) if named_role(part)), len(parts) - 1)
    return "/".join(parts[:first]) + "/"


def camera_words(topic: str) -> frozenset[str]:
    """The words that tell one camera from another, such as `front`."""
    name = re.sub(r"/sensor_\d+/\w+/(image|info)/", "/", _plain(topic))
    return frozenset(word for word in _words(name) if not _OF_ANY_CAMERA.fullmatch(word))
