"""Find mirrors and glass in RGB-D frames, remember them, and take their false depth out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mirror_seg_core.errors import MirrorSegError as MirrorSegError
    from mirror_seg_core.frame import Frame as Frame
    from mirror_seg_core.frame import Pose as Pose
    from mirror_seg_core.frame import Scan as Scan
    from mirror_seg_core.frame import make_frame as make_frame
    from mirror_seg_core.geometry.depth_rules import repair_depth as repair_depth
    from mirror_seg_core.geometry.intrinsics import Intrinsics as Intrinsics
    from mirror_seg_core.geometry.surfaces import Surface as Surface
    from mirror_seg_core.mapping.tracker import Tracker as Tracker
    from mirror_seg_core.pipeline import MirrorSegmenter as MirrorSegmenter
    from mirror_seg_core.result import Result as Result

# Loaded on first use, so that `mirror-seg --help` does not wait for OpenCV.
_HOMES = {
    "Frame": "frame",
    "Intrinsics": "geometry.intrinsics",
    "MirrorSegError": "errors",
    "MirrorSegmenter": "pipeline",
    "Pose": "frame",
    "Result": "result",
    "Scan": "frame",
    "Surface": "geometry.surfaces",
    "Tracker": "mapping.tracker",
    "make_frame": "frame",
    "repair_depth": "geometry.depth_rules",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
