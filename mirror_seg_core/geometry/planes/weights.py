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
        support=4.0,
        rim=-0.02,
        past_step=5.51,
        level=3.32,
        level_support=1.48,
        behind=-1.63,
        in_front=-2.38,
        filled=-3.86,
        facing=1.02,
        tilt=-1.57,
        tilt_squared=-2.16,
        overhang=-1.05,
        askew=-3.12,
        shared=3.37,
        room_on=2.44,
        room_behind=-3.02,
        fold=3.69,
        corner=-1.37,
        corner_level=0.93,
    ),
    confidence=Certainty(
        constant=-2.06,
        agreement=4.08,
        support=0.05,
        past_step=0.75,
        behind=-0.78,
        level_support=0.08,
        tilt=-0.86,
        askew=0.7,
        corner=-0.66,
        open_share=-0.71,
        glass=-0.39,
    ),
)
