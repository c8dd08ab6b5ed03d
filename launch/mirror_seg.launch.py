"""The node on a live camera."""

import shlex
from typing import Any

import yaml
from launch import LaunchContext, LaunchDescription
from launch.actions import ExecuteProcess, OpaqueFunction

from mirror_seg_ros.dds import profile_environment
from mirror_seg_ros.launching import (
    CONFIG,
    DEFAULT_PARAMS_FILE,
    argument,
    mirror_seg_node,
    node_arguments,
)

CAMERAS = yaml.safe_load((CONFIG / "cameras.yaml").read_bytes())
BOOLEANS = ["true", "false", "True", "False"]
INPUTS = {
    "color_topic": "color/image",
    "depth_topic": "depth/image",
    "info_topic": "depth/camera_info",
}


def _actions(context: LaunchContext) -> list[Any]:
    given = dict(context.launch_configurations)
    preset = CAMERAS[given["camera"]]
    remappings = {topic: given[name] or preset[name] for name, topic in INPUTS.items()}
    remappings["scan"] = given["scan_topic"]
    if given["color_info_topic"]:
        remappings["color/camera_info"] = given["color_info_topic"]
    if given["params_file"] == DEFAULT_PARAMS_FILE and not given["pairing_tolerance"]:
        given["pairing_tolerance"] = str(preset.get("pairing_tolerance", ""))
    if given["namespace"] and given["namespaced_tf"].lower() == "true":
        remappings |= {"/tf": "tf", "/tf_static": "tf_static"}
    actions = [mirror_seg_node(given, given["use_sim_time"].lower() == "true", remappings)]
    if given["driver"]:
        command = ["ros2", "launch", *shlex.split(given["driver"])]
        actions.append(
            ExecuteProcess(cmd=command, additional_env=profile_environment(), output="screen")
        )
    return actions


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            argument("camera", "generic", "Whose topic names to use.", choices=list(CAMERAS)),
            *(
                argument(name, "", f"Overrides the preset for {topic}.")
                for name, topic in INPUTS.items()
            ),
            argument("color_info_topic", "", "The colour image's CameraInfo, if not beside it."),
            argument("scan_topic", "scan", "The lidar's LaserScan."),
            argument(
                "namespaced_tf",
                "false",
                "TF is under the namespace, as in Nav2's bring-up.",
                choices=BOOLEANS,
            ),
            argument("driver", "", "Also start this: 'PACKAGE LAUNCH_FILE NAME:=VALUE ...'."),
            argument("use_sim_time", "false", "Follow /clock.", choices=BOOLEANS),
            *node_arguments(),
            OpaqueFunction(function=_actions),
        ]
    )
