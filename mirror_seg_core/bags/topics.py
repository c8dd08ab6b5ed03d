"""Work out which of a bag's topics hold a camera's images and calibration, TF and a lidar."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mirror_seg_core.bags import topic_names, viewer
from mirror_seg_core.bags.reading import Topic
from mirror_seg_core.bags.serialisation import IMAGE_TYPES, INFO_TYPE, TF_TYPES
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import same_shape
from mirror_seg_core.messages.compressed import WHAT_TO_SEND
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb, source_encoding
from mirror_seg_core.messages.images import DEPTH_ENCODINGS, FormatError
from mirror_seg_core.messages.receiver import RGBD_TYPE, is_rectified
from mirror_seg_core.messages.scans import SCAN_TYPE
from mirror_seg_core.messages.transforms import frame_name

_OPTIONS = {"colour": "--color-topic", "depth": "--depth-topic"}
_VIDEO_TYPE = re.compile("ffmpeg|theora|video|h26[45]", re.IGNORECASE)
_PICTURE_TYPE = re.compile("image|rgbd", re.IGNORECASE)


@dataclass(frozen=True)
class Topics:
    """None stands for a topic that is still to be found, or for CameraInfo that is absent.

    A composite RGBD topic stands for all four.
    """

    colour: str | None = None
    depth: str | None = None
    info: str | None = None
    colour_info: str | None = None


class _Images:
    """An image topic, judged by its first few messages."""

    def __init__(self, name: str, topic: Topic, role: str | None = None) -> None:
        self.name, self.messages, self.count = name, topic.messages(), topic.count
        self.frame = frame_name(self.messages[0].header.frame_id)
        self.camera = topic_names.camera_words(name)
        self.refusal: FormatError | None = None
        try:
            self.encoding = source_encoding(self.messages[0]).strip()
        except MirrorSegError:
            self.encoding = ""
        self.role = role or self._role()

    def _role(self) -> str:
        named = topic_names.named_role(self.name)
        if named in ("depth", "other"):
            return named
        if self.encoding in DEPTH_ENCODINGS:
            # Without a name that says depth, mono16 is a grey or infrared picture.
            is_picture = self.encoding == "mono16" and "stereo" not in self.name
            return named or ("colour" if is_picture else "depth")
        packed_depth = "compressedDepth" in getattr(self.messages[0], "format", "")
        return "other" if packed_depth else "colour"

    @cached_property
    def shape(self) -> tuple[int, ...] | None:
        """None if no message can be decoded in this role."""
        for message in self.messages:
            try:
                return (decode_distances if self.role == "depth" else decode_rgb)(message).shape[:2]
            except FormatError as error:
                self.refusal = error
            except MirrorSegError:
                continue
        return None

    def is_registered_to(self, other: _Images) -> bool:
        shapes = self.shape and other.shape and same_shape(self.shape, other.shape)
        return bool(shapes) and self.frame == other.frame

    def form(self) -> tuple[Any, ...]:
        """Lower is better, among the forms of one stream."""
        transport = topic_names.transport(self.name)
        known = topic_names.TRANSPORTS
        pixels = self.shape[0] * self.shape[1] if self.shape else 0
        return -pixels, known.index(transport) if transport in known else len(known), self.name


def _preferred(candidates: Sequence[Any], score: Callable[[Any], Any]) -> list[Any]:
    """Those with the highest score."""
    scores = [score(each) for each in candidates]
    return [each for each, own in zip(candidates, scores, strict=True) if own == max(scores)]


def _of_one_camera(role: str, candidates: list[_Images]) -> list[_Images]:
    """A name that only adds words to another's, in the same frame, is a by-product of it."""
    plainest = min(candidates, key=lambda each: len(each.camera))
    for each in candidates:
        beside = each.name.startswith(topic_names.camera_namespace(plainest.name))
        by_product = beside and each.camera > plainest.camera and each.frame == plainest.frame
        if each.camera != plainest.camera and not by_product:
            raise MirrorSegError(
                f"Several topics could be {role}: {sorted(c.name for c in candidates)}; "
                f"choose with {_OPTIONS[role]}."
            )
    forms = [each for each in candidates if each.camera == plainest.camera]
    # One that was throttled, or recorded only for a moment, would lose most frames.
    return [each for each in forms if 2 * each.count >= max(other.count for other in forms)]


