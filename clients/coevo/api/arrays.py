"""`coevo.array_step`."""

from collections.abc import Callable
from pathlib import Path

from coevo.api.connection import load_task
from coevo.dynamics.arrays import Stepped, step_function
from coevo.dynamics.reference import Array
from coevo.dynamics.resolved import ResolvedReward
from coevo.families.base import Task
from coevo.families.catalog import DYNAMICS


def array_step(task: Task | str | Path) -> Callable[[Array, Array], Stepped]:
    """A dynamics task's step, as a pure function `(state, action) -> (state, reward, terminated)`.

    It takes arrays of NumPy, torch or JAX, on any device, with the variables on the last axis. It can be
    compiled, batched and differentiated. A state lists the angles and then the other variables, and actions
    are in the task's own units. It counts no steps and resets nothing.

    Raises:
        InvalidArgument: The task is no dynamics task.

    Examples:
        >>> import numpy as np
        >>> state, reward, terminated = coevo.array_step("cart-pole")(np.zeros((8, 4)), np.ones((8, 1)))
        >>> state.shape, float(reward[0]), bool(terminated.any())
        ((8, 4), 1.0, False)
    """
    task = DYNAMICS.check(load_task(task), "array_step")
    return step_function(task, ResolvedReward() if task.system else DYNAMICS.simulator(task).reward)
