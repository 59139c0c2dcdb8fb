"""A task of one or two variables as integer polynomials on squares [-1, 1]^2.

A bounded variable is its own coordinate. A cyclic one is covered by two halves of its circle, each with the
coordinate t = tan((C - centre) / 2), in which sine and cosine are rational. The last variable is y.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from flint import fmpz_mpoly, fmpz_mpoly_ctx

from coevo.core.arrays import Doubles
from coevo.dynamics.equilibria.actions import Rate
from coevo.dynamics.equilibria.column import Rows, as_rows
from coevo.dynamics.equilibria.result import wrapped
from coevo.dynamics.polynomial import Shape

PLANE = fmpz_mpoly_ctx.get(("x", "y"), "lex")


@dataclass(frozen=True)
class Axis:
    """A state variable as a coordinate. A cyclic one has a `centre`, 0 or pi. Its rate is `rate / weight`."""

    name: str
    centre: float | None
    viability: bool
    rate: fmpz_mpoly
    weight: fmpz_mpoly

    @cached_property
    def rows(self) -> Rows:
        return as_rows(self.rate)

    def resting_signs(self, edge: int) -> tuple[int, ...]:
        """The signs of the rate that leave the variable still, at the edge -1 or 1 or, for 0, inside."""
        if self.viability:
            return (0, 1)
        return (0, edge) if edge and self.centre is None else (0,)

    def owns(self, edge: int) -> bool:
        """A seam between two charts belongs to the one whose upper edge it is."""
        return edge >= 0 or self.centre is None

    def variable(self, coordinates: Doubles) -> Doubles:
        """The variable's values, with angles not yet wrapped."""
        return coordinates if self.centre is None else self.centre + 2 * np.arctan(coordinates)

    def coordinate(self, values: Doubles) -> Doubles:
        return values if self.centre is None else np.tan((values - self.centre) / 2)

    def slope(self) -> fmpz_mpoly:
        """Twice `weight` times the rate's derivative by the variable, where the rate is zero."""
        stretch = PLANE.constant(2) if self.centre is None else 1 + _coordinate(self.name) ** 2
        return stretch * self.rate.derivative(self.name)


Chart = tuple[Axis, ...]


def charts(shape: Shape, rates: list[Rate], viability: int | None) -> list[Chart]:
    """Squares that cover the state space. `viability` is an index among all state variables."""
    names = ("x", "y")[-shape.states :]
    choices = [(0.0, math.pi)] * shape.cyclic + [(None,)] * shape.bounded
    return [
        tuple(
            Axis(names[index], centre, index == viability, *_fraction(rates[index], shape, names, centres))
            for index, centre in enumerate(centres)
        )
        for centres in itertools.product(*choices)
    ]


def states_at(chart: Chart, positions: Doubles) -> Doubles:
    """The states at these rows of (x, y)."""
    states = np.empty((len(positions), len(chart)))
    for index, axis in enumerate(chart):
        values = axis.variable(positions[:, index - len(chart)])
        states[:, index] = values if axis.centre is None else wrapped(values)
    return states


def _fraction(
    rate: Rate, shape: Shape, names: tuple[str, ...], centres: tuple[float | None, ...]
) -> tuple[fmpz_mpoly, fmpz_mpoly]:
    """A rate's numerator, and its denominator, which is positive."""
    scale = math.lcm(*(int(value.q) for value in rate.values()))
    terms = {factors: PLANE.constant((value * scale).p) for factors, value in rate.items()}
    weight = PLANE.constant(scale)
    for index, (name, centre) in enumerate(zip(names, centres, strict=True)):
        # The observation `second` is a cyclic variable's cosine, or a bounded variable itself.
        second = index + shape.cyclic
        if centre is None:
            for factors in terms:
                terms[factors] *= _coordinate(name) ** factors.count(second)
            continue
        degree = max((factors.count(index) + factors.count(second) for factors in rate), default=0)
        weight *= _wave(name, centre, 0, 0, degree)
        for factors in terms:
            terms[factors] *= _wave(name, centre, factors.count(index), factors.count(second), degree)
    return sum(terms.values(), PLANE.constant(0)), weight


def _coordinate(name: str) -> fmpz_mpoly:
    return PLANE.gen(PLANE.variable_to_index(name))


@lru_cache(maxsize=1024)
def _wave(name: str, centre: float, sines: int, cosines: int, degree: int) -> fmpz_mpoly:
    """sin^sines cos^cosines (1 + t^2)^degree."""
    t, flip = _coordinate(name), -1 if centre else 1
    return (
        (2 * flip * t) ** sines * (flip * (1 - t * t)) ** cosines * (1 + t * t) ** (degree - sines - cosines)
    )
