"""Nav2's parameters for a run: the robot's own, with the shipped configuration merged over them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

RAW_POINTS = "/camera/points"
_RAW_TOPICS = {
    "/mirror_seg/scan_filtered": "/scan",
    "/mirror_seg/points_filtered": RAW_POINTS,
    "/mirror_seg/points": RAW_POINTS,
}
Tree = dict[str, Any]


def _merged(under: Tree, over: Tree) -> Tree:
    both = {key for key in under.keys() & over.keys() if isinstance(under[key], dict)}
    return under | over | {key: _merged(under[key], over[key]) for key in both}


def nav2_parameters(shipped: Path, with_node: bool, speed: float) -> Tree:
    """Without the node, the same layers read the raw sensors, and there is no mirror layer.

    Nav2's loops and bonds run on the wall clock, so they are scaled by the simulation's `speed`.
    """
    own = yaml.safe_load(Path(__file__).with_name("robot.yaml").read_text())
    text = shipped.read_text()
    if not with_node:
        for ours, raw in _RAW_TOPICS.items():
            text = text.replace(ours, raw)
    tree = _merged(own, yaml.safe_load(text))
    monitor = tree["collision_monitor"]["ros__parameters"]
    monitor["observation_sources"] = ["scan", *(monitor["observation_sources"] * with_node)]
    tree["controller_server"]["ros__parameters"]["controller_frequency"] *= speed
    tree["lifecycle_manager"]["ros__parameters"]["bond_timeout"] /= speed
    for name in ("local_costmap", "global_costmap"):
        costmap = tree[name][name]["ros__parameters"]
        costmap["update_frequency"] *= speed
        if not with_node:
            costmap["plugins"].remove("mirror_layer")
    return tree
