"""The weights that ship with the package, by the names that users give them."""

from pathlib import Path

_FOLDER = Path(__file__).parent / "weights"
SHIPPED = {
    "default": _FOLDER / "realtime.safetensors",
    "accurate": _FOLDER / "accurate.safetensors",
}
MONOCULAR_HEAD = _FOLDER / "monocular.safetensors"
"""Estimates depth from colour, on unadapted DINOv2-small tokens. Only training needs it."""
