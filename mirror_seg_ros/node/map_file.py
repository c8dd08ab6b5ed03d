"""Keep the map in `map_file`, and the services that save, load and clear it."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.mapping.tracker import Tracker
from mirror_seg_ros.node.health import Health
from mirror_seg_ros.node.parameters import Parameters

SAVE_EVERY_S = 60.0
"""Robots are often switched off without a shutdown."""
_ONLY_ODOMETRY = (
    "The map is not saved while TF has only odometry, whose origin moves at each start. Start "
    "localisation, or set world_frame if the robot always starts in one place."
)


class MapFile:
    def __init__(
        self,
        node: Node,
        tracker: Tracker,
        settings: Parameters,
        health: Health,
        wait_for: Callable[[Future[Any]], Any],
    ) -> None:
        """`wait_for` gives a future's result without holding up the scans."""
        self.path = Path(settings.map_file).expanduser() if settings.map_file else None
        self._tracker, self._wait_for = tracker, wait_for
        self._frame_was_chosen = bool(settings.world_frame)
        self._logger, self._health = node.get_logger(), health
        self._is_open = False
        """Whether the map holds what the file held, so that saving loses nothing."""
        self._saved_s = time.monotonic()
        self._saved: set[bytes] | None = set()
        """The confirmed outlines at the last load or save; None if the file is known to differ."""
        self._writer = ThreadPoolExecutor(1, "save")
        services = {"save_map": self._save, "load_map": self._load, "clear_map": self._clear}
        for name, action in services.items():
            node.create_service(Trigger, f"~/{name}", partial(self._serve, action))

    def open(self) -> None:
        if self.path and self.path.exists():
            self._logger.info(self._load())
        elif self.path and not self.path.parent.is_dir():
            raise MirrorSegError(f"The folder of map_file {self.path} does not exist; create it.")
        elif self.path:
            self._logger.warning(f"{self.path} does not exist yet, so the map starts empty.")
        self._is_open, self._saved = True, self._learned()

    def close(self) -> None:
        self.save_changes()
        self._is_open = False

    def save_changes(self) -> None:
        self._wait_for(self._writer.submit(self._save_changes))

    def save_now_and_then(self) -> None:
        if time.monotonic() - self._saved_s > SAVE_EVERY_S:
            self._saved_s = time.monotonic()
            self._writer.submit(self._save_changes)

    def shut_down(self) -> None:
        self._writer.shutdown()

    def _learned(self) -> set[bytes]:
        confirmed = (each for each in self._tracker.surfaces if each.state == "confirmed")
        return {surface.outline.round(2).tobytes() for surface in confirmed}

    def _save_changes(self) -> None:
        if not (self._is_open and self.path and self._learned() != self._saved):
            return
        tracker = self._tracker
        if "odom" in (tracker.world_frame or "") and not (
            tracker.file_frame or self._frame_was_chosen
        ):
            self._logger.warning(_ONLY_ODOMETRY, once=True)
            return
        try:
            self._save()
        except (MirrorSegError, OSError) as error:
            self._health.error(f"The map was not saved: {error}")

    def _serve(
        self, action: Callable[[], str], request: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        try:
            if not self._is_open:
                raise MirrorSegError("The node is not configured yet; try again when it is.")
            response.message, response.success = self._wait_for(self._writer.submit(action)), True
        except Exception as error:  # One that escaped would end the process.
            response.message = str(error)
        return response

    def _required_path(self) -> Path:
        if self.path is None:
            raise MirrorSegError("There is no file; start the node with the parameter map_file.")
        return self.path

    def _save(self) -> str:
        learned = self._learned()
        self._tracker.save(self._required_path())
        self._saved = learned
        return f"Saved the confirmed surfaces to {self.path}."

    def _load(self) -> str:
        self._tracker.load(self._required_path())
        self._saved = self._learned()
        return f"Loaded the surfaces of {self.path}."

    def _clear(self) -> str:
        self._tracker.clear()
        if self._tracker.file_frame:
            self._saved = None
        return "Forgot the learned surfaces; drawn ones stay."
