"""A TF buffer that needs no ROS, so that the node and `replay` find the same transforms."""

from __future__ import annotations

import math
import threading
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
from transforms3d.quaternions import mat2quat, quat2mat

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.messages.images import Message, stamp_ns

TF_TYPE = "tf2_msgs/msg/TFMessage"
HISTORY_S = 10.0
MAX_SAMPLES, MAX_FRAMES = 2000, 2000
MAX_EXTRAPOLATION_S = 0.5
"""How far past its newest sample a link's motion is continued."""
_MAX_PERIOD_S = 2.5
"""Samples farther apart than this have an outage between them."""
_REWIND_S = 1.0
"""A stamp this far behind the newest starts a new timeline, as when a bag loops."""
_VELOCITY_SPAN_S = 0.1
"""Velocity is taken over at least this, since a shorter span amplifies jitter in the stamps."""
_SAME_TIME_S = 0.02

Sample = tuple[float, ...]
"""x, y, z, then a unit quaternion as w, x, y, z."""


def frame_name(frame_id: str) -> str:
    """ROS 1 allowed a leading slash."""
    return frame_id.lstrip("/")


def transform_fields(parent: str, child: str, matrix: np.ndarray, time_ns: int) -> dict[str, Any]:
    """A TransformStamped. `matrix` takes points from the child's frame to the parent's."""
    stamp = {"sec": time_ns // 10**9, "nanosec": time_ns % 10**9}
    return {
        "header": {"stamp": stamp, "frame_id": parent},
        "child_frame_id": child,
        "transform": {
            "translation": dict(zip("xyz", map(float, matrix[:3, 3]), strict=True)),
            "rotation": dict(zip("wxyz", map(float, mat2quat(matrix[:3, :3])), strict=True)),
        },
    }


def _sample(transform: Message) -> Sample | None:
    shift, turn = transform.translation, transform.rotation
    norm = math.hypot(turn.w, turn.x, turn.y, turn.z)
    if not (abs(norm - 1) < 0.1 and math.hypot(shift.x, shift.y, shift.z) < 1e9):
        return None
    return shift.x, shift.y, shift.z, turn.w / norm, turn.x / norm, turn.y / norm, turn.z / norm


def _blend(first: Sample, second: Sample, share: float) -> Sample:
    """Linear in position and spherical in rotation. A share above 1 extrapolates."""
    cosine = sum(a * b for a, b in zip(first[3:], second[3:], strict=True))
    angle = max(math.acos(min(abs(cosine), 1)), 1e-9)
    own, other = math.sin((1 - share) * angle) / math.sin(angle), math.sin(share * angle)
    other *= math.copysign(1 / math.sin(angle), cosine)
    return (
        *(a + share * (b - a) for a, b in zip(first[:3], second[:3], strict=True)),
        *(own * a + other * b for a, b in zip(first[3:], second[3:], strict=True)),
    )


def _matrix(sample: Sample) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = quat2mat(sample[3:]), sample[:3]
    return matrix


class _Link:
    """The recent transforms from one frame to its parent."""

    def __init__(self, parent: str, child: str, static: bool) -> None:
        self.parent, self.child, self.static = parent, child, static
        self.stamps: list[float] = []
        self.samples: list[Sample] = []

    def add(self, stamp_s: float, sample: Sample) -> None:
        stamps, samples = self.stamps, self.samples
        if self.static or (stamps and stamp_s < stamps[-1] - _REWIND_S):
            del stamps[:], samples[:]
        index = bisect_left(stamps, stamp_s)
        place = slice(index, index + (stamps[index : index + 1] == [stamp_s]))
        stamps[place], samples[place] = [stamp_s], [sample]
        old = max(bisect_left(stamps, stamps[-1] - HISTORY_S), len(stamps) - MAX_SAMPLES)
        del stamps[:old], samples[:old]

    @property
    def period_s(self) -> float:
        """The mean of the last few steps; 0 with one sample."""
        recent = self.stamps[-5:]
        return (recent[-1] - recent[0]) / max(len(recent) - 1, 1)

    def at(self, stamp_s: float | None) -> Sample:
        stamps, samples = self.stamps, self.samples
        # As in tf2, a stamp of zero asks for the newest, unless simulated time really is there.
        if self.static or stamp_s is None or (stamp_s == 0 and stamps[0] > _REWIND_S):
            return samples[-1]
        after = bisect_left(stamps, stamp_s)
        if after == len(stamps):
            return self._continued(stamp_s)
        before = max(after - 1, 0)
        if 0 < stamps[after] - stamps[before] <= _MAX_PERIOD_S:
            return self._between(before, after, stamp_s)
        nearest = min(before, after, key=lambda index: abs(stamps[index] - stamp_s))
        if abs(stamps[nearest] - stamp_s) > _SAME_TIME_S:
            raise self._missing(stamp_s, stamps[nearest])
        return samples[nearest]

    def _between(self, first: int, second: int, stamp_s: float) -> Sample:
        share = (stamp_s - self.stamps[first]) / (self.stamps[second] - self.stamps[first])
        return _blend(self.samples[first], self.samples[second], share)

    def _continued(self, stamp_s: float) -> Sample:
        newest_s = self.stamps[-1]
        if stamp_s - newest_s > max(MAX_EXTRAPOLATION_S, min(1.5 * self.period_s, _MAX_PERIOD_S)):
            raise self._missing(stamp_s, newest_s)
        earlier = max(bisect_left(self.stamps, newest_s - _VELOCITY_SPAN_S) - 1, 0)
        if not _VELOCITY_SPAN_S / 10 < newest_s - self.stamps[earlier] <= _MAX_PERIOD_S:
            return self.samples[-1]
        return self._between(earlier, -1, min(stamp_s, newest_s + MAX_EXTRAPOLATION_S))

    def _missing(self, stamp_s: float, nearest_s: float) -> MirrorSegError:
        return MirrorSegError(
            f"TF from {self.parent} to {self.child} is {nearest_s - stamp_s:+.1f} s from the "
            "sensor's stamp; check that its publisher runs, and on the same clock."
        )


class TransformBuffer:
    """The TF tree over the last `HISTORY_S`. Thread-safe, and it never waits."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._lock = threading.RLock()

    def add(self, message: Message, static: bool = False) -> str | None:
        """Take in a TFMessage. Returns why one of its transforms was left out, if any was."""
        problem = None
        with self._lock:
            for each in message.transforms:
                parent, child = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
                if fault := self._add(parent, child, each, static):
                    problem = f"TF from {parent!r} to {child!r} is ignored, since it {fault}."
        return problem

    def _add(self, parent: str, child: str, stamped: Message, static: bool) -> str | None:
        if (sample := _sample(stamped.transform)) is None:
            return "is not finite or its quaternion is not of length 1; fix its publisher"
        link = self._links.get(child)
        if link is None or (link.parent, link.static) != (parent, static):
            if not (parent and child) or child in self.ancestry(parent):
                return "lacks a name or would close a loop; fix its publisher"
            link = _Link(parent, child, static)
        link.add(stamp_ns(stamped) / 1e9, sample)
        # Kept in the order of their last update, so that passing frames such as tags go first.
        self._links.pop(child, None)
        self._links[child] = link
        if len(self._links) > MAX_FRAMES:
            moving = (name for name, each in self._links.items() if not each.static)
            del self._links[next(moving, child)]
        return None

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent and so on up to the root."""
        names = [frame_name(frame)]
        with self._lock:
            while names[-1] in self._links:
                names.append(self._links[names[-1]].parent)
        return names

    def children(self, frame: str) -> list[str]:
        with self._lock:
            return [child for child, link in self._links.items() if link.parent == frame]

    def knows(self, frame: str) -> bool:
        with self._lock:
            return any(frame in (link.parent, link.child) for link in self._links.values())

    def connects(self, first: str, second: str) -> bool:
        return self.ancestry(first)[-1] == self.ancestry(second)[-1]

    def lookup(self, target: str, source: str, stamp_s: float | None = None) -> np.ndarray:
        """The 4x4 that takes points from `source` to `target`; without a stamp, the newest."""
        with self._lock:
            down, up = (_chained(links, stamp_s) for links in self._path(target, source))
        return np.linalg.solve(down, up)

    def is_overdue(self, target: str, source: str, stamp_s: float) -> bool:
        """Whether, at its usual rate, a link should have sent a newer sample by this stamp."""
        with self._lock:
            return self.connects(target, source) and any(
                not link.static and stamp_s - link.stamps[-1] > max(0.9 * link.period_s, 0.05)
                for links in self._path(target, source)
                for link in links
            )

    def _path(self, target: str, source: str) -> list[list[_Link]]:
        """The links from each frame up to the nearest ancestor of both."""
        chains = self.ancestry(target), self.ancestry(source)
        if not (shared := set(chains[0]) & set(chains[1])):
            raise MirrorSegError(
                f"TF does not connect {source!r} to {target!r}; publish the missing transform."
            )
        return [[self._links[name] for name in chain if name not in shared] for chain in chains]


def _chained(links: Sequence[_Link], stamp_s: float | None) -> np.ndarray:
    matrix = np.eye(4)
    for link in links:
        matrix = _matrix(link.at(stamp_s)) @ matrix
    return matrix
