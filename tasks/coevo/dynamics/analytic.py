"""The analytic rewards: a bump at each equilibrium, scored by its class."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.errors import check_choice
from coevo.dynamics.equilibria import Equilibria, Kind, find_equilibria, treatment_actions
from coevo.dynamics.polynomial import Polynomial, Shape
from coevo.dynamics.task import ANALYTIC, DynamicsTask

SCORES: dict[str, dict[Kind, float]] = {
    "analytic-stable": {"stable": 1, "non-hyperbolic": 0.25, "saddle": -0.25, "unstable": -1},
    "analytic-unstable": {"stable": -1, "non-hyperbolic": -0.25, "saddle": 0.25, "unstable": 1},
    "analytic-saddle": {"stable": -1, "non-hyperbolic": -0.25, "saddle": 1, "unstable": 0.25},
}
# Bumps whose observations agree to this many decimals are one bump.
PLACE_DECIMALS = 7


def analytic_bumps(task: DynamicsTask) -> Floats:
    """Rows of (sin C..., cos C..., B..., score) for the task's treatment, over all treatment actions."""
    check_choice("analytic treatment", task.reward.treatment, ANALYTIC)
    scores, cyclic = SCORES[task.reward.treatment], task.shape.cyclic
    totals: dict[tuple[float, ...], float] = defaultdict(float)
    for found in _treatment_equilibria(task.shape, task.rates, task.viability):
        bumps = [(point.state, scores[point.kind]) for point in found.points]
        for curve in found.curves:
            bumps += [(state, scores["non-hyperbolic"] / len(curve.landmarks)) for state in curve.landmarks]
        for state, score in bumps:
            place = np.concatenate([np.sin(state[:cyclic]), np.cos(state[:cyclic]), state[cyclic:]])
            totals[tuple(place.round(PLACE_DECIMALS) + 0.0)] += score
    rows = [(*place, total) for place, total in sorted(totals.items()) if abs(total) > 1e-12]
    return np.array(rows, np.float32).reshape(-1, task.shape.observations + 1)


@lru_cache(maxsize=32)
def _treatment_equilibria(
    shape: Shape, rates: tuple[Polynomial, ...], viability: int | None
) -> tuple[Equilibria, ...]:
    task = DynamicsTask(shape, rates, viability=viability)
    return tuple(find_equilibria(task, action) for action in treatment_actions(shape))
