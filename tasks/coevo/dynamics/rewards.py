"""The reward treatments: from a task's dynamics to the reward that is simulated."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import NotFound
from coevo.dynamics.polynomial import Polynomial, Shape, canonical
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.stability import check_stable
from coevo.dynamics.task import ANALYTIC, DynamicsTask, HitmapSettings, Reward, is_custom

# Adding an entry, named "custom-...", makes a treatment available wherever the paper's are.
CUSTOM_REWARDS: dict[str, Callable[[DynamicsTask], ResolvedReward]] = {}

_BACKWARD = ("empirical-unstable", "empirical-antiunstable")
_NEGATED = ("empirical-antistable", "empirical-antiunstable")


def resolve_reward(task: DynamicsTask, device: str = "cpu") -> ResolvedReward:
    """A task's reward. An empirical one fills a hitmap, on the given device."""
    treatment, settings = task.reward.treatment, task.reward.hitmap
    if is_custom(treatment):
        return _custom(task)
    if treatment in ANALYTIC:
        from coevo.dynamics.analytic import analytic_bumps

        return ResolvedReward(bumps=analytic_bumps(task))
    if settings is None:
        return ResolvedReward(_uniform(task.shape) if treatment == "uniform" else task.reward.rate)
    visits = _visits(replace(task, reward=Reward()), settings, treatment in _BACKWARD, device)
    table = _median(visits) if treatment == "empirical-median" else _logarithmic(visits, settings.floor)
    return ResolvedReward(table=(-table if treatment in _NEGATED else table).astype(np.float32))


def simulator_for(task: DynamicsTask, device: str = "cpu") -> Simulator:
    """A task, ready to simulate without a server. A new one whose step is unstable is refused."""
    check_stable(task)
    return Simulator(task, resolve_reward(task, device))


def _custom(task: DynamicsTask) -> ResolvedReward:
    name = task.reward.treatment
    if name not in CUSTOM_REWARDS:
        raise NotFound(
            f"the reward {name} is not registered in CUSTOM_REWARDS; run this command, or its server, "
            "from the file that defines it"
        )
    given = CUSTOM_REWARDS[name](task)
    # Checked, and rounded as it will be served, before anything stores it.
    Simulator(task, given)
    bumps, table = (
        None if each is None else np.asarray(each, np.float32) for each in (given.bumps, given.table)
    )
    return ResolvedReward(canonical(given.rate, task.shape), bumps, table)


def _uniform(shape: Shape) -> Polynomial:
    """sin C1 - B1, without the variable that a task lacks."""
    sine, bounded = shape.actions, shape.actions + 2 * shape.cyclic
    return canonical([(min(shape.cyclic, 1), [sine]), (-min(shape.bounded, 1), [bounded])], shape)


@lru_cache(maxsize=64)
def _visits(dynamics: DynamicsTask, settings: HitmapSettings, backward: bool, device: str) -> Doubles:
    from coevo.dynamics.hitmaps import density, hitmap

    visits = density(dynamics, hitmap(dynamics, settings, backward, device=device), settings.blur)
    # Rounded, so that the blur's own rounding breaks no tie and puts no pattern on an even spread.
    return visits.astype(np.float32).astype(np.float64)


def _logarithmic(visits: Doubles, floor: float) -> Doubles:
    levels = np.log(np.maximum(visits, floor))
    spread = np.ptp(levels)
    return 2 * (levels - levels.min()) / spread - 1 if spread else np.zeros_like(levels)


def _median(visits: Doubles) -> Doubles:
    _, groups, sizes = np.unique(visits, return_inverse=True, return_counts=True)
    ranks = (sizes.cumsum() - (sizes + 1) / 2) / (visits.size - 1)
    return np.asarray(1 - 4 * np.abs(ranks[groups] - 0.5))
