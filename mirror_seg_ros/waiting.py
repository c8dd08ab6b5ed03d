"""Take a subscription's messages without the executor."""

from collections.abc import Iterator
from typing import Any


def waiting_messages(subscription: Any) -> Iterator[Any]:
    """Those that have arrived, oldest first. rclpy's own `wait_for_message` reads them this way."""
    with subscription.handle:
        while taken := subscription.handle.take_message(subscription.msg_type, False):
            yield taken[0]
