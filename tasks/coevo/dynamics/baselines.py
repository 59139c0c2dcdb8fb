"""A task's random and reference returns, which put every task's scores on one scale."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.core.arrays import Floats
from coevo.core.breeding import random_population
from coevo.core.policy import DEFAULT_HIDDEN, Population
from coevo.core.scale import Baselines, Scale
from coevo.dynamics.controller import reference_outcomes
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.stability import is_stable
from coevo.dynamics.starts import checked_starts, evaluation_starts, search_starts, spread_points
from coevo.dynamics.task import DynamicsTask
from coevo.dynamics.transitions import Outcomes, transition

RANDOM_POLICIES = 64
TRIVIAL_SHARE, SYSTEM_TRIVIAL_SHARE = 0.05, 0.001
# An episode ends at once if it lasts no more than these steps, or this share of the task's.
AT_ONCE_STEPS, AT_ONCE_SHARE = 5, 0.005
NEARLY_ALL = 0.8
_RANGE_SAMPLES = 4096


def random_policies(shape: Shape) -> Population:
    """The fixed, freshly initialised policies whose mean return is a task's random return."""
    return random_population((shape.observations, *DEFAULT_HIDDEN, shape.actions), RANDOM_POLICIES, seed=0)


def compute_baselines(simulator: Simulator) -> Baselines:
    """The scales on a task's search starts and evaluation starts."""
    task = simulator.task
    (search, evaluation), method = _scales(simulator, [search_starts(task), evaluation_starts(task)])
    # The search starts decide for both, unless the others leave almost no gap to score by.
    trivial = search.trivial or evaluation.gap < search.gap / 10
    evaluation = Scale(evaluation.random_return, evaluation.reference_return, trivial)
    return Baselines(search, evaluation, method)


def compute_scale(simulator: Simulator, starts: ArrayLike) -> Scale:
    """The scale on any other starts."""
    (scale,), _ = _scales(simulator, [checked_starts(simulator.task, starts)])
    return scale


def _scales(simulator: Simulator, groups: list[Floats]) -> tuple[list[Scale], str]:
    """The scale on each group of starts, and the reference's method."""
    task, starts = simulator.task, np.concatenate(groups)
    random = score(simulator, random_policies(task.shape), starts)
    reference, method = reference_outcomes(simulator, starts)
    least_gap = _least_gap(simulator, reference) if is_stable(task) else math.inf
    scales = []
    for first, end in pairwise(np.cumsum([0, *map(len, groups)])):
        low = float(random.returns[:, first:end].mean(axis=0).mean())
        high = float(reference.returns[first:end].mean())
        # A system may be meant to fail at once under a poor policy.
        judged: list[Any] = [reference] if task.system else [random, reference]
        brief = any(_end_at_once(task, each.lengths[..., first:end]) for each in judged)
        scales.append(Scale(low, high, high - low < least_gap or brief))
    return scales, method


def _end_at_once(task: DynamicsTask, lengths: NDArray[Any]) -> bool:
    """Whether nearly all of these episodes end so soon that only their first actions count."""
    at_once = min(max(AT_ONCE_STEPS, task.steps * AT_ONCE_SHARE), task.steps / 2)
    return bool(np.mean(lengths <= at_once) >= NEARLY_ALL)


def _least_gap(simulator: Simulator, reference: Outcomes) -> float:
    """The gap under which a task is trivial: a share of its duration times its reward rate's range."""
    task = simulator.task
    if task.system:
        # Its rewards have no known range.
        return SYSTEM_TRIVIAL_SHARE * float(np.abs(reference.returns).mean()) + 1e-30
    _, rewards = transition(simulator, *spread_points(task, _RANGE_SAMPLES))
    if task.viability is not None:
        rewards = np.append(rewards, 0)  # What an ended episode earns.
    spread = float(np.ptp(rewards))
    # A reward that varies only by rounding is flat.
    return TRIVIAL_SHARE * task.steps * spread if spread > 1e-5 * np.abs(rewards).max() else math.inf
