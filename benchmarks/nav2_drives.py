"""Drive a simulated robot with a real Nav2 (Jazzy) and our node; docs/navigation.md has the method.

Run it again to resume. The folder gets each run's outcome and picture, and every process's log.
"""

from __future__ import annotations

import argparse
import json
import zlib
from contextlib import closing
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from closed_loop.table import read_runs, table

from mirror_seg_core.models.card import find_checkpoint
from mirror_seg_core.synthesis import FURNITURE
from mirror_seg_ros.dds import config_folder, use_shipped_profile
from mirror_seg_ros.loopback import stay_on_loopback
from mirror_seg_ros.running import run_with_ros

_NO_NAV2 = (
    "This needs Nav2 and bondpy: `apt install ros-jazzy-navigation2 ros-jazzy-bondpy`, then source "
    "ROS's setup.bash."
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--kinds", nargs="+", help="Such as mirror or doorway_without; else all.")
    parser.add_argument("--runs", type=int, default=20, help="Of each kind.")
    parser.add_argument("--seed", type=int, default=32)
    parser.add_argument("--model", default="default")
    parser.add_argument("--config", type=Path, default=config_folder() / "nav2.yaml")
    parser.add_argument(
        "--speed",
        type=float,
        default=1.0,
        help="Simulated seconds a second. Lower it if the table shows that it was not kept up.",
    )
    parser.add_argument("--furniture", type=Path, default=FURNITURE)
    return parser.parse_args()


def claim(out: Path, settings: dict[str, object]) -> None:
    """Refuse to mix runs with different settings."""
    record, text = out / "settings.json", json.dumps(settings, default=str)
    if record.exists() and record.read_text() != text:
        raise SystemExit(f"{out} holds runs with the settings in {record}; choose another folder.")
    out.mkdir(parents=True, exist_ok=True)
    record.write_text(text)


def run_all(given: argparse.Namespace) -> None:
    # These import Nav2's messages.
    from closed_loop.runner import Runner, Settings
    from closed_loop.stack import nav2_version
    from closed_loop.trials import TRIALS

    if set(given.kinds or ()) - TRIALS.keys():
        raise SystemExit(f"Choose --kinds from {', '.join(TRIALS)}.")
    settings = Settings(given.seed, given.speed, given.model, given.config, given.furniture)
    files = given.config, find_checkpoint(given.model)
    checksums = [zlib.crc32(file.read_bytes()) for file in files]
    claim(given.out, asdict(settings) | {"checksums": checksums})
    with closing(Runner(settings, given.out)) as runner:
        for kind in given.kinds or TRIALS:
            runner.complete(kind, given.runs)
    kinds = {kind: runs for kind in TRIALS if (runs := read_runs(given.out / kind))}
    print(f"Nav2 {nav2_version()}\n{table(kinds)}")


def main() -> None:
    given = parse_arguments()
    if not all(map(find_spec, ("nav2_msgs", "bondpy"))):
        raise SystemExit(_NO_NAV2)
    stay_on_loopback()
    use_shipped_profile()
    run_with_ros(lambda _: run_all(given))


if __name__ == "__main__":
    main()
