"""Steps from given states under given actions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.core.arrays import Doubles, Floats, finite_array
from coevo.core.errors import InvalidArgument
from coevo.core.jit import inlined, kernel
from coevo.core.tiles import DEPTH, LANES, Rows, address, clip, rows, shifted
from coevo.dynamics.layout import episode_rows, tiled, untiled
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import checked_starts
from coevo.dynamics.step import Program, begin, hold, load_state, open_program, store_state


class Outcomes(NamedTuple):
    """The return and the length of one episode from each start."""

    returns: Doubles
    lengths: NDArray[Any]

    @staticmethod
    def join(tiles: list[Doubles], count: int) -> Outcomes:
        """The first `count` outcomes of tiles that each hold a row of returns and a row of lengths."""
        return Outcomes(*np.concatenate(tiles, axis=1)[:, :count])


def transition(
    simulator: Simulator, states: ArrayLike, actions: ArrayLike, steps: int = 1
) -> tuple[Floats, Floats]:
    """The states of a batch after some steps, and their rewards, exactly as scoring computes them.

    Actions run from -1 to 1, as a policy's do.
    """
    shape = simulator.task.shape
    before, chosen = checked_starts(simulator.task, states), finite_array("actions", actions, np.float32)
    if chosen.shape != (len(before), shape.actions):
        raise InvalidArgument(f"actions must have the shape {len(before), shape.actions}, not {chosen.shape}")
    tiles = tiled(np.concatenate([chosen, before], axis=1))
    step_tiles(simulator.words, tiles, episode_rows(simulator), steps)
    after = untiled(tiles, len(before))
    return after[:, shape.actions :], after[:, 0]


@kernel
def step_tiles(words: Floats, tiles: Floats, variables: Floats, steps: int) -> None:
    """Step tiles of actions and then states, in place. The total reward replaces the first action."""
    program, x = open_program(address(words)), rows(variables, LANES, DEPTH)
    for index in range(len(tiles)):
        step_tile(program, x, rows(tiles[index], LANES, DEPTH), steps)


@inlined
def step_tile(program: Program, x: Rows, tile: Rows, steps: int) -> None:
    for action in range(program.actions):
        x[action] = clip(tile[action], -1.0, 1.0)
    load_state(program, x, shifted(tile, program.actions))
    begin(program, x)
    tile[0] = hold(program, x, steps)
    store_state(program, x, shifted(tile, program.actions))
