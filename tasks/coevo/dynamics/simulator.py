"""A task and its resolved reward, checked and encoded as the data that kernels interpret."""

from functools import lru_cache

import numpy as np

from coevo.core.arrays import Floats, finite_array
from coevo.core.errors import InvalidArgument
from coevo.dynamics.grid import Grid
from coevo.dynamics.polynomial import Polynomial, Shape, canonical
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.systems.bytecode import assemble
from coevo.dynamics.systems.graph import step_graph
from coevo.dynamics.systems.system import System
from coevo.dynamics.task import DynamicsTask

MAX_TABLE_NODES = 2**24  # Kernels compute a node's index in float32.


class Simulator:
    """Kernels check no index, so everything that they read is checked here, once.

    `words` is float32, with int32 values among it. `step.open_program` reads its header. A `dt` is for
    trying another step than the task's. A tile of episodes needs `rows` rows.
    """

    def __init__(self, task: DynamicsTask, reward: ResolvedReward, dt: float | None = None) -> None:
        self.task = task
        self.reward = reward
        shape = task.shape
        bumps, table = _bumps(reward, shape), _table(reward, shape)
        polynomials = [_polynomial(rate, shape) for rate in (*task.rates, canonical(reward.rate, shape))]
        viability = -1 if task.viability is None else task.viability
        settings = [shape.cyclic, shape.bounded, shape.actions, task.steps]
        settings += [task.integrator == "semi-implicit", viability, len(bumps), bool(table.size)]
        system, self.rows = np.empty(0, np.float32), row_count(shape)
        if task.system:
            system, self.rows = _system(task.system, dt or task.dt, task.integrator)
        settings.append(bool(task.system))
        parts = [bumps.ravel(), table, system, *polynomials]
        offsets = len(settings) + 1 + len(parts) + np.cumsum([0] + [len(part) for part in parts[:-1]])
        header = [_integers(settings), np.array([dt or task.dt], np.float32), _integers(offsets)]
        self.words: Floats = np.concatenate([*header, *parts])


def row_count(shape: Shape) -> int:
    """The rows that a tile of episodes needs for polynomials."""
    return shape.factors + 1 + shape.cyclic + shape.states


# A new task is checked, measured for its work and then simulated, and each of those needs this.
@lru_cache(maxsize=16)
def _system(system: System, dt: float, integrator: str) -> tuple[Floats, int]:
    """Both ends of each variable's start and then a step's instructions, and the rows that they need."""
    code, rows = assemble(step_graph(system, dt, integrator), len(system.actions))
    return np.append(np.array([each.start for each in system.states], np.float32), code), rows


def _integers(values: object) -> Floats:
    return np.array(values, np.int32).view(np.float32)


def _polynomial(polynomial: Polynomial, shape: Shape) -> Floats:
    """The number of terms; then for each its coefficient, its size in words and its factors' rows.

    The constant 1 pads a term to one factor or three, which a kernel then loads without waiting on a loop.
    """
    words = [len(polynomial)]
    for coefficient, factors in polynomial:
        rows = (*factors, shape.factors) if len(factors) in (0, 2) else factors
        words += [int(np.float32(coefficient).view(np.int32)), 2 + len(rows), *rows]
    return _integers(words)


def _bumps(reward: ResolvedReward, shape: Shape) -> Floats:
    width = shape.observations + 1
    bumps = finite_array(
        "reward bumps", np.empty((0, width)) if reward.bumps is None else reward.bumps, np.float32
    )
    if bumps.ndim != 2 or bumps.shape[1] != width:
        raise InvalidArgument(f"reward bumps must have the shape (bumps, {width}), not {bumps.shape}")
    return bumps


def _table(reward: ResolvedReward, shape: Shape) -> Floats:
    if reward.table is None:
        return np.empty(0, np.float32)
    table = finite_array("a reward table's values", reward.table, np.float32)
    grid = Grid(shape.cyclic, table.shape)
    if table.ndim != shape.states or min(table.shape) < 2 or np.prod(grid.closed_nodes) > MAX_TABLE_NODES:
        raise InvalidArgument(
            f"a reward table needs {shape.states} axes of 2 or more nodes, and at most "
            f"{MAX_TABLE_NODES:,} nodes in all; this one has the shape {table.shape}"
        )
    return np.concatenate([grid.words(), grid.close(table).ravel()])
