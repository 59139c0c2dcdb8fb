"""A batch of episodes that a learner steps, on the same tiles as scoring and so to the same bits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.core.arrays import Floats
from coevo.core.episodes import (
    AUTORESETS,
    MAX_SLOTS,
    MAX_TASKS,
    RESET,
    SYSTEM_CAUSES,
    Bools,
    EndedEpisodes,
    Longs,
    checked_actions,
    checked_reset,
    checked_time_limit,
    with_own_arrays,
)
from coevo.core.errors import InvalidArgument, check_choice, check_count, quote
from coevo.core.seeds import MAX_SEED
from coevo.core.tiles import LANES, aligned_zeros
from coevo.dynamics.context import context_of, context_size, degree_of
from coevo.dynamics.drawing import recipe_of
from coevo.dynamics.endless import EndlessTasks
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.slots import (
    COUNTERS,
    DUE,
    LENGTH,
    NUMBER,
    PHASE,
    PIN,
    RUNNING,
    SEED,
    TASK,
)
from coevo.dynamics.starts import checked_starts
from coevo.dynamics.stepping import FROM_STATES, advance
from coevo.dynamics.task import DynamicsTask

MAX_TASK_BYTES = 256 * 2**20
MAX_TRIAL = 10_000
MAX_OBSERVED_BYTES = 2**30


@dataclass(frozen=True)
class Variety:
    """For a learner of many tasks. `endless` tasks take the place of a batch's one task, their template.

    With `context`, an observation goes on with `context_of` its task. With a `trial`, a slot keeps its task
    for so many episodes, and an observation ends with the last actions, the last reward and the episode's
    place in the trial.
    """

    endless: EndlessTasks | None = None
    context: bool = False
    trial: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.context, bool):
            raise InvalidArgument(f"context must be True or False, not {quote(self.context)}")
        if self.trial is not None:
            check_count("the episodes of a trial", self.trial, 1, MAX_TRIAL)


class DynamicsBatch:
    """A `Batch` of dynamics tasks. `load` gives each id's simulator, and slot i begins with `seed + i`."""

    def __init__(
        self,
        load: Callable[[Sequence[str]], list[Simulator]],
        task_ids: Sequence[str],
        slots: int,
        autoreset: str = "disabled",
        seed: int = 0,
        max_episode_steps: int | None = None,
        variety: Variety | None = None,
    ) -> None:
        check_count("the number of slots", slots, 1, MAX_SLOTS)
        check_count("the number of tasks", len(task_ids), 1, MAX_TASKS)
        check_count("the seed", seed, 0, MAX_SEED)
        check_choice("autoreset", autoreset, AUTORESETS)
        self._load, self.mode = load, AUTORESETS.index(autoreset)
        self._time_limit = checked_time_limit(max_episode_steps)
        self._first = load(task_ids[:1])[0].task
        shape, ranges = self._first.shape, self._first.action_ranges
        self.action_size, self._rows = shape.actions, 0
        added = self._vary(variety or Variety(), task_ids, slots)
        self.action_range = None if set(ranges) == {(-1, 1)} else np.array(ranges, np.float32).T.copy()
        self.observations: Floats = np.zeros((slots, shape.observations + added), np.float32)
        self.rewards: Floats = np.zeros(slots, np.float32)
        self._flags = np.zeros((2, slots), np.bool_)
        self._actions = np.zeros((slots, shape.actions), np.float32)
        # Each slot's rows from sin C to C, and a system's status. Recomputing the sines from a wrapped
        # angle could change a bit.
        width = shape.observations + 1 + shape.cyclic + bool(self._first.system)
        self._memory = np.zeros((slots, width), np.float32)
        self._counters = np.full((COUNTERS, slots), -1, np.int64)
        self._returns = np.zeros((2, slots))
        self._ended = np.zeros((5, slots), np.int64)
        self._finals = np.zeros_like(self.observations)
        self._simulators: dict[int, Simulator] = {}
        self._words, self._drawn = np.zeros(0, np.float32), np.zeros(0, np.int64)
        self.use_tasks(task_ids)
        self.reset(seeds=(seed + np.arange(slots)) & MAX_SEED)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_buffers": ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(with_own_arrays(state))
        self._bind()

    def step(self, actions: ArrayLike) -> EndedEpisodes | None:
        own = self._actions
        # The kernel checks the values of the usual array, because NumPy takes longer than a single step does.
        if type(actions) is np.ndarray and actions.dtype is own.dtype and actions.shape == own.shape:
            own[...] = actions
        else:
            own[...] = checked_actions(actions, *own.shape)
        if self.action_range is not None:
            own -= self._middle
            own *= self._factor
        count = advance(self.mode, self._words, self._drawn, *self._buffers)
        if not count:
            return None
        if count < 0:
            checked_actions(own, *own.shape)
        slots, *counts = self._ended[:, :count]
        return self.describe(slots, self._finals[:count].copy(), *counts, self._returns[1, :count])

    def reset(
        self,
        slots: ArrayLike | None = None,
        seeds: ArrayLike | None = None,
        task_ids: Sequence[str] = (),
        states: ArrayLike | None = None,
        cut: bool = False,
    ) -> EndedEpisodes | None:
        counters, starts = self._counters, None if states is None else checked_starts(self._first, states)
        chosen, fresh = checked_reset(len(self.rewards), slots, seeds, tasks=task_ids or None, states=starts)
        ended = self._so_far(np.sort(chosen)) if cut else None
        counters[PIN, chosen] = self._admit(task_ids) if task_ids else -1
        counters[PHASE, chosen] = DUE
        if fresh is not None:
            counters[SEED, chosen] = ~fresh
        if starts is not None:
            self._memory[chosen, : starts.shape[1]] = starts
        advance(RESET if starts is None else FROM_STATES, self._words, self._drawn, *self._buffers)
        return ended

    def use_tasks(self, task_ids: Sequence[str]) -> None:
        check_count("the number of tasks", len(task_ids), 1, MAX_TASKS)
        self._drawn = self._admit(task_ids)

    def close(self) -> None:
        """There is only memory to release."""

    def describe(self, slots: Longs, finals: Floats, *facts: NDArray[Any]) -> EndedEpisodes:
        lengths, tasks, seeds, endings, returns, *_ = facts
        return EndedEpisodes(
            slots.astype(np.int32),
            self._endless.named(tasks) if self._endless else [self._ids[task] for task in tasks.tolist()],
            seeds.copy(),
            lengths.astype(np.int32),
            returns.copy(),
            finals,
            causes=SYSTEM_CAUSES[endings] if self._first.system else None,
        )

    def _vary(self, variety: Variety, task_ids: Sequence[str], slots: int) -> int:
        """Gives how many numbers this adds to an observation."""
        self._endless = endless = variety.endless
        source, shape = endless and endless.distribution, self._first.shape
        self._degree = 0
        if variety.context:
            self._degree = max(source.degree if source else 0, *map(degree_of, self._load(task_ids)))
        self._recipe = recipe_of(endless, variety.trial or 0, self._degree)
        rows = endless.polynomials * source.terms * (1 + source.degree) if endless and source else 0
        self._terms = aligned_zeros((-(-slots // LANES) + 1, rows, LANES))
        added = context_size(shape, self._degree) if variety.context else 0
        check_count("the size in bytes of a batch's contexts", 4 * slots * added, 0, MAX_OBSERVED_BYTES)
        return added + (shape.actions + 2 if variety.trial else 0)

    def _bind(self) -> None:
        """Make the views and the working memory, whose sharing and alignment a copy would lose."""
        self.terminated: Bools = self._flags[0]
        self.truncated: Bools = self._flags[1]
        self._buffers = (
            *(self._recipe, self._terms),
            *(self._actions, self._memory, self._counters, self._returns, self._ended, self._finals),
            *(self.observations, self.rewards, self._flags, np.zeros(self._flags.shape, np.int32)),
            aligned_zeros((self._rows + self._terms.shape[1] + 3, LANES)),
        )
        low, high = np.transpose(self._first.action_ranges)
        self._middle, self._factor = np.array([(low + high) / 2, 2 / (high - low)], np.float32)

    def _so_far(self, slots: Longs) -> EndedEpisodes | None:
        """The running episodes of these slots that have taken a step, as if they ended now."""
        counters = self._counters
        slots = slots[(counters[PHASE, slots] == RUNNING) & (counters[LENGTH, slots] > 0)]
        if not len(slots):
            return None
        counts = *counters[:, slots][[LENGTH, NUMBER if self._endless else TASK, SEED]], np.zeros_like(slots)
        return self.describe(slots, self.observations[slots], *counts, self._returns[0, slots])

    def _admit(self, task_ids: Sequence[str]) -> Longs:
        """Each task's offset. New tasks replace those that no slot runs or can draw."""
        known = {each.task.id: offset for offset, each in self._simulators.items()}
        if self._endless and known:
            raise InvalidArgument("this batch draws endless tasks, and takes no others; make a new one")
        if new := [id for id in dict.fromkeys(task_ids) if id not in known]:
            check_count("the number of new tasks", len(new), 1, MAX_TASKS)
            needed = {*self._drawn.tolist(), *self._counters[TASK].tolist(), *map(known.get, task_ids)}
            kept = {offset: each for offset, each in self._simulators.items() if offset in needed}
            offsets = self._lay_out([*kept.values(), *self._load(new)])
            old, moved = np.array([-1, *kept]), np.array([-1, *offsets[: len(kept)]])
            for held in (self._drawn, self._counters[TASK], self._counters[PIN]):
                held[:] = moved[np.searchsorted(old, held)]
            known = {id: offset for offset, id in self._ids.items()}
            known |= dict(zip(new, offsets[len(kept) :], strict=True))
        return np.array([known[id] for id in task_ids], np.int64)

    def _lay_out(self, simulators: list[Simulator]) -> list[int]:
        for each in simulators:
            if each.task.shape != self._first.shape:
                raise InvalidArgument(
                    f"the tasks of a batch must have one shape, but {each.task.id} has {each.task.shape} "
                    f"and not {self._first.shape}"
                )
            if _interface(each.task) != _interface(self._first):
                raise InvalidArgument(
                    f"the tasks of a batch must all be systems with the same ranges, or none, "
                    f"but {each.task.id} differs from {self._first.id}"
                )
        if (rows := max(each.rows for each in simulators)) > self._rows:
            self._rows = rows
            self._bind()
        # A task's context lies just before its words.
        contexts = [context_of(each, self._degree) if self._degree else each.words[:0] for each in simulators]
        ends = np.cumsum([len(contexts[0]) + len(each.words) for each in simulators]).tolist()
        check_count("the size in bytes of a batch's tasks", 4 * ends[-1], 1, MAX_TASK_BYTES)
        offsets = [start + len(contexts[0]) for start in (0, *ends[:-1])]
        pairs = zip(contexts, (self._limited(each).words for each in simulators), strict=True)
        self._words = np.concatenate([part for pair in pairs for part in pair])
        self._simulators = dict(zip(offsets, simulators, strict=True))
        self._ids = {offset: each.task.id for offset, each in self._simulators.items()}
        return list(self._simulators)

    def _limited(self, simulator: Simulator) -> Simulator:
        if simulator.task.steps <= self._time_limit:
            return simulator
        return Simulator(replace(simulator.task, steps=self._time_limit), simulator.reward)


def _interface(task: DynamicsTask) -> object:
    return task.system and (task.action_ranges, task.observation_ranges)
