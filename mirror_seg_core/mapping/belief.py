"""How strongly a surface is believed, from the evidence for and against it."""

from __future__ import annotations

import numpy as np

from mirror_seg_core.geometry.rigid import transform_points

LIFETIME_S = 8.0
"""Without support, of a surface that is tentative or rests on the camera's own odometry."""
_MISSED_S, _MISSED_PER_SEEN = (0.5, 5.0), 2.0
"""Such a surface goes sooner if good views do not show it, for this multiple of the time for which
it was detected, within these limits."""
_REFUTED_LIFETIME_S = 120.0
"""A known opening is remembered so long, which spares the robot the same false alarm again."""
_BRIDGED_S = 0.3
_CHANGED_S = 1.0
"""So long a surface must look changed before it counts as opened or taken away."""
_VIEWPOINT_M, _VIEWPOINT_SHARE = 0.3, 0.15
"""Viewpoints are distinct from this far apart, or from this share of the range."""
_CONFIRMING_VIEWPOINTS, _MOST_VIEWPOINTS = 3, 12
_STORED_VIEWPOINTS = 8
"""What a surface from a file counts as."""
_DOUBTING_FOLDS, _DECIDING_FOLDS, _MOST_FOLDS = 2, 3, 4


class Belief:
    """Viewpoints are in the world frame, and times on the map's own clock."""

    def __init__(self, now_s: float, confirmed: bool = False) -> None:
        self.restart(now_s)
        self.confirmed = confirmed
        self._inherited_viewpoints = _STORED_VIEWPOINTS * confirmed
        self._seen_for_s = 0.0

    def restart(self, now_s: float) -> None:
        """As just seen, and not yet confirmed."""
        self.born_s = self.supported_s = now_s
        self.confirmed, self._inherited_viewpoints = False, 0
        self.seen_from, self.missed_from = np.empty((0, 3)), np.empty((0, 3))
        self._missed_for_s = self._changed_for_s = 0.0
        self._folds = 0
        """Folds that found a mirror, less those that found an opening."""

    @property
    def strength(self) -> float:
        """From 0 to 1."""
        votes = self._viewpoints + self._folds - len(self.missed_from) / 2
        return 1 - 0.5 ** max(votes, 0.5)

    @property
    def _viewpoints(self) -> int:
        return len(self.seen_from) + self._inherited_viewpoints

    @property
    def is_established(self) -> bool:
        """It has been seen from more than one spot."""
        return self.confirmed or self._viewpoints > 1

    @property
    def is_refuted(self) -> bool:
        """The fold shows an opening, whatever the network says."""
        return self._folds <= -_DECIDING_FOLDS

    @property
    def looks_changed(self) -> bool:
        return self._changed_for_s > 0

    @property
    def has_opened(self) -> bool:
        """Or been taken away: it has looked changed for long enough."""
        return self._changed_for_s >= _CHANGED_S

    def is_bridged(self, now_s: float, frame_s: float) -> bool:
        """Whether a miss is too brief to mean anything. One frame always is, however long."""
        return self.is_established and now_s - self.supported_s <= max(_BRIDGED_S, 1.01 * frame_s)

    def has_lapsed(self, now_s: float) -> bool:
        if self.is_refuted:
            return now_s - self.supported_s > _REFUTED_LIFETIME_S
        patience = min(max(_MISSED_PER_SEEN * self._seen_for_s, _MISSED_S[0]), _MISSED_S[1])
        if self._folds < 0:
            patience /= 1 - 2 * self._folds
        if len(self.missed_from) >= self._viewpoints:
            patience /= 2
        return now_s - self.supported_s > LIFETIME_S or self._missed_for_s >= patience

    def transform(self, matrix: np.ndarray) -> None:
        self.seen_from = transform_points(matrix, self.seen_from)
        self.missed_from = transform_points(matrix, self.missed_from)

    def was_seen_from(self, origin: np.ndarray, range_m: float) -> bool:
        return bool(_near(self.seen_from, origin, range_m).any())

    def detected(self, now_s: float, seconds: float) -> None:
        self.supported_s, self._missed_for_s = now_s, 0.0
        self._seen_for_s += seconds

    def add_viewpoint(self, origin: np.ndarray, range_m: float) -> None:
        """From here it was detected, with a plane, and depth went through it or came back empty."""
        self.missed_from = self.missed_from[~_near(self.missed_from, origin, range_m)]
        self.seen_from = _with_viewpoint(self.seen_from, origin, range_m)
        self._decide()

    def missed(self, seconds: float) -> None:
        self._missed_for_s += seconds

    def add_miss(self, origin: np.ndarray, range_m: float) -> None:
        """From here, a good view of it and its surroundings gave no detection."""
        if not self.was_seen_from(origin, range_m):
            self.missed_from = _with_viewpoint(self.missed_from, origin, range_m)
            self._decide()

    def unjudged(self, now_s: float, seconds: float) -> None:
        """The camera faces it, but cannot judge it: that time does not count."""
        self.supported_s = min(self.supported_s + seconds, now_s)

    def compared(self, has_changed: bool | None, seconds: float) -> None:
        """With how it looked before; None if this view does not tell."""
        if has_changed:
            self._changed_for_s += seconds
        else:
            self._changed_for_s = (
                0.0 if has_changed is False else max(self._changed_for_s - seconds, 0)
            )

    def folded(self, verdict: int, now_s: float) -> None:
        """A fold that does not tell weakens a refutation that the network contradicts."""
        step = verdict or int(self.is_refuted and self.supported_s == now_s)
        self._folds = min(max(self._folds + step, -_MOST_FOLDS), _MOST_FOLDS)
        if verdict > 0:
            self.supported_s = now_s
        self._decide()

    def _decide(self) -> None:
        """Rooms of one size are symmetric about their doorways too, so no fold outvotes misses."""
        seen, missed = self._viewpoints, len(self.missed_from)
        if missed > seen or self._folds <= -_DOUBTING_FOLDS:
            self.confirmed = False
        elif 2 * missed <= seen and self._folds >= 0:
            self.confirmed |= seen >= _CONFIRMING_VIEWPOINTS or self._folds >= _DECIDING_FOLDS


def _near(viewpoints: np.ndarray, origin: np.ndarray, range_m: float) -> np.ndarray:
    return (
        np.square(viewpoints - origin).sum(1) < max(_VIEWPOINT_M, _VIEWPOINT_SHARE * range_m) ** 2
    )


def _with_viewpoint(viewpoints: np.ndarray, origin: np.ndarray, range_m: float) -> np.ndarray:
    if _near(viewpoints, origin, range_m).any():
        return viewpoints
    return np.concatenate([viewpoints[1 - _MOST_VIEWPOINTS :], origin[None]])
