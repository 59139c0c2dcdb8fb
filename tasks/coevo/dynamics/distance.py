"""How far apart two tasks of one shape are: 0 for copies, and about 1 for unrelated ones."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import Doubles
from coevo.dynamics import reference
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.starts import even_points
from coevo.dynamics.systems.system import System
from coevo.dynamics.task import DynamicsTask

DISTINCT = 0.5
_POINTS = 256


def field_of(task: DynamicsTask) -> Doubles:
    """The task's equations, with a polynomial reward, at fixed states and actions: (equations, points)."""
    if task.system:
        return _parameter_field(task.system)
    states, actions = _points(task.shape)
    reward = reference.reward_rate(task, ResolvedReward(task.reward.rate), states, actions)
    return np.vstack([reference.rates(task, states, actions).T, reward])


def _parameter_field(system: System) -> Doubles:
    """A system's variants differ in their parameters. Each is an angle here, of up to half a turn."""
    ends = [np.array([*each.range, each.value]) for each in system.varied if each.range]
    scaled = [np.log(own) if each.log else own for each, own in zip(system.varied, ends, strict=True)]
    angles = np.array([math.pi * (value - low) / (high - low) for low, high, value in scaled] or [0.0])
    return np.column_stack([np.cos(angles), np.sin(angles)])


@cache
def _points(shape: Shape) -> tuple[Doubles, Doubles]:
    points = even_points(_POINTS, shape.states + shape.actions) * 2 - 1
    points[:, : shape.cyclic] = (points[:, : shape.cyclic] + 1) * math.pi
    return points[:, : shape.states], points[:, shape.states :]


def distances(field: Doubles, others: ArrayLike) -> Doubles:
    """To each other field: the root of sum((f - g)^2) / sum(f^2 + g^2), averaged over the equations."""
    stacked = np.reshape(others, (-1, *field.shape))
    sizes = np.square(field).sum(axis=1) + np.square(stacked).sum(axis=2)
    shares = np.divide(
        np.square(stacked - field).sum(axis=2), sizes, out=np.zeros_like(sizes), where=sizes > 0
    )
    return np.asarray(np.sqrt(shares).sum(axis=1) / np.maximum(1, (sizes > 0).sum(axis=1)))


def diversity(tasks: Sequence[DynamicsTask]) -> float | None:
    """The mean distance between the tasks."""
    fields = [field_of(task) for task in tasks]
    pairs = list(chain.from_iterable(distances(each, fields[:place]) for place, each in enumerate(fields)))
    return float(np.mean(pairs)) if pairs else None
