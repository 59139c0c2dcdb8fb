"""A planner for the reference: greedy on values from dynamic programming over a grid.

Interpolation blurs the values at every backup, most of all where a step moves only a fraction of a cell.
So one backup covers a stage of several steps, during which the actions are held.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.jit import kernel
from coevo.core.tiles import DEPTH, LANES, address, aligned_zeros, maximum, rows, shifted, where_less, widen
from coevo.dynamics.grid import Grid
from coevo.dynamics.layout import TILE, episode_rows, tiled
from coevo.dynamics.plans import Plan, best_value, decision_steps, outlook, try_choice, value_of
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.reduction import Reduced
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import spread_points
from coevo.dynamics.step import begin, load_state, open_program, running, step
from coevo.dynamics.task import DynamicsTask
from coevo.dynamics.transitions import Outcomes, step_tiles, transition


class Resolution(NamedTuple):
    """Nodes along each kind of variable, levels of a lone action, and the most stages in an episode."""

    cyclic: int
    bounded: int
    levels: int
    stages: int


# By the number of state variables.
RESOLUTIONS = {
    1: Resolution(512, 257, 9, 1000),
    2: Resolution(128, 65, 9, 500),
    3: Resolution(48, 33, 5, 200),
    4: Resolution(20, 15, 5, 60),
}
FINE = Resolution(256, 129, 5, 500)
MAX_ACTIONS = 3
MIN_STAGES = 50
# The share of its range that the fastest variable should cross in a stage.
STAGE_TRAVEL = 0.08
# Of the drift. The built-in pendulum's actions have about a quarter.
WEAK_PUSH = 0.08
_PROBES = 256


def fits_grid(shape: Shape) -> bool:
    return shape.states in RESOLUTIONS and shape.actions <= MAX_ACTIONS


def make_plan(task: DynamicsTask, model: Reduced, resolution: Resolution | None = None) -> Plan:
    shape = model.simulator.task.shape
    resolution = resolution or RESOLUTIONS[shape.states]
    grid = Grid(shape.cyclic, (resolution.cyclic,) * shape.cyclic + (resolution.bounded,) * shape.bounded)
    stage = max(_natural_stage(model.simulator), math.ceil(task.steps / resolution.stages))
    # Each further action multiplies the choices, so each gets fewer levels.
    levels = max(3, (resolution.levels - 1) // 2 ** (shape.actions - 1) + 1)
    own_choices = _action_grid(2 * levels - 1, shape.actions)
    choices = np.zeros((len(own_choices), task.actions), np.float32)
    choices[:, model.actions] = own_choices
    states = np.array(model.states, np.int32)
    return Plan(model.simulator, states, grid, stage, _action_grid(levels, shape.actions), choices)


def planned_outcomes(
    simulator: Simulator, model: Reduced, starts: Floats, resolution: Resolution | None = None
) -> Outcomes:
    """How the controller fares on a task from each start, with values computed on a model of that task."""
    plan = make_plan(simulator.task, model, resolution)
    planned = (plan.model.words, plan.states, plan.grid.words(), node_values(plan), plan.stage, plan.choices)

    def play(states: Floats) -> Doubles:
        totals = aligned_zeros((2, TILE), np.float64)
        buffers = episode_rows(simulator), episode_rows(simulator), episode_rows(model.simulator)
        _act_greedily(simulator.words, *planned, states, totals, *buffers)
        return totals

    return Outcomes.join(pool.parallel_map(play, list(tiled(starts))), len(starts))


def is_underpowered(simulator: Simulator) -> bool:
    """Whether the actions do little against the drift, so that a plan needs a fine grid."""
    states, actions = spread_points(simulator.task, _PROBES)
    pushed, drifted = (transition(simulator, states, each)[0] for each in (actions, 0 * actions))
    shape = simulator.task.shape
    return 0 < _travel(shape, drifted, pushed) < WEAK_PUSH * _travel(shape, states, drifted)


def _natural_stage(simulator: Simulator) -> int:
    """The steps that it typically takes to travel `STAGE_TRAVEL`."""
    task = simulator.task
    states, actions = spread_points(task, _PROBES)
    travel = max(_travel(task.shape, states, transition(simulator, states, actions)[0]), 1e-9)
    return max(1, min(round(STAGE_TRAVEL / travel), task.steps // MIN_STAGES))


def _travel(shape: Shape, before: Floats | Doubles, after: Floats) -> float:
    """The share of its range by which the fastest variable moves, on average."""
    moves = np.abs(after - before, dtype=np.float64)
    turns = moves[:, : shape.cyclic] / math.tau
    shares = np.concatenate([np.minimum(turns, 1 - turns), moves[:, shape.cyclic :] / 2], axis=1)
    return float(shares.max(axis=1).mean())


def _action_grid(levels: int, actions: int) -> Floats:
    return np.array(list(itertools.product(np.linspace(-1, 1, levels), repeat=actions)), np.float32)


def node_values(plan: Plan) -> Floats:
    """For each number of stages, the best return of that many from each node."""
    simulator, actions, shape = plan.model, plan.actions, plan.model.task.shape
    nodes, variables = tiled(plan.nodes), episode_rows(simulator)
    moves = aligned_zeros((len(nodes), len(actions), shape.actions + shape.states, TILE))
    moves[:, :, : shape.actions] = actions[:, :, None]
    moves[:, :, shape.actions :] = nodes[:, None]
    step_tiles(simulator.words, moves.reshape(-1, *moves.shape[2:]), variables, plan.stage)
    values = aligned_zeros((plan.stages + 1, len(nodes) * TILE))
    axes = plan.grid.words()
    for later, now in itertools.pairwise(values):
        pool.check_cancelled()
        _back_up(simulator.words, axes, moves, later, now, variables)
    return values


@kernel
def _back_up(
    words: Floats, grid: Floats, moves: Floats, later: Floats, values: Floats, variables: Floats
) -> None:
    program, x = open_program(address(words)), rows(variables, LANES, DEPTH)
    begin(program, x)
    now, move = rows(values, LANES, DEPTH), rows(moves, LANES, DEPTH)
    for tile in range(len(moves)):
        own = shifted(move, tile * moves.shape[1] * moves.shape[2])
        now[tile] = best_value(program, x, own, moves.shape[1], address(grid), address(later))


@kernel
def _act_greedily(
    words: Floats,
    model_words: Floats,
    model_states: Ints,
    grid: Floats,
    values: Floats,
    stage: int,
    actions: Floats,
    starts: Floats,
    sums: Doubles,
    variables: Floats,
    trial_variables: Floats,
    model_variables: Floats,
) -> None:
    """Hold each action for a stage in trial, and take the best for a part of that time."""
    program, model = open_program(address(words)), open_program(address(model_words))
    x, trial = rows(variables, LANES, DEPTH), rows(trial_variables, LANES, DEPTH)
    seen, totals = rows(model_variables, LANES, DEPTH), rows(sums, LANES, DEPTH)
    load_state(program, x, rows(starts, LANES, DEPTH))
    begin(program, x)
    begin(model, seen)
    stride = decision_steps(stage)
    for left in range(program.steps, 0, -stride):
        ahead, stages = outlook(left, stage)
        later = address(values[stages])
        best = x[program.one_row] - np.inf
        for choice in range(len(actions)):
            worth = try_choice(program, x, trial, shifted(address(actions), choice * program.actions), ahead)
            worth = worth + value_of(program, trial, model, seen, address(model_states), address(grid), later)
            for action in range(program.actions):
                x[action] = where_less(best, worth, trial[action], x[action])
            best = maximum(worth, best)
        for _ in range(min(stride, left)):
            totals[1] = totals[1] + widen(running(program, x))
            totals[0] = totals[0] + widen(step(program, x))
