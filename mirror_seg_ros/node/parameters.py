"""The node's parameters, described and validated in one place."""

from __future__ import annotations

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, ValidationError, field_validator
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from mirror_seg_core.detection.engines.selection import DEVICES
from mirror_seg_core.detection.pacing import DEFAULT_DETECT_RATE_HZ
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.messages.pairing import DEFAULT_TOLERANCE_S, MAX_TOLERANCE_S
from mirror_seg_core.models.card import Strict, describe

LIVE = {"threshold"}
"""Those that can change while the node runs."""


def _joined(value: Any) -> Any:
    return ",".join(map(str, value or ())) if isinstance(value, list | None) else value


Names = Annotated[str, BeforeValidator(_joined)]
"""A list, or one string with commas, since ROS cannot pass an empty list."""


def split(names: str) -> list[str]:
    return [name for part in names.split(",") if (name := part.strip(" []'\""))]


class CameraParameters(Strict):
    """With `cameras`, NAME.key sets one camera's, and the plain key is the default for all."""

    color_topic: str = Field("", description="Empty takes color/image.")
    depth_topic: str = Field("", description="Empty takes depth/image.")
    info_topic: str = Field("", description="Depth's CameraInfo; empty takes depth/camera_info.")
    color_info_topic: str = Field("", description="Empty takes the one beside the colour topic.")
    rgbd_topic: str = Field("", description="RealSense's composite, in place of the four above.")
    color_transport: Literal["raw", "compressed", "zstd"] = Field(
        "raw", description="raw, compressed or zstd."
    )
    depth_transport: Literal["raw", "compressed", "compressedDepth", "zstd"] = Field(
        "raw", description="raw, compressed, compressedDepth or zstd."
    )
    pairing_tolerance: float = Field(
        DEFAULT_TOLERANCE_S,
        ge=0,
        le=MAX_TOLERANCE_S,
        description="Seconds by which colour and depth stamps may differ.",
    )
    assume_registered: bool = Field(
        False, description="Take depth as registered to colour, whatever its frame_id says."
    )
    frame_id: str = Field("", description="Replaces the depth image's frame_id; empty keeps it.")
    depth_unit: float = Field(
        0.0, ge=0, allow_inf_nan=False, description="Metres for one unit; 0 takes the usual one."
    )
    rotation: int = Field(0, description="Degrees clockwise that make the picture upright.")
    detect_rate: float = Field(
        DEFAULT_DETECT_RATE_HZ,
        ge=0,
        description="The most runs of the network a second; with 0 every frame waits for one.",
    )

    @field_validator("rotation")
    @classmethod
    def _quarter_turns(cls, value: int) -> int:
        if value not in (0, 90, 180, 270):
            raise ValueError("it must be 0, 90, 180 or 270")
        return value


class Parameters(CameraParameters):
    model: str = Field("default", description="A shipped model's name, or a checkpoint's path.")
    backbone: str = Field("", description="A folder with the backbone; empty finds it by name.")
    device: str = Field("auto", description=f"{DEVICES}.")
    threads: int = Field(0, ge=0, description="CPU threads; 0 lets the engine choose.")
    classes: Names = Field("", description="Classes to act on; empty takes the model's default.")
    threshold: float = Field(-1.0, description="From 0 to 1; -1 takes the checkpoint's own.")
    smoothing: bool = Field(True, description="Smooth masks and planes between frames.")
    cameras: Names = Field("", description="The names of several cameras; empty means one.")
    world_frame: str = Field("", description="Empty takes map where TF has it, else odom.")
    map_file: str = Field("", description="A surfaces file, to load at the start and to save to.")
    autostart: bool = Field(True, description="Configure and activate without a lifecycle manager.")

    @field_validator("threshold")
    @classmethod
    def _in_range(cls, value: float) -> float:
        if value != -1 and not 0 <= value <= 1:
            raise ValueError("it must be from 0 to 1, or -1 for the checkpoint's own")
        return value

    @field_validator("cameras")
    @classmethod
    def _usable_in_topics(cls, value: str) -> str:
        names = split(value)
        if len(set(names)) < len(names) or not all(n.isascii() and n.isidentifier() for n in names):
            raise ValueError("the names must differ, and be made of letters, digits and _")
        return value


Record = TypeVar("Record", bound=CameraParameters)


def validated(kind: type[Record], values: dict[str, Any], prefix: str = "") -> Record:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise MirrorSegError(f"Fix the parameter {prefix}{describe(error)}.") from error


def _declare(node: Node, kind: type[Record], defaults: Parameters, prefix: str = "") -> Record:
    """Typing is left to the validation here, so that `threshold: 1` is as good as `1.0`."""
    values = {}
    for name, field in kind.model_fields.items():
        descriptor = ParameterDescriptor(
            description=field.description, read_only=name not in LIVE, dynamic_typing=True
        )
        default = field.default if name.endswith("_topic") else getattr(defaults, name)
        values[name] = node.declare_parameter(prefix + name, default, descriptor).value
    return validated(kind, values, prefix)


def declare(node: Node) -> tuple[Parameters, dict[str, CameraParameters]]:
    """The node's own, and each camera's by its name. The only camera's name is empty."""
    settings = _declare(node, Parameters, Parameters.model_validate({}))
    cameras = {
        name: _declare(node, CameraParameters, settings, f"{name}.")
        for name in split(settings.cameras)
    }
    return settings, cameras or {"": settings}
