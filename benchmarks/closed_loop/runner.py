"""Carry out runs one after another, keeping the processes alive between them."""

from __future__ import annotations

import json
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from closed_loop.base import Base
from closed_loop.parameters import nav2_parameters
from closed_loop.pictures import run_picture
from closed_loop.scenes import ends_of, find_scene
from closed_loop.simulation import Simulation
from closed_loop.stack import Stack
from closed_loop.table import UNTESTED
from closed_loop.trials import TRIALS, Outcome, Trial
from closed_loop.world import World
from mirror_seg_core.files import atomic, write_image
from mirror_seg_core.synthesis.furniture import read_catalogue

_MOST_TRIES = 3
"""For each run that is asked for."""


@dataclass(frozen=True)
class Settings:
    seed: int
    speed: float
    model: str
    config: Path
    furniture: Path


class Runner:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings, self._folder = settings, folder
        self._catalogue = read_catalogue(settings.furniture)
        self._simulation: Simulation | None = None

    def complete(self, kind: str, count: int) -> None:
        """Add runs until the folder holds `count` of this kind that tell something."""
        for number in range(_MOST_TRIES * count):
            path = self._folder / kind / f"{number:03d}.json"
            if not path.exists():
                outcome = self.run(TRIALS[kind], number, path.with_suffix(".png"))
                with atomic(path) as scratch:
                    scratch.write_text(json.dumps(outcome))
                print(kind, number, outcome, flush=True)
            count -= json.loads(path.read_text())["end"] not in UNTESTED
            if not count:
                return

    def run(self, trial: Trial, number: int, picture: Path) -> Outcome:
        """Runs of one number at the same kind of subject share their scene and their sensors."""
        subjects = zlib.crc32(trial.candidates.__name__.encode())
        rng = np.random.default_rng([self._settings.seed, subjects, number])
        scene = find_scene(rng, self._catalogue, trial.candidates)
        east, north = scene.goal - scene.start
        start = np.append(scene.start, np.arctan2(north, east))
        world, base = World(scene, rng), Base(start, np.random.default_rng(rng.integers(2**32)))
        simulation = self._started(trial.with_node, world, base)
        openings = [ends_of(each) for each in scene.building.exits if trial.draws_openings]
        simulation.enter(world, base, openings)
        simulated_s, wall_s = simulation.now_s, time.monotonic()
        outcome = trial.run(simulation)
        speed = (simulation.now_s - simulated_s) / (time.monotonic() - wall_s)
        write_image(picture, run_picture(simulation))
        if simulation.stack.has_node != trial.with_node:
            self.close()
        else:
            simulation.rest()
        return {**outcome, "subject": scene.subject.kind, "speed": speed}

    def _started(self, with_node: bool, world: World, base: Base) -> Simulation:
        if self._simulation and self._simulation.stack.has_node == with_node:
            return self._simulation
        self.close()
        settings = self._settings
        parameters = nav2_parameters(settings.config, with_node, settings.speed)
        stack = Stack(parameters, settings.model if with_node else None, self._folder)
        self._simulation = Simulation(stack, settings.speed, world, base)
        self._simulation.bring_up()
        return self._simulation

    def close(self) -> None:
        if self._simulation:
            self._simulation.stack.close()
            self._simulation.close()
        self._simulation = None
