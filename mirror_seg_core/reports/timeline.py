"""Figures of each frame as bars over real time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

_MOST_BARS, _MOST_TICKS = 400, 10
_TICK_STEPS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_LAST_TICK_SHARE = 0.96
"""Leaves room for its text."""
_GAP_PERIODS = 3
"""A frame's bar lasts until the next frame, unless that comes this many usual periods later."""


def timeline(times_s: np.ndarray, series: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Starts and widths are in seconds from the first frame. A bar has its frames' peak value."""
    order = np.argsort(times_s, kind="stable")
    times_s = times_s[order] - times_s[0]
    steps = np.diff(times_s)
    period_s = float(np.median(steps[steps > 0])) if steps.any() else 1.0
    ends_s = times_s + np.append(
        np.where(steps > _GAP_PERIODS * period_s, period_s, steps), period_s
    )
    duration_s = float(ends_s[-1])
    firsts = np.flatnonzero(np.diff(times_s // (duration_s / _MOST_BARS), prepend=-1))
    starts, stops = times_s[firsts], np.maximum.reduceat(ends_s, firsts)
    hours_s = _TICK_STEPS_S[-1] * np.ceil(duration_s / _MOST_TICKS / _TICK_STEPS_S[-1])
    step_s = next((s for s in _TICK_STEPS_S if duration_s / s <= _MOST_TICKS), hours_s)
    return {
        "duration_s": duration_s,
        "ticks_s": np.arange(0, _LAST_TICK_SHARE * duration_s, step_s).tolist(),
        "spans": np.column_stack([starts, stops - starts]).round(3).tolist(),
        "peaks": {name: np.maximum.reduceat(v[order], firsts) for name, v in series.items()},
    }
