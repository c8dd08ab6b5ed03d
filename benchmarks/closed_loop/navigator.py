"""Drive to a goal with Nav2's planner and controller, much as its default behaviour tree does.

It replans each second, and clears the costmap of a server that fails before it tries again. The
tree's other recoveries, which spin, wait and back up, are left out.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus
from nav2_msgs.action import ComputePathToPose, FollowPath
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.task import Future

from closed_loop.costmaps import Costmaps

_REPLAN_S = 1.0


class _Action:
    """Only the newest goal's outcome counts, since each goal pre-empts the one before."""

    def __init__(self, node: Node, kind: Any, name: str) -> None:
        self._client = ActionClient(node, kind, name)
        self._sent: Future | None = None
        self._result: Future | None = None

    @property
    def is_idle(self) -> bool:
        return self._sent is None

    def send(self, goal: Any) -> None:
        self._sent, self._result = self._client.send_goal_async(goal), None

    def outcome(self) -> Any:
        """The status and result, once, when the goal has ended."""
        if self._sent and self._sent.done() and self._result is None:
            if not self._sent.result().accepted:
                self._sent = None
                return None
            self._result = self._sent.result().get_result_async()
        if not (self._result and self._result.done()):
            return None
        outcome, self._sent, self._result = self._result.result(), None, None
        return outcome

    def cancel(self) -> None:
        if self._sent:
            self._sent.add_done_callback(_cancel)
        self._sent = self._result = None


def _cancel(sent: Future) -> None:
    if sent.result().accepted:
        sent.result().cancel_goal_async()


class Navigator:
    def __init__(self, node: Node, costmaps: Costmaps) -> None:
        self._planner = _Action(node, ComputePathToPose, "compute_path_to_pose")
        self._controller = _Action(node, FollowPath, "follow_path")
        self._costmaps, self._planned_s = costmaps, -math.inf
        self._goal: ComputePathToPose.Goal | None = None
        self.has_arrived, self.failures = False, 0

    def go_to(self, point: np.ndarray) -> None:
        self._goal = ComputePathToPose.Goal()
        self._goal.goal.header.frame_id = "map"
        self._goal.goal.pose.position.x, self._goal.goal.pose.position.y = point.tolist()
        self._planned_s, self.has_arrived, self.failures = -math.inf, False, 0

    def stop(self) -> None:
        self._goal = None
        self._planner.cancel()
        self._controller.cancel()

    def tick(self, now_s: float) -> None:
        if self._goal is None:
            return
        if (driven := self._controller.outcome()) and self._succeeded(driven, "local_costmap"):
            self.has_arrived = True
            self.stop()
            return
        if (planned := self._planner.outcome()) and self._succeeded(planned, "global_costmap"):
            self._controller.send(FollowPath.Goal(path=planned.result.path))
        if self._planner.is_idle and now_s >= self._planned_s + _REPLAN_S:
            self._planned_s = now_s
            self._planner.send(self._goal)

    def _succeeded(self, outcome: Any, costmap: str) -> bool:
        if outcome.status != GoalStatus.STATUS_SUCCEEDED:
            self.failures += 1
            self._costmaps.clear(costmap)
        return outcome.status == GoalStatus.STATUS_SUCCEEDED