def _choose_images(colours: list[_Images], depths: list[_Images]) -> tuple[_Images, _Images]:
    colours, depths = (_preferred(each, lambda i: bool(i.shape)) for each in (colours, depths))
    depths = _preferred(
        depths, lambda d: topic_names.named_role(d.name) == "depth" or "stereo" in d.name
    )
    depths = _preferred(depths, lambda d: any(map(d.is_registered_to, colours)))
    if len({colour.camera for colour in colours}) == 1:
        depths = _preferred(depths, lambda d: len(d.camera & colours[0].camera))
    depths = _of_one_camera("depth", depths)
    # Where all share one frame name, only the topic's name tells registered depth.
    depths = _preferred(depths, lambda d: bool(re.search("aligned|registered|_to_", d.name)))
    depths = _preferred(depths, lambda d: is_rectified(d.name))
    depth = min(depths, key=_Images.form)

    colours = _preferred(colours, lambda c: len(c.camera & depth.camera))
    colours = _preferred(colours, lambda c: not re.match("mono|8UC1", c.encoding))
    colours = _preferred(colours, lambda c: (c.is_registered_to(depth), c.frame == depth.frame))
    colours = _preferred(colours, lambda c: topic_names.named_role(c.name) == "colour")
    colours = _of_one_camera("colour", colours)
    colours = _preferred(
        colours, lambda c: topic_names.folder(c.name) == topic_names.folder(depth.name)
    )
    colours = _preferred(colours, lambda c: is_rectified(c.name) == is_rectified(depth.name))
    colour = min(colours, key=_Images.form)
    for chosen in (colour, depth):
        if not chosen.shape and chosen.refusal:
            raise MirrorSegError(f"{chosen.name}: {chosen.refusal}")
    return colour, depth


def _info_of(images: _Images, topics: Mapping[str, Topic]) -> str | None:
    """The CameraInfo beside the images or, failing that, one in their frame."""
    frames = {
        name: frame_name(messages[0].header.frame_id)
        for name, topic in topics.items()
        if topic.message_type == INFO_TYPE and "mirror_seg" not in name.split("/")
        if (messages := topic.messages())
    }
    own = viewer.stream_folder(images.name)
    folders = {f"{own}/info"} if own else {topic_names.folder(images.name), images.name}
    names = [name for name in frames if topic_names.folder(name) in folders]
    names = names or [name for name, frame in frames.items() if frame == images.frame and not own]
    names = _preferred(names, lambda n: -len(topic_names.camera_words(n) ^ images.camera))
    names = _preferred(
        names, lambda n: (frames[n] == images.frame, topic_names.named_role(n) == images.role)
    )
    return min(names, default=None)


def _absent(role: str, topics: Mapping[str, Topic]) -> MirrorSegError:
    """Says what the bag holds instead."""
    for name, topic in sorted(topics.items()):
        kind, named = topic.message_type, topic_names.named_role(name)
        meant = named == role or (named is None and (role == "colour" or "rgbd" in kind.lower()))
        video = _VIDEO_TYPE.search(kind)
        if meant and not topic.samples and (video or _PICTURE_TYPE.search(kind)):
            what = "video such as H.264" if video else f"serialised as {topic.encoding}"
            return MirrorSegError(
                f"{name} holds {kind} ({what}), which is not supported; {WHAT_TO_SEND}."
            )
        if meant and kind in IMAGE_TYPES and not topic.messages():
            return MirrorSegError(f"The first messages on {name} are corrupt; copy the bag again.")
    clouds = [name for name, topic in topics.items() if topic.message_type.endswith("PointCloud2")]
    instead = f" (point clouds such as {min(clouds)} are not supported)" if clouds else ""
    return MirrorSegError(
        f"The bag has no {role} image topic{instead if role == 'depth' else ''}; record one, "
        f"or name it with {_OPTIONS[role]}."
    )


