"""The planner's advice: what each action is worth in a state, and the regret of the one that was taken."""

import numpy as np
from numpy.typing import ArrayLike

from coevo.core import pool
from coevo.core.arrays import Floats, Ints, finite_array
from coevo.core.episodes import Longs
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.jit import kernel
from coevo.core.tiles import DEPTH, LANES, address, rows
from coevo.dynamics.advice import Advice, listed_steps
from coevo.dynamics.layout import episode_rows, tiled
from coevo.dynamics.planning import MAX_ACTIONS, RESOLUTIONS, Resolution, fits_grid, make_plan, node_values
from coevo.dynamics.plans import outlook, value_of
from coevo.dynamics.reduction import without_idle
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import checked_starts
from coevo.dynamics.step import begin, open_program
from coevo.dynamics.transitions import step_tile


class Advisor:
    """Plans once for a polynomial task, on the reference's grid or another, and then advises on any state.

    `steps` counts those that it has simulated.

    Examples:
        >>> from coevo.dynamics.rewards import simulator_for
        >>> advisor = coevo.dynamics.Advisor(simulator_for(coevo.load_task("pendulum")))
        >>> advice = advisor.advise([[1.7, 0.0], [1.7, 0.0]], actions=[[-1.0], [1.0]])
        >>> advice.values.shape, bool(advice.regrets[0] < advice.regrets[1])
        ((2, 17), True)
    """

    def __init__(self, simulator: Simulator, resolution: Resolution | None = None) -> None:
        simulator.task.need_polynomials("the planner's advice")
        model = without_idle(simulator)
        if not fits_grid(shape := model.simulator.task.shape):
            raise InvalidArgument(
                f"the planner's grid covers {max(RESOLUTIONS)} state variables and {MAX_ACTIONS} actions, "
                f"but {shape.states} and {shape.actions} affect this task's reward"
            )
        self._simulator, self._plan = simulator, make_plan(simulator.task, model, resolution)
        self._values = node_values(self._plan)
        self.steps = len(self._plan.nodes) * len(self._plan.actions) * self._plan.stage

    def advise(
        self, states: ArrayLike, actions: ArrayLike | None = None, steps_left: ArrayLike | None = None
    ) -> Advice:
        """`steps_left` is one number or one for each state, and by default a whole episode."""
        task, choices = self._simulator.task, self._plan.choices
        given = checked_starts(task, states)
        left = self._checked_steps(task.steps if steps_left is None else steps_left, len(given))
        tried = np.broadcast_to(choices, (len(given), *choices.shape))
        if actions is not None:
            taken = finite_array("actions", actions, np.float32)
            if taken.shape != (len(given), task.actions):
                raise InvalidArgument(
                    f"actions must have the shape {len(given), task.actions}, not {taken.shape}"
                )
            tried = np.concatenate([tried, taken[:, None]], axis=1)
        worths = np.empty(tried.shape[:2], np.float32)
        order = np.argsort(left, kind="stable")
        for alike in np.split(order, np.flatnonzero(np.diff(left[order])) + 1):
            pool.check_cancelled()
            worths[alike] = self._worths(given[alike], tried[alike], int(left[alike[0]]))
        regrets = None if actions is None else worths.max(axis=1) - worths[:, -1]
        return Advice(choices.copy(), worths[:, : len(choices)], self._plan.stage, regrets)

    def _checked_steps(self, steps: ArrayLike, count: int) -> Longs:
        left = listed_steps(steps)
        check_count("steps_left", int(left.max(initial=0)), 0, self._simulator.task.steps)
        if len(left) not in (1, count):
            raise InvalidArgument(f"{count:,} states need as many steps_left, or one for all")
        return np.broadcast_to(left, count)

    def _worths(self, states: Floats, actions: Floats, left: int) -> Floats:
        plan, (count, each, _) = self._plan, actions.shape
        tiles = tiled(
            np.concatenate([actions.reshape(count * each, -1), states.repeat(each, axis=0)], axis=1)
        )
        ahead, stages = outlook(left, plan.stage)
        planned = (plan.model.words, plan.states, plan.grid.words(), self._values[stages], ahead)
        _try(self._simulator.words, *planned, tiles, episode_rows(self._simulator), episode_rows(plan.model))
        self.steps += count * each * ahead
        return tiles[:, 0].ravel()[: count * each].reshape(count, each)


@kernel
def _try(
    words: Floats,
    model_words: Floats,
    states: Ints,
    grid: Floats,
    later: Floats,
    ahead: int,
    tiles: Floats,
    variables: Floats,
    model_variables: Floats,
) -> None:
    """Tiles hold actions and then states. What holding those actions is worth replaces the first."""
    program, model = open_program(address(words)), open_program(address(model_words))
    x, seen = rows(variables, LANES, DEPTH), rows(model_variables, LANES, DEPTH)
    begin(model, seen)
    for index in range(len(tiles)):
        tile = rows(tiles[index], LANES, DEPTH)
        step_tile(program, x, tile, ahead)
        tile[0] = tile[0] + value_of(program, x, model, seen, address(states), address(grid), address(later))
