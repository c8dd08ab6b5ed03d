"""Problems, for the log and for /diagnostics."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node

from mirror_seg_core.errors import cause_of

_SHOWN_S, _LOG_EVERY_S = 2.5, 30.0


class Health:
    """One diagnostic status: the node's, or that of one of several cameras. Thread-safe."""

    def __init__(self, node: Node, camera: str = "") -> None:
        self._logger, self._label = node.get_logger(), camera and f"{camera}: "
        self._name = f"{node.get_fully_qualified_name()}/{camera}".strip("/")
        self._problems: dict[str, tuple[float, bytes, str]] = {}
        self._logged: dict[str, float] = {}
        self._lock = threading.Lock()

    def warn(self, text: str, logged: bool = True) -> None:
        if self._note(DiagnosticStatus.WARN, text, logged):
            self._logger.warning(self._label + text)

    def error(self, text: str) -> None:
        if self._note(DiagnosticStatus.ERROR, text):
            self._logger.error(self._label + text)

    def _note(self, level: bytes, text: str, logged: bool = True) -> bool:
        """Record a problem, and say whether it is time to log its cause again."""
        now, cause = time.monotonic(), cause_of(text)
        with self._lock:
            self._problems[cause] = now, level, text
            self._logged = {k: at for k, at in self._logged.items() if now - at < _LOG_EVERY_S}
            return logged and self._logged.setdefault(cause, now) is now

    def forget(self) -> None:
        """The problems so far no longer hold."""
        with self._lock:
            self._problems.clear()

    def status(self, device: str, values: Mapping[str, object]) -> DiagnosticStatus:
        now = time.monotonic()
        with self._lock:
            self._problems = {k: p for k, p in self._problems.items() if now - p[0] < _SHOWN_S}
            problems = sorted(self._problems.values(), key=lambda p: p[1], reverse=True)
        return DiagnosticStatus(
            level=problems[0][1] if problems else DiagnosticStatus.OK,
            name=self._name,
            message=" ".join(text for _, _, text in problems) or "OK",
            hardware_id=device,
            values=[KeyValue(key=k, value=str(v)) for k, v in {"device": device, **values}.items()],
        )
