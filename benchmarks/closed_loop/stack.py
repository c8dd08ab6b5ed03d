"""The processes of Nav2 and of our node, which one lifecycle manager brings up and watches."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import yaml
from ament_index_python import get_package_prefix, get_package_share_path

from closed_loop.parameters import Tree

_SERVERS = {
    "controller_server": "nav2_controller",
    "planner_server": "nav2_planner",
    "collision_monitor": "nav2_collision_monitor",
}
_NODE = "mirror_seg"
_CLOSING_S = 1.0


def nav2_version() -> str:
    manifest = (get_package_share_path("nav2_costmap_2d") / "package.xml").read_text()
    return manifest.split("<version>")[1].split("<")[0]


def _program(package: str, name: str) -> str:
    return str(Path(get_package_prefix(package), "lib", package, name))


class Stack:
    def __init__(self, parameters: Tree, model: str | None, folder: Path) -> None:
        """Without a `model` our node is left out. The logs go into `folder`."""
        self.has_node, self._folder = model is not None, folder
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        file = folder / "parameters.yaml"
        file.write_text(yaml.safe_dump(parameters))
        self.map_file = folder / "surfaces.yaml"
        self.map_file.unlink(missing_ok=True)
        if model:
            settings = f"model:={model}", f"map_file:={self.map_file}", "autostart:=false"
            words = (word for setting in settings for word in ("-p", setting))
            self._start(_NODE, [sys.executable, "-m", "mirror_seg_ros.node"], *words)
        for name, package in _SERVERS.items():
            remapping = ["-r", "cmd_vel:=cmd_vel_nav"] if name == "controller_server" else []
            self._start(name, [_program(package, name)], "--params-file", str(file), *remapping)
        managed = f"node_names:=[{','.join(self._processes)}]"
        manager = [_program("nav2_lifecycle_manager", "lifecycle_manager")]
        self._start("lifecycle_manager", manager, "--params-file", str(file), "-p", managed)

    def _start(self, name: str, command: list[str], *arguments: str) -> None:
        with (self._folder / f"{name}.log").open("a") as log:
            words = [*command, "--ros-args", "-p", "use_sim_time:=true", *arguments]
            self._processes[name] = subprocess.Popen(words, stdout=log, stderr=log)

    def check(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise SystemExit(f"{name} has ended; see {self._folder / name}.log.")

    def kill_node(self) -> None:
        process, self.has_node = self._processes.pop(_NODE), False
        process.kill()
        process.wait()

    def close(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            try:
                process.wait(_CLOSING_S)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
