"""What the launch files share. Imported only by them, since it needs `launch` and `launch_ros`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, Shutdown
from launch_ros.actions import Node

from mirror_seg_ros.dds import config_folder

PACKAGE = "mirror_seg_ros"
CONFIG = config_folder()
DEFAULT_PARAMS_FILE = str(CONFIG / "mirror_seg.yaml")
_FORWARDED: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("model", "device", "classes", "world_frame", "map_file", "cameras"), str),
    **dict.fromkeys(("color_transport", "depth_transport", "frame_id", "rgbd_topic"), str),
    **dict.fromkeys(("threads", "rotation"), int),
    **dict.fromkeys(("detect_rate", "depth_unit", "pairing_tolerance"), float),
    "autostart": lambda text: bool(["false", "true"].index(text.lower())),
}
"""The parameters that are launch arguments too, with their types."""


def argument(name: str, default: str, description: str, **options: Any) -> DeclareLaunchArgument:
    return DeclareLaunchArgument(name, default_value=default, description=description, **options)


def node_arguments() -> list[DeclareLaunchArgument]:
    return [
        argument("namespace", "", "The node's namespace."),
        argument("params_file", DEFAULT_PARAMS_FILE, "The node's parameters."),
        *(argument(name, "", f"Overrides the parameter {name}.") for name in _FORWARDED),
    ]


def _typed(name: str, text: str) -> Any:
    try:
        return _FORWARDED[name](text)
    except ValueError:
        raise RuntimeError(f"{name}:={text} has the wrong type; see mirror_seg.yaml.") from None


def mirror_seg_node(
    given: dict[str, str], use_sim_time: bool, remappings: dict[str, str], **options: Any
) -> Node:
    """`given` holds the values of the launch arguments."""
    params_file = Path(given["params_file"]).expanduser()
    if not params_file.is_file():
        raise RuntimeError(f"params_file {params_file} does not exist; check the path.")
    overrides = {name: _typed(name, given[name]) for name in _FORWARDED if given[name]}
    simulated = {"use_sim_time": True} if use_sim_time else {}
    return Node(
        package=PACKAGE,
        executable="mirror_seg_node",
        name="mirror_seg",
        namespace=given["namespace"] or None,
        parameters=[str(params_file), {**overrides, **simulated}],
        remappings=list(remappings.items()),
        output="screen",
        **options,
    )


def node_with_player(given: dict[str, str], player: dict[str, Any]) -> list[Any]:
    """The node on simulated time, fed by the bag player; when either ends, both do."""
    raw = {"color_transport": "raw", "depth_transport": "raw", "cameras": "", "rgbd_topic": ""}
    if tolerance := given["pairing_tolerance"]:
        player = {**player, "pairing_tolerance": _typed("pairing_tolerance", tolerance)}
    return [
        mirror_seg_node(given | raw, True, {}, on_exit=Shutdown()),
        Node(
            package=PACKAGE,
            executable="mirror_seg_player",
            namespace=given["namespace"] or None,
            parameters=[player],
            output="screen",
            on_exit=Shutdown(),
        ),
    ]
