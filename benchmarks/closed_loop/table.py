"""Sum up the runs. Needs no ROS."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

Runs = dict[int, dict[str, Any]]
"""The outcomes of one kind of run, by number."""
NEVER_BLOCKED, NEVER_MOVED = UNTESTED = "never blocked", "never moved"
"""Such a run had nothing to clear or to stop, so another takes its place."""
_FREE_WITHIN_S = 2.0
_SUCCESSES = "reached", "freed", "stopped"


def read_runs(folder: Path) -> Runs:
    return {int(path.stem): json.loads(path.read_text()) for path in folder.glob("*.json")}


def _seconds(runs: Runs) -> dict[int, float]:
    return {number: run["seconds"] for number, run in runs.items() if run["end"] in _SUCCESSES}


def _remarks(kind: str, kinds: dict[str, Runs]) -> str:
    runs, seconds = kinds[kind], _seconds(kinds[kind])
    without = _seconds(kinds.get(f"{kind.split('_')[0]}_without", {}))
    if not kind.endswith("_without") and (both := seconds.keys() & without.keys()):
        change = sum(seconds[n] for n in both) / sum(without[n] for n in both) - 1
        return f"{change:+.1%} time over the {len(both)} that both reached"
    if freed := [run["seconds"] for run in runs.values() if run["end"] == "freed"]:
        return f"{sum(round(s, 3) <= _FREE_WITHIN_S for s in freed)} within {_FREE_WITHIN_S:g} s"
    if metres := [run["metres"] for run in runs.values() if "metres" in run]:
        return f"within {max(metres):.2f} m"
    return ""


def table(kinds: dict[str, Runs]) -> str:
    rows = ["| Kind | Runs | Ends | Median; longest, s | | Median speed |", "|---" * 6 + "|"]
    for kind, runs in kinds.items():
        ends = Counter(run["end"] for run in runs.values()).most_common()
        seconds = _seconds(runs).values()
        cells = (
            kind,
            str(len(runs)),
            ", ".join(f"{count} {end}" for end, count in ends),
            f"{median(seconds):.1f}; {max(seconds):.1f}" if seconds else "",
            _remarks(kind, kinds),
            f"{median(run['speed'] for run in runs.values()):.2f}",
        )
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)
