"""A bag's camera played through the live node, on simulated time."""

from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from mirror_seg_ros.launching import argument, node_arguments, node_with_player

TOPICS = ("color_topic", "depth_topic", "info_topic", "scan_topic")


def _actions(context: LaunchContext) -> list[Any]:
    given = context.launch_configurations
    player = {name: given[name] for name in ("bag", *TOPICS) if given[name]}
    return node_with_player(given, {**player, "loop": given["loop"] == "true"})


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A bag's folder, or one of its files."),
            *(argument(name, "", "The bag's topic, if that is ambiguous.") for name in TOPICS),
            argument("loop", "false", "Play it again and again.", choices=["true", "false"]),
            *node_arguments(),
            OpaqueFunction(function=_actions),
        ]
    )
