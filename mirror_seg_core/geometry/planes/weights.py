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
        support=4.31,
        rim=0.89,
        past_step=5.23,
        level=3.03,
        level_support=1.55,
        behind=-1.73,
        in_front=-2.55,
        filled=-4.11,
        facing=1.12,
        tilt=-1.6,
        tilt_squared=-1.87,
        overhang=-0.99,
        askew=-3.63,
        shared=3.62,
        room_on=2.74,
        room_behind=-2.88,
        fold=3.24,
        corner=-1.4,
        corner_level=0.89,
    ),
    confidence=Certainty(
        constant=-2.44,
        agreement=4.27,
        support=0.51,
        past_step=0.6,
        behind=-0.38,
        level_support=-0.06,
        tilt=-0.98,
        askew=1.05,
        corner=-0.66,
        open_share=-0.58,
        glass=-0.48,
    ),
)
