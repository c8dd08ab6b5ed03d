"""The bundled clip at any size, as input for speed benchmarks."""

import cv2

from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.clips import DEMO_CLIP, ClipFrame
from mirror_seg_core.geometry.depth import resize_nearest
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb


def clip_frames(width: int, height: int) -> list[ClipFrame]:
    return [
        ClipFrame(
            cv2.resize(decode_rgb(pair.colour), (width, height)),
            resize_nearest(decode_distances(pair.depth), (width, height)),
            Intrinsics.from_field_of_view(75, width, height),
        )
        for pair in RecordedCamera(DEMO_CLIP)
    ]
