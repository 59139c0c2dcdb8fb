"""The reference controller of a small task: greedy on values from dynamic programming over a grid."""

import itertools

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.core.jit import kernel
from coevo.core.tiles import DEPTH, LANES, address, aligned_zeros, maximum, rows, shifted, where_less, widen
from coevo.dynamics.grid import Grid
from coevo.dynamics.layout import TILE, episode_rows, tiled
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.step import begin, interpolate, load_state, open_program, step
from coevo.dynamics.transitions import step_tiles

CYCLIC_NODES = 128
BOUNDED_NODES = 65
MAX_HORIZON = 1000  # Steps further from the end than this share one value function.
# Levels per action while planning and while acting, by the number of actions.
_LEVELS = {1: (9, 33), 2: (5, 9), 3: (3, 5)}


def fits_grid(shape: Shape) -> bool:
    return shape.states <= 2 and shape.actions in _LEVELS


def planned_returns(simulator: Simulator, starts: Floats) -> Doubles:
    """What the controller earns from each start."""
    task, shape = simulator.task, simulator.task.shape
    grid = Grid(shape.cyclic, (CYCLIC_NODES,) * shape.cyclic + (BOUNDED_NODES,) * shape.bounded)
    planning, acting = (_action_grid(levels, shape.actions) for levels in _LEVELS[shape.actions])
    states = np.stack([grid.close(axis).ravel() for axis in np.moveaxis(grid.states(), -1, 0)], axis=1)
    nodes, variables = tiled(states), episode_rows(shape)
    moves = aligned_zeros((len(nodes), len(planning), shape.actions + shape.states, TILE))
    moves[:, :, : shape.actions] = planning[:, :, None]
    moves[:, :, shape.actions :] = nodes[:, None]
    step_tiles(simulator.words, moves.reshape(-1, *moves.shape[2:]), variables)
    values = aligned_zeros((min(task.steps, MAX_HORIZON), len(nodes) * TILE))
    _back_up(simulator.words, grid.words(), moves, values, variables)
    tiles = tiled(starts)
    returns = aligned_zeros((len(tiles), TILE), np.float64)
    _act_greedily(
        simulator.words, grid.words(), values, acting, tiles, returns, variables, episode_rows(shape)
    )
    return returns.ravel()[: len(starts)]


def _action_grid(levels: int, actions: int) -> Floats:
    return np.array(list(itertools.product(np.linspace(-1, 1, levels), repeat=actions)), np.float32)


@kernel
def _back_up(words: Floats, grid: Floats, moves: Floats, values: Floats, variables: Floats) -> None:
    """Fill `values[n]`, the best return of n steps from each node."""
    program, x = open_program(address(words)), rows(variables, LANES, DEPTH)
    begin(program, x)
    for left in range(1, len(values)):
        later, now = address(values[left - 1]), rows(values[left], LANES, DEPTH)
        move = rows(moves, LANES, DEPTH)
        for tile in range(len(moves)):
            now[tile] = -np.inf
            for _ in range(moves.shape[1]):
                load_state(program, x, shifted(move, program.actions))
                now[tile] = maximum(move[0] + interpolate(program, x, address(grid), later), now[tile])
                move = shifted(move, moves.shape[2])


@kernel
def _act_greedily(
    words: Floats,
    grid: Floats,
    values: Floats,
    actions: Floats,
    starts: Floats,
    returns: Doubles,
    variables: Floats,
    trial_variables: Floats,
) -> None:
    program, totals = open_program(address(words)), rows(returns, LANES, DEPTH)
    x, trial = rows(variables, LANES, DEPTH), rows(trial_variables, LANES, DEPTH)
    for tile in range(len(starts)):
        state = rows(starts[tile], LANES, DEPTH)
        load_state(program, x, state)
        begin(program, x)
        for left in range(program.steps, 0, -1):
            later = address(values[min(left, len(values)) - 1])
            best = x[program.one_row] - np.inf
            for choice in range(len(actions)):
                for row in range(program.spare_row):
                    trial[row] = x[row]
                for action in range(program.actions):
                    trial[action] = actions[choice, action]
                worth = step(program, trial) + interpolate(program, trial, address(grid), later)
                for action in range(program.actions):
                    x[action] = where_less(best, worth, trial[action], x[action])
                best = maximum(worth, best)
            totals[tile] = totals[tile] + widen(step(program, x))
