"""A plan over a grid, and what the planner computes for one tile."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from coevo.core.arrays import Floats, Ints
from coevo.core.jit import inlined
from coevo.core.tiles import Pointer, Rows, Tile, maximum, shifted
from coevo.dynamics.grid import Grid
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.step import Program, hold, interpolate, load_state, state_row

DECISIONS_PER_STAGE = 4


class Plan(NamedTuple):
    """Values come from a `model` under its `actions`, each held for a `stage` of steps.

    `states` names the model's variables among the task's, and the controller picks from the task's `choices`.
    """

    model: Simulator
    states: Ints
    grid: Grid
    stage: int
    actions: Floats
    choices: Floats

    @property
    def stages(self) -> int:
        return math.ceil(self.model.task.steps / self.stage)

    @property
    def nodes(self) -> Floats:
        """The states of the closed grid, one to a row."""
        return _closed_states(self.grid)


@lru_cache(maxsize=16)
def _closed_states(grid: Grid) -> Floats:
    return np.stack([grid.close(axis).ravel() for axis in np.moveaxis(grid.states(), -1, 0)], axis=1)


@inlined
def best_value(model: Program, x: Rows, moves: Rows, count: int, grid: Pointer, later: Pointer) -> Tile:
    """The best of a node's moves. Each is its reward, a row for each further action, and where it leads."""
    best: Tile = x[model.one_row] - np.inf
    for _ in range(count):
        load_state(model, x, shifted(moves, model.actions))
        best = maximum(moves[0] + interpolate(model, x, grid, later), best)
        moves = shifted(moves, model.actions + model.cyclic + model.bounded)
    return best


@inlined
def decision_steps(stage: int) -> int:
    return (stage + DECISIONS_PER_STAGE - 1) // DECISIONS_PER_STAGE


@inlined
def outlook(left: int, stage: int) -> tuple[int, int]:
    """With so many steps left: the steps of a trial, and the stages that remain after it."""
    ahead = min(stage, left)
    return ahead, (left - ahead + stage // 2) // stage


@inlined
def try_choice(program: Program, x: Rows, trial: Rows, choice: Pointer, steps: int) -> Tile:
    """The reward for holding some actions. `trial` takes the state that this leads to."""
    for row in range(program.spare_row):
        trial[row] = x[row]
    for action in range(program.actions):
        trial[action] = choice[action]
    return hold(program, trial, steps)


@inlined
def value_of(
    program: Program, trial: Rows, model: Program, seen: Rows, states: Pointer, grid: Pointer, later: Pointer
) -> Tile:
    """What the model expects from a state of the task."""
    for variable in range(model.cyclic + model.bounded):
        seen[state_row(model, variable)] = trial[state_row(program, states[variable])]
    return interpolate(model, seen, grid, later)
