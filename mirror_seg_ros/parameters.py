"""The node's parameters, described and validated in one place."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from mirror_seg_core.detection.engines.selection import DEVICES
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.messages.pairing import DEFAULT_TOLERANCE_S
from mirror_seg_core.models.card import Strict, describe

LIVE = {"threshold"}
"""Those that can change while the node runs."""


class Parameters(Strict):
    model: str = Field("default", description="'default', or the path of a checkpoint.")
    backbone: str = Field("", description="A folder with the backbone; empty finds it by name.")
    device: str = Field("auto", description=f"{DEVICES}.")
    threads: int = Field(0, ge=0, description="CPU threads; 0 lets the engine choose.")
    classes: str = Field("", description="Classes to invalidate, with commas; empty takes all.")
    threshold: float = Field(-1.0, description="From 0 to 1; -1 takes the checkpoint's own.")
    smoothing: bool = Field(True, description="Smooth masks and remember planes between frames.")
    color_transport: Literal["raw", "compressed"] = Field("raw", description="raw or compressed.")
    depth_transport: Literal["raw", "compressed", "compressedDepth"] = Field(
        "raw", description="raw, compressed or compressedDepth."
    )
    pairing_tolerance: float = Field(
        DEFAULT_TOLERANCE_S,
        ge=0,
        le=1,
        description="Seconds by which colour and depth stamps may differ.",
    )
    assume_registered: bool = Field(
        False, description="Accept depth whose frame_id differs from the colour image's."
    )
    autostart: bool = Field(True, description="Configure and activate without a lifecycle manager.")

    @field_validator("threshold")
    @classmethod
    def _in_range(cls, value: float) -> float:
        if value != -1 and not 0 <= value <= 1:
            raise ValueError("it must be from 0 to 1, or -1 for the checkpoint's own")
        return value

    @property
    def class_names(self) -> list[str]:
        return [name.strip() for name in self.classes.split(",") if name.strip()]


def validated(values: dict[str, Any]) -> Parameters:
    try:
        return Parameters.model_validate(values)
    except ValidationError as error:
        raise MirrorSegError(f"Fix the parameter {describe(error)}.") from error


def declare(node: Node) -> Parameters:
    """Typing is left to the validation here, so that `threshold: 1` is as good as `1.0`."""
    values = {}
    for name, field in Parameters.model_fields.items():
        descriptor = ParameterDescriptor(
            description=field.description, read_only=name not in LIVE, dynamic_typing=True
        )
        values[name] = node.declare_parameter(name, field.default, descriptor).value
    return validated(values)
