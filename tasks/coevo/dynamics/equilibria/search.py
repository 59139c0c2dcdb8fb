"""Equilibria of a task that is too large to solve exactly, by Newton's method from many starts."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument
from coevo.core.seeds import generator
from coevo.dynamics.equilibria.actions import Rate
from coevo.dynamics.equilibria.continua import SINGULAR, connected, grown, on_continuum, spread
from coevo.dynamics.equilibria.newton import ITERATIONS, TOLERANCE, Field, Mask
from coevo.dynamics.equilibria.result import Findings, Kind, Point, as_states
from coevo.dynamics.polynomial import Shape

# Arithmetic operations for the starts. Continua may take as many again.
BUDGET = 10**9
MIN_STARTS, MAX_STARTS = 16, 8192
MAX_FACTORS = 100_000
# Multiple roots are found less precisely than simple ones.
SAME_POINT, SAME_MULTIPLE_POINT = 1e-6, 5e-3


def search(shape: Shape, rates: list[Rate], viability: int | None) -> Findings:
    size = sum(len(factors) for rate in rates for factors in rate)
    if size > MAX_FACTORS:
        raise InvalidArgument(
            f"equilibria need rates with at most {MAX_FACTORS:,} state factors over all terms, not {size:,}; "
            "use fewer terms, a lower degree, or a reward that is not analytic"
        )
    field, random = Field(shape, rates, viability), generator(0, "equilibria")
    count = max(MIN_STARTS, min(256 << shape.states, MAX_STARTS, BUDGET // (ITERATIONS * field.cost)))
    starts = _starts(shape, count, random)
    if not field.linearised(starts).rates.any():
        return Findings(everywhere=True)
    # A wall may hold a variable only in a sliver around an equilibrium, which free steps would not find.
    on_walls, _ = field.settled(starts[::2], cautious=False, keep_walls=True)
    runs = [field.settled(on_walls, cautious=False), field.settled(starts[1::2], cautious=True)]
    states = _snapped(field, np.vstack([ends[resting] for ends, resting in runs]))
    states = states[spread(field, states, SAME_POINT)]
    extended = on_continuum(field, states, random)
    dots, spacing = grown(field, states[extended], field.work + BUDGET, random)
    states = states[~extended]
    multiple = _multiple(field, states)
    # The end or crossing of a curve may fail the test for a continuum.
    kept = ~multiple | (KDTree(field.embedded(dots)).query(field.embedded(states))[0] > spacing)
    kept[multiple] &= spread(field, states[multiple], SAME_MULTIPLE_POINT)
    return Findings(_classified(field, states[kept]), connected(field, dots, spacing))


def _starts(shape: Shape, count: int, random: np.random.Generator) -> Doubles:
    """Each start has its own chance of lying on each wall, so every combination of walls gets some.

    Half of them also have a chance, for each variable, of lying where one of its factors is zero.
    """
    angles = random.uniform(0, 2 * np.pi, (count, shape.cyclic))
    bounded = random.uniform(-1, 1, (count, shape.bounded))
    on_wall = random.random(bounded.shape) < random.uniform(-0.2, 1, (count, 1))
    starts = np.hstack([angles, np.where(on_wall, np.sign(bounded), bounded)])
    special = random.random(starts.shape) < random.uniform(-1, 1, (count, 1))
    return np.where(special, _nearest_special(shape, starts), starts)


def _nearest_special(shape: Shape, states: Doubles) -> Doubles:
    """Angles rounded to right angles, and bounded variables to -1, 0 or 1."""
    units = np.repeat([np.pi / 2, 1], [shape.cyclic, shape.bounded])
    nearest: Doubles = np.round(states / units) * units + 0.0
    return nearest


def _snapped(field: Field, states: Doubles) -> Doubles:
    """Multiple roots mostly lie where a factor is zero. Move there, if that is near and at rest too."""
    nearest = _nearest_special(field.shape, states)
    states = field.confined(np.where(np.abs(states - nearest) < 10 * TOLERANCE, nearest, states))
    nearest = _nearest_special(field.shape, states)
    tolerance = np.where(_multiple(field, states), SAME_MULTIPLE_POINT, SAME_POINT)[:, None]
    snapped = field.confined(np.where(np.abs(states - nearest) < tolerance, nearest, states))
    before, after = (np.abs(field.linearised(rows).rates).max(axis=1) for rows in (states, snapped))
    return np.where((after <= np.maximum(2 * before, 1e-15 * field.scale))[:, None], snapped, states)


def _eigenvalues(field: Field, states: Doubles) -> NDArray[np.complex128]:
    """In units of the largest coefficient. A variable that a wall holds counts as stable."""
    return np.linalg.eigvals(field.pinned(field.linearised(states)) / field.scale).astype(np.complex128)


def _multiple(field: Field, states: Doubles) -> Mask:
    multiple: Mask = np.abs(_eigenvalues(field, states)).min(axis=1) <= SINGULAR**0.5
    return multiple


def _classified(field: Field, states: Doubles) -> list[Point]:
    clipped = (field.linearised(states).held & field.walled).any(axis=1).tolist()
    kinds = [
        _kind(growth) if field.viability is None else "non-hyperbolic"
        for growth in _eigenvalues(field, states).real
    ]
    return list(map(Point, as_states(states), kinds, clipped, strict=True))


def _kind(growth: Doubles) -> Kind:
    if np.abs(growth).min() <= SINGULAR:
        return "non-hyperbolic"
    return "stable" if growth.max() < 0 else "unstable" if growth.min() > 0 else "saddle"
