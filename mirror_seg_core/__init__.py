"""Find mirrors in RGB-D frames and take their false depth out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mirror_seg_core.errors import MirrorSegError
    from mirror_seg_core.geometry.depth_rules import repair_depth
    from mirror_seg_core.geometry.intrinsics import Intrinsics
    from mirror_seg_core.mapping.tracker import Tracker
    from mirror_seg_core.pipeline import MirrorSegmenter, Result

__all__ = ["Intrinsics", "MirrorSegError", "MirrorSegmenter", "Result", "Tracker", "repair_depth"]

# Loaded on first use, so that `mirror-seg --help` does not wait for OpenCV.
_HOMES = {
    "Intrinsics": "geometry.intrinsics",
    "MirrorSegError": "errors",
    "MirrorSegmenter": "pipeline",
    "Result": "pipeline",
    "Tracker": "mapping.tracker",
    "repair_depth": "geometry.depth_rules",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
