"""The kinds of run. Each begins with the robot at its scene's start, and returns what happened."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from closed_loop import scenes
from closed_loop.base import RADIUS_M
from closed_loop.simulation import STEP_S, Simulation
from closed_loop.table import NEVER_BLOCKED, NEVER_MOVED
from mirror_seg_core.synthesis.floor_plan import CELL_M
from mirror_seg_core.synthesis.routes import OPENING_S

Outcome = dict[str, Any]
_LONGEST_DRIVE_S = 40.0
_AT_GOAL_M = 0.5
_AT_SUBJECT_M = RADIUS_M + 0.15
_WAITING_M = 1.3
"""From an opening, which is then inside the local costmap."""
_ILLUSION_S, _LONGEST_WATCH_S, _FREE_FOR_S = 1.0, 8.0, 1.0
_CRUISING_M_S, _BEFORE_KILL_S, _AFTER_KILL_S = 0.4, 0.5, 3.0


def _blocking(simulation: Simulation) -> list[str]:
    return simulation.costmaps.blocking(simulation.world.scene, simulation.base.correction)


def _drive(simulation: Simulation, until: Callable[[], bool]) -> str:
    scene, started_s = simulation.world.scene, simulation.now_s
    while not until():
        simulation.step()
        position = simulation.base.state[:2]
        if scene.floor.clearance(position) < RADIUS_M - CELL_M / 2:
            ahead, aside = scene.offsets(position)
            at_subject = abs(ahead) < _AT_SUBJECT_M and aside < scene.subject.width / 2
            return "hit the subject" if at_subject else "hit something else"
        if simulation.now_s - started_s > _LONGEST_DRIVE_S:
            return "timed out"
    return "reached"


def drive_to_goal(simulation: Simulation) -> Outcome:
    navigator, goal, started_s = simulation.navigator, simulation.world.scene.goal, simulation.now_s
    navigator.go_to(goal)
    end = _drive(simulation, lambda: navigator.has_arrived)
    if end == "reached" and np.linalg.norm(simulation.base.state[:2] - goal) > _AT_GOAL_M:
        end = "stopped short"
    return {"end": end, "seconds": simulation.now_s - started_s, "failures": navigator.failures}


def _approach(simulation: Simulation) -> None:
    """Straight up to where the robot waits, without the planner, which would turn away."""
    scene, base = simulation.world.scene, simulation.base
    centre = scene.subject.centre[:2]
    while np.linalg.norm(base.state[:2] - centre) > _WAITING_M:
        simulation.step(command=(_CRUISING_M_S, 0))
    simulation.step(command=(0, 0))


def _seconds_until_free(simulation: Simulation, was_blocked: bool) -> Outcome:
    """Until both costmaps let the robot through, and go on doing so."""
    started_s = blocked_s = simulation.now_s
    last_blocking: list[str] = []
    while simulation.now_s - blocked_s < _FREE_FOR_S:
        if blocking := _blocking(simulation):
            was_blocked, blocked_s, last_blocking = True, simulation.now_s + STEP_S, blocking
        if blocked_s - started_s > _LONGEST_WATCH_S:
            return {"end": "still blocked", "last_blocking": last_blocking}
        simulation.step()
    end = "freed" if was_blocked else NEVER_BLOCKED
    return {"end": end, "seconds": blocked_s - started_s, "last_blocking": last_blocking}


def false_alarm(simulation: Simulation) -> Outcome:
    _approach(simulation)
    simulation.world.set_illusion(True)
    simulation.wait(_ILLUSION_S)
    simulation.world.set_illusion(False)
    return _seconds_until_free(simulation, bool(_blocking(simulation)))


def door_opens(simulation: Simulation) -> Outcome:
    _approach(simulation)
    was_blocked = bool(_blocking(simulation))
    for openness in np.linspace(0, 1, round(OPENING_S / STEP_S) + 1)[1:]:
        simulation.world.set_door(openness)
        simulation.step()
    return _seconds_until_free(simulation, was_blocked)


def node_is_killed(simulation: Simulation) -> Outcome:
    """The navigator goes on trying, and clears the costmaps, as a behaviour tree would."""
    base = simulation.base
    simulation.navigator.go_to(simulation.world.scene.goal)
    if _drive(simulation, lambda: base.velocity[0] > _CRUISING_M_S) != "reached":
        return {"end": NEVER_MOVED}
    simulation.wait(_BEFORE_KILL_S)
    simulation.stack.kill_node()
    speeds = []
    for _ in range(round(_AFTER_KILL_S / STEP_S)):
        simulation.step()
        speeds.append(base.velocity)
    moving = np.flatnonzero(np.any(speeds, axis=1))
    return {
        "end": "kept moving" if base.velocity.any() else "stopped",
        "seconds": int(moving.max(initial=-1) + 1) * STEP_S,
        "metres": float(np.abs(speeds)[:, 0].sum() * STEP_S),
    }


@dataclass(frozen=True)
class Trial:
    candidates: scenes.Candidates
    run: Callable[[Simulation], Outcome]
    with_node: bool = True
    draws_openings: bool = False
    """Whether the surfaces file has an opening over each way from one room to the next."""


TRIALS = {
    "mirror_without": Trial(scenes.mirrors, drive_to_goal, with_node=False),
    "doorway_without": Trial(scenes.doorways, drive_to_goal, with_node=False),
    "mirror": Trial(scenes.mirrors, drive_to_goal),
    "doorway": Trial(scenes.doorways, drive_to_goal),
    "mirror_drawn": Trial(scenes.mirrors, drive_to_goal, draws_openings=True),
    "doorway_drawn": Trial(scenes.doorways, drive_to_goal, draws_openings=True),
    "false_alarm": Trial(scenes.doorways, false_alarm),
    "door_opens": Trial(scenes.mirrored_doors, door_opens),
    "node_killed": Trial(scenes.doorways, node_is_killed),
}
