"""The plane scorer's weights, as benchmarks/fit_planes.py prints them."""

from __future__ import annotations

from typing import NamedTuple

from mirror_seg_core.geometry.planes.features import Features


class Certainty(NamedTuple):
    """A value, or a weight, for each term of the log odds that the chosen plane is right.

    Those without a description are the winner's features of the same name.
    """

    constant: float
    agreement: float
    """The probability of the finalists that give the same depths."""
    support: float
    past_step: float
    behind: float
    level_support: float
    tilt: float
    askew: float
    corner: float
    open_share: float
    """Of the outline, along the image's edge or without a measurement."""
    glass: float
    """1 for glass."""


class Weights(NamedTuple):
    score: Features
    confidence: Certainty


WEIGHTS = Weights(
    score=Features(
        support=4.4,
        rim=0.91,
        past_step=5.41,
        level=3.18,
        level_support=1.67,
        behind=-1.62,
        in_front=-2.49,
        below_floor=-2.29,
        filled=-4.12,
        facing=1.12,
        tilt=-1.68,
        tilt_squared=-1.95,
        overhang=-1.01,
        askew=-3.6,
        shared=3.55,
        room_on=2.82,
        room_behind=-3.02,
        fold=3.28,
        corner=-2.43,
        corner_level=1.62,
    ),
    confidence=Certainty(
        constant=-2.26,
        agreement=4.01,
        support=0.58,
        past_step=0.64,
        behind=-0.37,
        level_support=-0.21,
        tilt=-1.04,
        askew=0.99,
        corner=-0.48,
        open_share=-0.64,
        glass=-0.47,
    ),
)
