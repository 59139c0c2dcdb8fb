"""A plain float64 simulator, written to be read. The kernels are tested against it."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import Doubles
from coevo.dynamics.polynomial import Polynomial
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.task import DynamicsTask


def observe(task: DynamicsTask, states: ArrayLike) -> Doubles:
    """sin C, cos C and B of states (..., variables)."""
    angles, bounded = np.split(np.asarray(states, np.float64), [task.shape.cyclic], axis=-1)
    return np.concatenate([np.sin(angles), np.cos(angles), bounded], axis=-1)


def rates(task: DynamicsTask, states: Doubles, actions: Doubles) -> Doubles:
    """Each state variable's rate of change, before the walls act."""
    result = np.stack([_evaluate(task, rate, states, actions) for rate in task.rates], axis=-1)
    if task.viability is not None:
        variable = task.shape.cyclic + task.viability
        result[..., variable] = np.minimum(result[..., variable], 0)
    return result


def advance(task: DynamicsTask, states: Doubles, actions: Doubles) -> Doubles:
    """The states one step later."""
    cyclic = task.shape.cyclic
    change = rates(task, states, actions)
    after = np.array(states, np.float64)
    after[..., cyclic:] = np.clip(states[..., cyclic:] + task.dt * change[..., cyclic:], -1, 1)
    if task.integrator == "semi-implicit":
        change = rates(task, after, actions)
    after[..., :cyclic] = (states[..., :cyclic] + task.dt * change[..., :cyclic]) % math.tau
    return after


def reward_rate(task: DynamicsTask, reward: ResolvedReward, states: Doubles, actions: Doubles) -> Doubles:
    """The reward per second. A step earns dt times its value at the state before the step."""
    total = _evaluate(task, reward.rate, states, actions)
    if reward.bumps is not None:
        gaps = observe(task, states)[..., None, :] - reward.bumps[:, :-1]
        total += np.exp(-np.square(gaps).sum(axis=-1)) @ reward.bumps[:, -1]
    if reward.table is not None:
        nodes, cyclic = np.array(reward.table.shape), np.arange(task.shape.states) < task.shape.cyclic
        positions = np.where(cyclic, states * nodes / math.tau, (states + 1) * (nodes - 1) / 2)
        cells = np.floor(positions).astype(int)
        for corner in itertools.product((0, 1), repeat=len(nodes)):
            weights = np.prod(1 - np.abs(cells + corner - positions), axis=-1)
            total += weights * reward.table[tuple(np.moveaxis((cells + corner) % nodes, -1, 0))]
    return total


def _evaluate(task: DynamicsTask, polynomial: Polynomial, states: Doubles, actions: Doubles) -> Doubles:
    factors = np.concatenate([np.clip(actions, -1, 1), observe(task, states)], axis=-1)
    total = np.zeros(factors.shape[:-1])
    for coefficient, indices in polynomial:
        total += coefficient * factors[..., list(indices)].prod(axis=-1)
    return total
