"""What a lifecycle manager expects, and rclpy does not provide."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node

_HEARTBEAT_S, _HEARTBEAT_TIMEOUT_S = 0.1, 4.0
"""As Nav2's own nodes set them."""


def refuse_invalid_transitions(node: Node) -> None:
    """rclpy raises in its service callback, which would end the process."""
    service = next(each for each in node.services if each.srv_type is ChangeState)
    change_state = service.callback

    def guarded(request: ChangeState.Request, response: ChangeState.Response) -> Any:
        try:
            return change_state(request, response)
        except RuntimeError:
            node.get_logger().warning(
                f"Refused transition {request.transition.id}, which the current state lacks."
            )
            return ChangeState.Response(success=False)

    service.callback = guarded


class ManagerBond:
    """The heartbeat by which Nav2's lifecycle manager knows that the node lives."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._bond: Any = None

    def form(self) -> None:
        if find_spec("bondpy") is None:
            self._node.get_logger().info(
                "bondpy is not installed; install it, or set the lifecycle manager's bond_timeout "
                "to 0."
            )
            return
        from bondpy.bondpy import Bond

        self._bond = Bond(self._node, "bond", self._node.get_name())
        self._bond.heartbeat_period = _HEARTBEAT_S
        self._bond.heartbeat_timeout = _HEARTBEAT_TIMEOUT_S
        self._bond.start()

    def end(self) -> None:
        bond, self._bond = self._bond, None
        if bond is not None:
            bond.shutdown()
            # bondpy destroys these two, but leaves them in the node's lists.
            self._node.destroy_subscription(bond.sub)
            self._node.destroy_publisher(bond.pub)
