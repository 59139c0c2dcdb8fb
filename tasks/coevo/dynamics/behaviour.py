"""A policy's behaviour: where its trajectories go in state space, whenever they get there."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.core.arrays import Doubles, Floats
from coevo.core.jit import kernel
from coevo.core.policy import Population
from coevo.dynamics.scoring import trajectories
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import checked_starts

_TRACED_VALUES = 2**21


def behaviours(simulator: Simulator, population: Population, starts: ArrayLike) -> Doubles:
    """A vector for each policy: the `destinations` of its episodes.

    The distance between two vectors is the root mean square, over starts, of that between destinations.
    """
    task = simulator.task
    states = checked_starts(task, starts)
    viability = None if task.viability is None else task.shape.cyclic + task.viability
    size = max(1, _TRACED_VALUES // (states.size * task.steps))
    parts = []
    for first in range(0, len(population), size):
        paths = trajectories(simulator, population[first : first + size], states)
        paths[..., task.shape.cyclic :] /= task.observation_sizes[2 * task.shape.cyclic :]
        parts.append(destinations(paths.reshape(-1, *paths.shape[2:]), task.shape.cyclic, viability))
    return np.concatenate(parts).reshape(len(population), -1) / math.sqrt(len(states))


def destinations(paths: Floats, cyclic: int, viability: int | None = None) -> Doubles:
    """The centre and spread of each variable, over the second half of each of (episodes, steps, variables).

    The result is (episodes, variables, 3): a centre in the plane, and the root mean square distance from it.
    An angle lies on the unit circle and a bounded variable on an axis. `viability` indexes the variables.
    """
    episodes, steps, variables = paths.shape
    if viability is None:
        lengths = np.full(episodes, steps, np.int64)
    else:
        lengths = (paths[:, :, viability] > -1).sum(axis=1, dtype=np.int64)
    found = np.empty((episodes, variables, 3))
    _summarise(np.ascontiguousarray(paths, np.float32), lengths, cyclic, found)
    return found


@kernel
def _summarise(paths: Floats, lengths: NDArray[np.int64], cyclic: int, found: Doubles) -> None:
    for episode in range(len(paths)):
        end = max(lengths[episode], 1)  # An episode that starts ended is at its start.
        count = end - end // 2
        for variable in range(paths.shape[2]):
            x = y = squares = 0.0
            for value in paths[episode, end // 2 : end, variable]:
                if variable < cyclic:
                    x, y, squares = x + math.cos(value), y + math.sin(value), squares + 1.0
                else:
                    x, squares = x + value, squares + np.float64(value) ** 2
            x, y = x / count, y / count
            found[episode, variable] = x, y, math.sqrt(max(squares / count - x * x - y * y, 0.0))