def _named(topics: Mapping[str, Topic], wanted: str | None, *types: str) -> str | None:
    """The bag's own spelling of a topic that the user has named."""
    if not wanted:
        return None
    usable = sorted(n for n, t in topics.items() if t.message_type in types and t.messages())
    match = next((name for name in topics if name.strip("/") == wanted.strip("/")), None)
    if match in usable:
        return match
    finding = (
        f"{match} holds {topics[match].message_type}, which is not supported here"
        if match
        else f"The bag has no messages on {wanted}"
    )
    raise MirrorSegError(f"{finding}; choose from {usable}.")


def _composite(topics: Mapping[str, Topic], named: Sequence[str | None]) -> Topics | None:
    found = sorted(n for n, t in topics.items() if t.message_type == RGBD_TYPE and t.samples)
    found = [name for name in found if name in named] or found
    if len(found) > 1:
        raise MirrorSegError(f"Several topics could be depth: {found}; choose with --depth-topic.")
    return Topics(*found * 4) if found else None


def choose_topics(topics: Mapping[str, Topic], given: Topics) -> Topics:
    named = {
        "colour": _named(topics, given.colour, *IMAGE_TYPES, RGBD_TYPE),
        "depth": _named(topics, given.depth, *IMAGE_TYPES, RGBD_TYPE),
    }
    images = [n for n, t in topics.items() if t.message_type in IMAGE_TYPES and t.messages()]
    found = [_Images(name, topics[name]) for name in images]
    candidates = {
        role: [_Images(name, topics[name], role)]
        if name and name in images
        else [each for each in found if each.role == role and each.name not in named.values()]
        for role, name in named.items()
    }
    asked = any(name and name not in images for name in named.values())
    usable = all(any(each.shape for each in group) for group in candidates.values())
    if (asked or not usable) and (composite := _composite(topics, list(named.values()))):
        return composite
    for role in ("depth", "colour"):
        if not candidates[role]:
            raise _absent(role, topics)
    colour, depth = _choose_images(candidates["colour"], candidates["depth"])
    return Topics(
        colour.name,
        depth.name,
        _named(topics, given.info, INFO_TYPE) or _info_of(depth, topics),
        _named(topics, given.colour_info, INFO_TYPE) or _info_of(colour, topics),
    )


def _in_namespace(names: list[str], camera_topic: str) -> list[str]:
    """In a bag of several robots, those of the camera's robot, and the global ones."""
    namespaces = {name: name.rpartition("/")[0] for name in names}
    if len(set(namespaces.values()) - {""}) <= 1:
        return names
    own = [name for name in names if camera_topic.startswith(namespaces[name] + "/")]
    return own or names


def tf_topics(topics: Mapping[str, Topic], camera_topic: str) -> list[str]:
    names = [name for name, t in topics.items() if t.message_type in TF_TYPES and t.samples]
    usual = [name for name in names if name.rpartition("/")[2] in ("tf", "tf_static")]
    return _in_namespace(usual or names, camera_topic)


def scan_topics(topics: Mapping[str, Topic], camera_topic: str, given: str | None) -> list[str]:
    """The one lidar topic to use; or none, or several that are equally likely."""
    if name := _named(topics, given, SCAN_TYPE):
        return [name]
    names = sorted(
        name
        for name, topic in topics.items()
        if topic.message_type == SCAN_TYPE and topic.samples and "mirror_seg" not in name.split("/")
    )
    names = _preferred(names, lambda name: name.rpartition("/")[2] == "scan")
    return _preferred(_in_namespace(names, camera_topic), lambda name: -name.count("/"))
