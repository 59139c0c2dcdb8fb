"""What is known of the states at rest under one action."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from coevo.core.arrays import Doubles

DOT_SPACING = 0.05
LANDMARK_SPACING = 0.5

# Cyclic variables in [0, 2 pi), then bounded ones.
State = tuple[float, ...]
Kind = Literal["stable", "unstable", "saddle", "non-hyperbolic"]


@dataclass(frozen=True, order=True)
class Point:
    """An isolated equilibrium. It is `clipped` if a wall holds a variable whose rate is not zero."""

    state: State
    kind: Kind
    clipped: bool


@dataclass(frozen=True, order=True)
class Curve:
    """A connected set at rest. It may branch and, with viability or a third variable, be a surface.

    `states` are evenly spaced on it and dense enough to draw. `landmarks` are a few of them, about 0.5 apart.
    """

    states: tuple[State, ...]
    landmarks: tuple[State, ...]


@dataclass(frozen=True)
class Equilibria:
    """If the whole space is at rest, `everywhere` is set and nothing is listed.

    `complete` says that the result was derived exactly. Otherwise it was searched for, and may lack some.
    """

    action: tuple[float, ...]
    points: tuple[Point, ...]
    curves: tuple[Curve, ...]
    everywhere: bool
    complete: bool


class Findings(NamedTuple):
    """What a solver returns, in any order."""

    points: Sequence[Point] = ()
    curves: Sequence[Curve] = ()
    everywhere: bool = False


def as_states(rows: Doubles) -> tuple[State, ...]:
    return tuple(map(tuple, rows.tolist()))


def wrapped(angles: Doubles) -> Doubles:
    """Angles in [0, 2 pi). One that is zero but for rounding becomes 0, not nearly 2 pi."""
    turned = angles % (2 * np.pi)
    return np.where(turned > 2 * np.pi - 1e-13, 0.0, turned)
