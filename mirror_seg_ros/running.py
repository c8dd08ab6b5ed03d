"""Start and stop rclpy so that Ctrl-C is clean, also when `ros2 launch` repeats it."""

from __future__ import annotations

import os
import re
import signal
import sys
import threading
from collections.abc import Callable

_GRACE_S = 0.5


class Interrupt:
    """Until `defer` is called a signal raises at once; afterwards it only sets `requested`."""

    def __init__(self) -> None:
        self.requested = self._deferred = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._handle)

    def defer(self) -> None:
        self._deferred = True

    def _handle(self, *_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        self.requested = True
        if not self._deferred:
            raise KeyboardInterrupt


def _run(body: Callable[[Interrupt], None], interrupt: Interrupt) -> str | None:
    """Returns the one line of a mistake that the user can fix."""
    import rclpy
    from rclpy.exceptions import ParameterException
    from rclpy.logging import LoggingSeverity, get_logger_effective_level, set_logger_level
    from rclpy.signals import SignalHandlerOptions

    from mirror_seg_core.errors import MirrorSegError

    # rcl would log a line that says less than ours.
    set_logger_level("rcl", LoggingSeverity.FATAL)
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        cause = " ".join(re.sub(r", at \S+:\d+", "", str(error)).split())
        return (
            f"{cause}. Check --ros-args; a parameter file is YAML laid out like "
            "config/mirror_seg.yaml."
        )
    if get_logger_effective_level("rcl") == LoggingSeverity.FATAL:
        set_logger_level("rcl", LoggingSeverity.UNSET)
    try:
        body(interrupt)
    except (MirrorSegError, OSError, ParameterException) as error:
        return str(error)
    finally:
        rclpy.try_shutdown()
    return None


def run_with_ros(body: Callable[[Interrupt], None]) -> None:
    interrupt, mistake = Interrupt(), None
    try:
        mistake = _run(body, interrupt)
    except BaseException:
        # A library may wrap the interrupt in an error of its own.
        if not interrupt.requested:
            raise
    if mistake and not interrupt.requested:
        sys.exit(f"error: {mistake}")
    for thread in threading.enumerate():
        if not (thread.daemon or thread is threading.current_thread()):
            thread.join(_GRACE_S)
            if thread.is_alive():
                # A download or a compilation cannot be cancelled, and Python would wait for it.
                os._exit(0)
