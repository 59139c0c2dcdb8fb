"""The states that episodes start from."""

import math

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import Doubles, Floats, finite_array
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.seeds import generator
from coevo.dynamics.task import DynamicsTask

SEARCH_EPISODES = 25
EVALUATION_EPISODES = 100
MAX_EPISODES = 2**22


def even_points(count: int, dimensions: int) -> Doubles:
    """Evenly spread points in the unit cube, none of them on a simple fraction of a side.

    The first coordinate has equal steps. The others step by powers of the generalised golden ratio.
    """
    ratio = 2.0
    for _ in range(64):
        ratio = (1 + ratio) ** (1 / max(dimensions, 2))
    strides = np.concatenate([[1 / count], ratio ** -np.arange(1.0, dimensions)])
    return np.asarray((np.arange(count)[:, None] + 1 / math.sqrt(5)) * strides % 1)


def search_starts(task: DynamicsTask, count: int = SEARCH_EPISODES) -> Floats:
    """The fixed starts of a search. They avoid B = 0 and right angles, where many tasks are stuck."""
    check_count("the number of episodes", count, 1, MAX_EPISODES)
    return _states(task, even_points(count, task.shape.states))


def random_starts(task: DynamicsTask, seed: int, count: int) -> Floats:
    """Starts drawn evenly from the state space."""
    check_count("the number of episodes", count, 1, MAX_EPISODES)
    return _states(task, generator(seed, "starts").random((count, task.shape.states)))


def evaluation_starts(task: DynamicsTask, seed: int | None = None) -> Floats:
    """A task's held-out starts. Without a `seed` they are fixed, so asking again brings no luck."""
    return random_starts(task, int(task.id[:12], 16) if seed is None else seed, EVALUATION_EPISODES)


def spread_points(task: DynamicsTask, count: int) -> tuple[Doubles, Doubles]:
    """Evenly spread states of running episodes, and actions. Some of both lie on the walls."""
    shape = task.shape
    points = even_points(count, shape.states + shape.actions)
    others = np.clip((points[:, shape.cyclic :] - 0.5) * 2.2, -1, 1)
    if task.viability is not None:
        others[:, task.viability] = np.maximum(others[:, task.viability], -0.999)
    states = np.concatenate([points[:, : shape.cyclic] * math.tau, others[:, : shape.bounded]], axis=1)
    return states, others[:, shape.bounded :]


def checked_starts(task: DynamicsTask, starts: ArrayLike) -> Floats:
    """Given starts, fit for a kernel."""
    shape = task.shape
    states = finite_array("starts", starts, np.float32)
    if states.ndim != 2 or states.shape[1] != shape.states or not 0 < len(states) <= MAX_EPISODES:
        raise InvalidArgument(
            f"starts must have the shape (1 to {MAX_EPISODES:,} episodes, {shape.states}): cyclic variables, "
            f"then bounded ones; these have the shape {states.shape}"
        )
    if task.system:
        return _confined(task, states)
    if np.abs(states[:, shape.cyclic :]).max(initial=0) > 1:
        raise InvalidArgument("a bounded variable must start within [-1, 1]")
    return states


def _confined(task: DynamicsTask, states: Floats) -> Floats:
    """A system's states with their angles wrapped. The other variables must be within their ranges."""
    angles, others = np.split(states, [cyclic := task.shape.cyclic], axis=1)
    ranges = np.array(task.observation_ranges[2 * cyclic :], np.float32).reshape(-1, 2)
    for place in np.flatnonzero(((others < ranges[:, 0]) | (others > ranges[:, 1])).any(axis=0)):
        low, high = ranges[place]
        raise InvalidArgument(f"{task.state_names[cyclic + place]} must start within [{low:g}, {high:g}]")
    wrapped = (angles.astype(np.float64) + math.pi) % math.tau - math.pi
    return np.concatenate(
        [np.where(np.abs(angles) > math.pi, wrapped, angles), others], axis=1, dtype=np.float32
    )


def _states(task: DynamicsTask, points: Doubles) -> Floats:
    if task.system:
        low, high = np.transpose([each.start for each in task.system.states])
        return _confined(task, (low + points * (high - low)).astype(np.float32))
    cyclic = task.shape.cyclic
    states = np.concatenate(
        [points[:, :cyclic] * math.tau, points[:, cyclic:] * 2 - 1], axis=1, dtype=np.float32
    )
    if task.viability is not None:
        states[:, cyclic + task.viability] = 1
    return states
