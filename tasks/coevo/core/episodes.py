"""A batch of episodes: all that the stream and the adapters know of a task family."""

import math
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.core.arrays import Doubles, Floats, Ints, finite_array
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.seeds import MAX_SEED

Bools = NDArray[np.bool_]
Longs = NDArray[np.int64]

# When a slot's next episode begins: only at a reset, in the step that ends the last, or in the step after.
AUTORESETS = ("disabled", "same-step", "next-step")
# What a call of a batch's kernel does: step under one of those, or only begin episodes.
DISABLED, SAME_STEP, NEXT_STEP, RESET = range(4)
# Why an episode ended: for any task, then on terrain, then for a system. Results hold an index into these.
CAUSES = ("time", "finished", "fell", "reversed", "stuck", "terminated", "not finite")
SYSTEM_CAUSES = np.array([CAUSES.index(each) for each in ("time", "terminated", "not finite")], np.int32)
MAX_SLOTS = 2**16
MAX_TASKS = 1000
MAX_TIME_LIMIT = 2**31 - 1


@dataclass(frozen=True, eq=False)
class EndedEpisodes:
    """The episodes that one call ended. A return is the float64 sum of the float32 rewards.

    Only terrain has `progress`, the share of the distance reached. Terrain and systems have `causes`.
    """

    slots: Ints
    task_ids: Sequence[str]
    seeds: Longs
    lengths: Ints
    returns: Doubles
    final_observations: Floats
    progress: Doubles | None = None
    causes: Ints | None = None


class Batch(Protocol):
    """Slots that each run one episode at a time, on tasks of one shape.

    An episode's seed fixes its start, its draw from the batch's tasks, and the slot's next seed.
    The arrays have a row per slot, and are valid until the next call. `action_range` holds the lowest and the
    highest actions, or is None where they run from -1 to 1.
    """

    action_size: int
    action_range: Floats | None
    observations: Floats
    rewards: Floats
    terminated: Bools
    truncated: Bools

    def step(self, actions: ArrayLike) -> EndedEpisodes | None:
        """Step every running episode. The other slots ignore their actions and earn nothing."""

    def reset(
        self,
        slots: ArrayLike | None = None,
        seeds: ArrayLike | None = None,
        task_ids: Sequence[str] = (),
        states: ArrayLike | None = None,
        cut: bool = False,
    ) -> EndedEpisodes | None:
        """Drop the episodes of some slots (by default all), and begin new ones.

        Seeds, tasks and states have an entry per slot. A slot keeps a given task until its next reset.
        With `cut`, the caller's own time limit has ended the episodes, and those that took a step are given.
        """

    def use_tasks(self, task_ids: Sequence[str]) -> None:
        """Change the tasks that later episodes draw from."""

    def close(self) -> None:
        """Release the batch."""


def play_out(batch: Batch, policy: Callable[[Floats], ArrayLike]) -> Doubles:
    """Step a batch that does not reset by itself until every episode has ended. Gives each slot's return."""
    returns = np.zeros(len(batch.rewards))
    while not (batch.terminated | batch.truncated).all():
        if ended := batch.step(policy(batch.observations.copy())):
            returns[ended.slots] = ended.returns
    return returns


def spanning(outputs: Floats, action_range: Floats | None) -> Floats:
    """The actions that a policy's outputs, from -1 to 1, stand for."""
    if action_range is None:
        return outputs
    low, high = action_range
    return np.asarray(outputs * ((high - low) / 2) + (high + low) / 2)


def mean_in_order(returns: Doubles) -> Doubles:
    """Each row's mean, summed from left to right as on CUDA."""
    return np.asarray(returns.cumsum(axis=1)[:, -1] / returns.shape[1])


def checked_actions(actions: ArrayLike, slots: int, size: int) -> Floats:
    """Finite actions as (slots, size)."""
    values = finite_array("actions", actions, np.float32)
    check_action_shape(values.shape, slots, size)
    return values.reshape(slots, size)


def check_action_shape(shape: tuple[int, ...], slots: int, size: int) -> None:
    """An axis of length 1 may be left out."""
    if shape != (slots, size) and (
        len(shape) > 1 or math.prod(shape) != slots * size or min(slots, size) > 1
    ):
        raise InvalidArgument(f"actions must have the shape {slots, size}, not {shape}")


def checked_time_limit(steps: int | None) -> int:
    """The steps after which a batch truncates an episode whose task would go on."""
    if steps is None:
        return MAX_TIME_LIMIT
    check_count("max_episode_steps", steps, 1, MAX_TIME_LIMIT)
    return int(steps)


def with_own_arrays(state: dict[str, Any]) -> dict[str, Any]:
    """A copied batch's attributes, with arrays fit for kernels: unpickled ones may be read-only or shared."""
    return {
        name: value.astype(value.dtype.type, "C") if isinstance(value, np.ndarray) else value
        for name, value in state.items()
    }


def whole_numbers(name: str, values: ArrayLike, high: int) -> Longs:
    """A list of whole numbers from 0 to `high`."""
    finite_array(name, values, np.float64)
    array = np.asarray(values)
    if array.ndim != 1 or (
        array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() > high)
    ):
        raise InvalidArgument(f"{name} must be a list of whole numbers from 0 to {high:,}")
    return array.astype(np.int64)


def checked_reset(
    size: int, slots: ArrayLike | None, seeds: ArrayLike | None, **others: Sized | None
) -> tuple[Longs, Longs | None]:
    """The slots and seeds of a reset in a batch of `size`. All that is given has an entry for each slot."""
    chosen = np.arange(size) if slots is None else whole_numbers("slots", slots, size - 1)
    if slots is not None and len(np.unique(chosen)) < len(chosen):
        raise InvalidArgument("a reset may name each slot once")
    given = None if seeds is None else whole_numbers("seeds", seeds, MAX_SEED)
    for name, each in {"seeds": given, **others}.items():
        if each is not None and len(each) != len(chosen):
            raise InvalidArgument(f"{len(chosen):,} slots need as many {name}, not {len(each):,}")
    return chosen, given
