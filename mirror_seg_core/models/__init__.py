"""The networks. All take (image, depth) and return a `Prediction`; see `base.py`."""

from mirror_seg_core.models.registry import build_model

__all__ = ["build_model"]
