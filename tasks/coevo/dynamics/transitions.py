"""Single steps from given states under given actions."""

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import Floats, finite_array
from coevo.core.errors import InvalidArgument
from coevo.core.jit import kernel
from coevo.core.tiles import DEPTH, LANES, address, clip, rows, shifted
from coevo.dynamics.layout import episode_rows, tiled, untiled
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import checked_starts
from coevo.dynamics.step import begin, load_state, open_program, step, store_state


def transition(simulator: Simulator, states: ArrayLike, actions: ArrayLike) -> tuple[Floats, Floats]:
    """The next states and the rewards of a batch, exactly as scoring computes them."""
    shape = simulator.task.shape
    before, chosen = checked_starts(simulator.task, states), finite_array("actions", actions, np.float32)
    if chosen.shape != (len(before), shape.actions):
        raise InvalidArgument(f"actions must have the shape {len(before), shape.actions}, not {chosen.shape}")
    tiles = tiled(np.concatenate([chosen, before], axis=1))
    step_tiles(simulator.words, tiles, episode_rows(shape))
    after = untiled(tiles, len(before))
    return after[:, shape.actions :], after[:, 0]


@kernel
def step_tiles(words: Floats, tiles: Floats, variables: Floats) -> None:
    """Step tiles of actions and then states, in place. The reward replaces the first action."""
    program, x = open_program(address(words)), rows(variables, LANES, DEPTH)
    for index in range(len(tiles)):
        tile = rows(tiles[index], LANES, DEPTH)
        for action in range(program.actions):
            x[action] = clip(tile[action], -1.0, 1.0)
        load_state(program, x, shifted(tile, program.actions))
        begin(program, x)
        tile[0] = step(program, x)
        store_state(program, x, shifted(tile, program.actions))
