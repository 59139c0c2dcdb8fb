"""A task's random and reference returns, which put every task's scores on one scale."""

import math

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import Floats
from coevo.core.breeding import random_population
from coevo.core.policy import DEFAULT_HIDDEN, Population
from coevo.core.scale import Baselines, Scale
from coevo.dynamics.planning import fits_grid, planned_returns
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.scoring import score
from coevo.dynamics.shooting import optimised_returns
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import checked_starts, evaluation_starts, even_points, search_starts
from coevo.dynamics.transitions import transition

RANDOM_POLICIES = 64
TRIVIAL_SHARE = 0.05
_RANGE_SAMPLES = 4096


def random_policies(shape: Shape) -> Population:
    """The fixed, freshly initialised policies whose mean return is a task's random return."""
    return random_population((shape.observations, *DEFAULT_HIDDEN, shape.actions), RANDOM_POLICIES, seed=0)


def compute_baselines(simulator: Simulator) -> Baselines:
    """The scales on a task's search starts and evaluation starts."""
    task = simulator.task
    search, evaluation = _scales(simulator, [search_starts(task), evaluation_starts(task)])
    # The search starts decide for both, unless the others leave almost no gap to score by.
    trivial = search.trivial or evaluation.gap < search.gap / 10
    evaluation = Scale(evaluation.random_return, evaluation.reference_return, trivial)
    return Baselines(search, evaluation, "grid" if fits_grid(task.shape) else "trajectory")


def compute_scale(simulator: Simulator, starts: ArrayLike) -> Scale:
    """The scale on any other starts."""
    return _scales(simulator, [checked_starts(simulator.task, starts)])[0]


def _scales(simulator: Simulator, groups: list[Floats]) -> list[Scale]:
    shape, starts = simulator.task.shape, np.concatenate(groups)
    random = score(simulator, random_policies(shape), starts).returns.mean(axis=0)
    reference = (planned_returns if fits_grid(shape) else optimised_returns)(simulator, starts)
    edges, least = np.cumsum([len(group) for group in groups[:-1]], dtype=int), _least_gap(simulator)
    means = [[float(part.mean()) for part in np.split(returns, edges)] for returns in (random, reference)]
    return [Scale(low, high, high - low < least) for low, high in zip(*means, strict=True)]


def _least_gap(simulator: Simulator) -> float:
    """The gap under which a task is trivial: a share of its duration times its reward rate's range."""
    task, shape = simulator.task, simulator.task.shape
    points = even_points(_RANGE_SAMPLES, shape.states + shape.actions)
    # Stretched and clipped, so that the walls are sampled too.
    others = np.clip((points[:, shape.cyclic :] - 0.5) * 2.2, -1, 1)
    if task.viability is not None:
        others[:, task.viability] = np.maximum(others[:, task.viability], -0.999)
    states = np.concatenate([points[:, : shape.cyclic] * math.tau, others[:, : shape.bounded]], axis=1)
    _, rewards = transition(simulator, states, others[:, shape.bounded :])
    if task.viability is not None:
        rewards = np.append(rewards, 0)  # What an ended episode earns.
    spread = float(np.ptp(rewards))
    # A reward that varies only by rounding is flat.
    return TRIVIAL_SHARE * task.steps * spread if spread > 1e-5 * np.abs(rewards).max() else math.inf
