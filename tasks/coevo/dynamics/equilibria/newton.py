"""Newton's method for many states at once, with walls that hold a variable pushed against them."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coevo.core.arrays import Doubles
from coevo.dynamics.equilibria.actions import Rate
from coevo.dynamics.equilibria.result import wrapped
from coevo.dynamics.polynomial import Shape

Mask = NDArray[np.bool_]

ITERATIONS = 60
TOLERANCE = 1e-10
MAX_STEP = 0.7
_ROUNDING = 1e-15


class Linearisation(NamedTuple):
    """Rates and their Jacobians. A `held` variable, which a wall or viability stops, has zeros in both."""

    rates: Doubles
    jacobians: Doubles
    held: Mask


class Field:
    """A task's rates at one action. It counts its work, so that a search can stop at a fixed budget."""

    def __init__(self, shape: Shape, rates: list[Rate], viability: int | None) -> None:
        self.shape, self.viability, self.work = shape, viability, 0
        self.walled = np.array([shape.cyclic <= index != viability for index in range(shape.states)])
        # Column (i, 0) of the weights gives rate i, and column (i, 1 + j) its derivative by variable j.
        entries = [
            (tuple(sorted(factors)), index * (shape.states + 1) + part, weight)
            for index, rate in enumerate(rates)
            for term, value in rate.items()
            for factors, part, weight in _with_derivatives(term, int(value.p) / int(value.q), shape)
        ]
        rows = {factors: row for row, factors in enumerate(sorted({(), *(entry[0] for entry in entries)}))}
        degree = max(1, *map(len, rows))
        self._factors = np.array([[*row, *[shape.observations] * (degree - len(row))] for row in rows]).T
        table = np.array([(column, rows[factors], weight) for factors, column, weight in entries]).reshape(
            -1, 3
        )
        size = (shape.states * (shape.states + 1), len(rows))
        self._weights = csr_array((table[:, 2], (table[:, 0].astype(int), table[:, 1].astype(int))), size)
        self._sizes = abs(self._weights)
        self.scale = float(np.abs(table[:, 2]).max(initial=1e-300))
        self.cost = self._factors.size + 2 * len(entries) + shape.states**3 // 4 + 20 * shape.states**2

    def embedded(self, states: Doubles) -> Doubles:
        """Observations, in which distances wrap as they should."""
        angles = states[:, : self.shape.cyclic]
        return np.hstack([np.sin(angles), np.cos(angles), states[:, self.shape.cyclic :]])

    def confined(self, states: Doubles) -> Doubles:
        cyclic = self.shape.cyclic
        return np.hstack([wrapped(states[:, :cyclic]), states[:, cyclic:].clip(-1, 1)])

    def linearised(self, states: Doubles, locked: Mask | bool = False) -> Linearisation:
        self.work += self.cost * len(states)
        count = self.shape.states
        values = np.vstack([self.embedded(states).T, np.ones(len(states))])
        values[np.abs(values) < _ROUNDING] = 0
        monomials = values[self._factors[0]]
        for factors in self._factors[1:]:
            monomials *= values[factors]
        sums = self._weights @ monomials
        sums[np.abs(sums) <= _ROUNDING * (self._sizes @ np.abs(monomials))] = 0
        both = sums.T.reshape(len(states), count, count + 1)
        # A rate that is zero within the solution's own error pushes against nothing.
        margins = 100 * TOLERANCE * np.abs(both[:, :, 1:]).max(axis=2)
        held = self.walled & (np.abs(states) == 1) & (both[:, :, 0] * states > margins)
        if self.viability is not None:
            held[:, self.viability] = both[:, self.viability, 0] > 0
        held |= locked
        both[held] = 0
        return Linearisation(both[:, :, 0], both[:, :, 1:], held)

    def pinned(self, local: Linearisation) -> Doubles:
        """Jacobians in which a variable that a wall holds is stable, and has no effect on the others."""
        walls = local.held & self.walled
        pinned: Doubles = np.where(
            walls[:, None, :], -self.scale * np.eye(self.shape.states), local.jacobians
        )
        return pinned

    def settled(self, starts: Doubles, cautious: bool, keep_walls: bool = False) -> tuple[Doubles, Mask]:
        """Where each start leads, and whether that is at rest.

        Cautious steps stop at the nearest state of a continuum. Bold ones reach very flat isolated roots.
        With `keep_walls`, a variable that starts on a wall stays there, whichever way its rate points.
        """
        states, resting = self.confined(starts), np.zeros(len(starts), bool)
        moving, locked = np.arange(len(starts)), keep_walls & self.walled & (np.abs(states) == 1)
        for _ in range(ITERATIONS):
            local = self.linearised(states[moving], locked[moving])
            # Each equation is scaled to the distance from its zero, which tames multiple roots.
            jacobians = self.pinned(local)
            scale = np.maximum(np.abs(jacobians).max(axis=2), np.abs(local.rates)).clip(min=1e-300)
            residuals, jacobians = local.rates / scale, jacobians / scale[:, :, None]
            error = np.abs(residuals).max(axis=1)
            resting[moving] = error < TOLERANCE
            damping = (1e-12 + (0.1 * error if cautious else 0.01 * error**2))[:, None, None] * np.eye(
                self.shape.states
            )
            normal = jacobians @ jacobians.mT + damping
            steps = (jacobians.mT @ np.linalg.solve(normal, residuals[:, :, None]))[:, :, 0]
            steps *= MAX_STEP / np.abs(steps).max(axis=1, keepdims=True).clip(min=MAX_STEP)
            moved = self.confined(states[moving] - steps)
            going = ~resting[moving] & (np.abs(moved - states[moving]).max(axis=1) > 1e-4 * error)
            moving = moving[going]
            if not moving.size:
                break
            states[moving] = moved[going]
        return states, resting


def _with_derivatives(
    factors: tuple[int, ...], weight: float, shape: Shape
) -> Iterator[tuple[tuple[int, ...], int, float]]:
    """A term as part 0, and its derivative by each variable j as part 1 + j."""
    yield factors, 0, weight
    for factor, power in Counter(factors).items():
        at = factors.index(factor)
        rest = factors[:at] + factors[at + 1 :]
        if factor < shape.cyclic:
            yield (*rest, factor + shape.cyclic), 1 + factor, power * weight
        elif factor < 2 * shape.cyclic:
            yield (*rest, factor - shape.cyclic), 1 + factor - shape.cyclic, -power * weight
        else:
            yield rest, 1 + factor - shape.cyclic, power * weight
