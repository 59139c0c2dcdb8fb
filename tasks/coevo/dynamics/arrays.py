"""A task's step as a pure function of arrays."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np

from coevo.core.errors import InvalidArgument
from coevo.dynamics import reference
from coevo.dynamics.reference import Array, library_of, like
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.systems.graph import CONSTANT, INPUT, RUNNING, Graph, meanings, step_graph
from coevo.dynamics.task import DynamicsTask

Stepped = tuple[Array, Array, Array]


def step_function(task: DynamicsTask, reward: ResolvedReward) -> Callable[[Array, Array], Stepped]:
    if task.system:
        own = partial(_step_system, task, step_graph(task.system, task.dt, task.integrator, own_units=True))
    else:
        own = partial(_step_polynomials, task, reward)

    def step(state: Array, action: Array) -> Stepped:
        wanted = (*state.shape[:-1], task.shape.states), (*state.shape[:-1], task.actions)
        if (tuple(state.shape), tuple(action.shape)) != wanted:
            raise InvalidArgument(
                f"states and actions need the shapes (..., {task.shape.states}) and (..., {task.actions}), "
                f"not {tuple(state.shape)} and {tuple(action.shape)}"
            )
        xp = library_of(state)
        state = state if xp.isdtype(state.dtype, "real floating") else xp.astype(state, xp.float32)
        return own(state, xp.astype(action, state.dtype))

    return step


def _step_polynomials(task: DynamicsTask, reward: ResolvedReward, state: Array, action: Array) -> Stepped:
    xp, after = library_of(state), reference.advance(task, state, action)
    earned = task.dt * reference.reward_rate(task, reward, state, action)
    if task.viability is None:
        return after, earned, xp.zeros_like(earned, dtype=xp.bool)
    fuel = task.shape.cyclic + task.viability
    return after, xp.where(state[..., fuel] > -1, earned, xp.zeros_like(earned)), after[..., fuel] <= -1


def _step_system(task: DynamicsTask, graph: Graph, state: Array, action: Array) -> Stepped:
    xp, cyclic = library_of(state), task.shape.cyclic
    known = xp.concat([action, reference.observe(task, state)], axis=-1)
    one = xp.ones_like(state[..., 0])
    inputs = [*(known[..., row] for row in range(known.shape[-1])), one]
    inputs += [*(state[..., row] for row in range(cyclic)), one * RUNNING]
    functions, values = meanings(xp), []
    # A division by zero ends the episode, and needs no warning.
    with np.errstate(all="ignore") if xp is np else nullcontext():
        for kind, operands, value in graph.operations:
            if kind in (INPUT, CONSTANT):
                values.append(inputs[int(value)] if kind == INPUT else like(value, state))
            else:
                values.append(functions[kind](*(values[each] for each in operands)))
    *rows, status, earned = (values[each] for each in graph.outputs)
    others, angles = rows[2 * cyclic : task.observations], rows[task.observations + 1 :]
    return xp.stack([*angles, *others], axis=-1), earned, status < RUNNING
