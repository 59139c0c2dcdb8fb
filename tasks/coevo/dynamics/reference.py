"""Polynomial tasks on arrays of NumPy, torch or JAX, written to be read. Kernels are tested against it."""

import itertools
import math
from typing import Any

import numpy as np

from coevo.dynamics.polynomial import Polynomial
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.task import DynamicsTask

# Of any library that follows the array API. States and actions have their variables on the last axis.
Array = Any


def library_of(array: Array) -> Any:
    if isinstance(array, np.ndarray):
        return np
    # It is slow to load, and NumPy does without.
    from array_api_compat import array_namespace

    return array_namespace(array)


def like(values: object, array: Array) -> Array:
    """Constants with an array's library, type and device."""
    # JAX's traced arrays have no device.
    return library_of(array).asarray(values, dtype=array.dtype, device=getattr(array, "device", None))


def observe(task: DynamicsTask, states: Array) -> Array:
    """The sines, the cosines and then the other variables. This holds for a system too."""
    states = states if hasattr(states, "dtype") else np.asarray(states, np.float64)
    xp, angles = library_of(states), states[..., : task.shape.cyclic]
    return xp.concat([xp.sin(angles), xp.cos(angles), states[..., task.shape.cyclic :]], axis=-1)


def rates(task: DynamicsTask, states: Array, actions: Array) -> Array:
    """Each state variable's rate of change, before the walls act."""
    task.need_polynomials("a map of rates")
    xp, factors = library_of(states), _factors(task, states, actions)
    changes = [_evaluate(rate, factors) for rate in task.rates]
    if task.viability is not None:
        variable = task.shape.cyclic + task.viability
        changes[variable] = xp.clip(changes[variable], None, 0.0)
    return xp.stack(changes, axis=-1)


def advance(task: DynamicsTask, states: Array, actions: Array) -> Array:
    """The states one step later."""
    xp, cyclic, change = library_of(states), task.shape.cyclic, rates(task, states, actions)
    angles = states[..., :cyclic]
    bounded = xp.clip(states[..., cyclic:] + task.dt * change[..., cyclic:], -1.0, 1.0)
    if task.integrator == "semi-implicit":
        change = rates(task, xp.concat([angles, bounded], axis=-1), actions)
    return xp.concat([(angles + task.dt * change[..., :cyclic]) % math.tau, bounded], axis=-1)


def reward_rate(task: DynamicsTask, reward: ResolvedReward, states: Array, actions: Array) -> Array:
    """The reward per second. A step earns dt times its value at the state before the step."""
    xp, total = library_of(states), _evaluate(reward.rate, _factors(task, states, actions))
    if reward.bumps is not None:
        bumps = like(reward.bumps, states)
        gaps = observe(task, states)[..., None, :] - bumps[:, :-1]
        total = total + xp.sum(xp.exp(-xp.sum(gaps * gaps, axis=-1)) * bumps[:, -1], axis=-1)
    return total if reward.table is None else total + _interpolate(task, reward.table, states)


def _interpolate(task: DynamicsTask, table: Array, states: Array) -> Array:
    xp, values, total = library_of(states), like(table.ravel(), states), 0.0
    positions = [
        states[..., axis] * (nodes / math.tau)
        if axis < task.shape.cyclic
        else (states[..., axis] + 1) * ((nodes - 1) / 2)
        for axis, nodes in enumerate(table.shape)
    ]
    for corner in itertools.product((0, 1), repeat=table.ndim):
        weight: Array = 1.0
        index: Array = 0
        for position, upper, nodes in zip(positions, corner, table.shape, strict=True):
            share = position - (cell := xp.floor(position))
            weight = weight * (share if upper else 1 - share)
            index = index * nodes + (xp.astype(cell, xp.int32) + upper) % nodes
        total = total + weight * values[index]
    return total


def _factors(task: DynamicsTask, states: Array, actions: Array) -> Array:
    xp = library_of(states)
    return xp.concat([xp.clip(actions, -1.0, 1.0), observe(task, states)], axis=-1)


def _evaluate(polynomial: Polynomial, factors: Array) -> Array:
    total = library_of(factors).zeros_like(factors[..., 0])
    for coefficient, indices in polynomial:
        total = total + coefficient * math.prod(factors[..., index] for index in indices)
    return total
