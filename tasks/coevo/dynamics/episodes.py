"""A batch of episodes that a learner steps, on the same tiles as scoring and so to the same bits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.draws import draw, uniform
from coevo.core.episodes import (
    AUTORESETS,
    MAX_SLOTS,
    MAX_TASKS,
    SYSTEM_CAUSES,
    Bools,
    EndedEpisodes,
    Longs,
    checked_actions,
    checked_reset,
    checked_time_limit,
    with_own_arrays,
)
from coevo.core.errors import InvalidArgument, check_choice, check_count
from coevo.core.jit import inlined, kernel
from coevo.core.seeds import MAX_SEED
from coevo.core.tiles import LANES, address, aligned_zeros, clip, rows, shifted
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import checked_starts
from coevo.dynamics.step import Program, begin, open_program, running, start_range, state_row, step
from coevo.dynamics.task import DynamicsTask

MAX_TASK_BYTES = 256 * 2**20

# A slot's counters. A task is the offset of its words, and PIN is -1 where each episode draws its own.
_PHASE, _TASK, _PIN, _SEED, _LENGTH = range(5)
_RUNNING, _ENDED, _DUE = range(3)
# What a call does: step under one of AUTORESETS, or begin the due episodes from their seeds or given states.
_DISABLED, _SAME_STEP, _NEXT_STEP, _FROM_SEEDS, _FROM_STATES = range(5)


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
    ) -> None:
        check_count("the number of slots", slots, 1, MAX_SLOTS)
        check_count("the number of tasks", len(task_ids), 1, MAX_TASKS)
        check_count("the seed", seed, 0, MAX_SEED)
        check_choice("autoreset", autoreset, AUTORESETS)
        self._load, self._mode = load, AUTORESETS.index(autoreset)
        self._time_limit = checked_time_limit(max_episode_steps)
        self._first = load(task_ids[:1])[0].task
        shape, ranges = self._first.shape, self._first.action_ranges
        self.action_size, self._rows = shape.actions, 0
        self.action_range = None if set(ranges) == {(-1, 1)} else np.array(ranges, np.float32).T.copy()
        self.observations: Floats = np.zeros((slots, shape.observations), np.float32)
        self.rewards: Floats = np.zeros(slots, np.float32)
        self._flags = np.zeros((2, slots), np.bool_)
        self._actions = np.zeros((slots, shape.actions), np.float32)
        # Each slot's rows from sin C to C, and a system's status. Recomputing the sines from a wrapped
        # angle could change a bit.
        width = shape.observations + 1 + shape.cyclic + bool(self._first.system)
        self._memory = np.zeros((slots, width), np.float32)
        self._counters = np.full((5, slots), -1, np.int64)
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
        count = _advance(self._mode, self._words, self._drawn, *self._buffers)
        if not count:
            return None
        if count < 0:
            checked_actions(own, *own.shape)
        slots, tasks, seeds, lengths, endings = self._ended[:, :count]
        return EndedEpisodes(
            slots.astype(np.int32),
            [self._ids[task] for task in tasks.tolist()],
            seeds.copy(),
            lengths.astype(np.int32),
            self._returns[1, :count].copy(),
            self._finals[:count].copy(),
            causes=SYSTEM_CAUSES[endings] if self._first.system else None,
        )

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
        counters[_PIN, chosen] = self._admit(task_ids) if task_ids else -1
        counters[_PHASE, chosen] = _DUE
        if fresh is not None:
            # A complement marks a seed that is to be used as it is, and not followed.
            counters[_SEED, chosen] = ~fresh
        if starts is not None:
            self._memory[chosen, : starts.shape[1]] = starts
        _advance(_FROM_SEEDS if starts is None else _FROM_STATES, self._words, self._drawn, *self._buffers)
        return ended

    def use_tasks(self, task_ids: Sequence[str]) -> None:
        check_count("the number of tasks", len(task_ids), 1, MAX_TASKS)
        self._drawn = self._admit(task_ids)

    def close(self) -> None:
        """There is only memory to release."""

    def _bind(self) -> None:
        """Make the views and the working memory, whose sharing and alignment a copy would lose."""
        self.terminated: Bools = self._flags[0]
        self.truncated: Bools = self._flags[1]
        self._buffers = (
            *(self._actions, self._memory, self._counters, self._returns, self._ended, self._finals),
            *(self.observations, self.rewards, self._flags, np.zeros(self._flags.shape, np.int32)),
            aligned_zeros((self._rows + 3, LANES)),
        )
        low, high = np.transpose(self._first.action_ranges)
        self._middle, self._factor = np.array([(low + high) / 2, 2 / (high - low)], np.float32)

    def _so_far(self, slots: Longs) -> EndedEpisodes | None:
        """The running episodes of these slots that have taken a step, as if they ended now."""
        counters = self._counters
        slots = slots[(counters[_PHASE, slots] == _RUNNING) & (counters[_LENGTH, slots] > 0)]
        if not len(slots):
            return None
        return EndedEpisodes(
            slots.astype(np.int32),
            [self._ids[task] for task in counters[_TASK, slots].tolist()],
            counters[_SEED, slots],
            counters[_LENGTH, slots].astype(np.int32),
            self._returns[0, slots],
            self.observations[slots],
            causes=np.full(len(slots), SYSTEM_CAUSES[0]) if self._first.system else None,
        )

    def _admit(self, task_ids: Sequence[str]) -> Longs:
        """Each task's offset. New tasks replace those that no slot runs or can draw."""
        known = {each.task.id: offset for offset, each in self._simulators.items()}
        if new := [id for id in dict.fromkeys(task_ids) if id not in known]:
            check_count("the number of new tasks", len(new), 1, MAX_TASKS)
            needed = {*self._drawn.tolist(), *self._counters[_TASK].tolist(), *map(known.get, task_ids)}
            kept = {offset: each for offset, each in self._simulators.items() if offset in needed}
            offsets = self._lay_out([*kept.values(), *self._load(new)])
            old, moved = np.array([-1, *kept]), np.array([-1, *offsets[: len(kept)]])
            for held in (self._drawn, self._counters[_TASK], self._counters[_PIN]):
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
        *offsets, size = np.cumsum([0, *(len(each.words) for each in simulators)]).tolist()
        check_count("the size in bytes of a batch's tasks", 4 * size, 1, MAX_TASK_BYTES)
        self._words = np.concatenate([self._limited(each).words for each in simulators])
        self._simulators = dict(zip(offsets, simulators, strict=True))
        self._ids = {offset: each.task.id for offset, each in self._simulators.items()}
        return list(self._simulators)

    def _limited(self, simulator: Simulator) -> Simulator:
        if simulator.task.steps <= self._time_limit:
            return simulator
        return Simulator(replace(simulator.task, steps=self._time_limit), simulator.reward)


def _interface(task: DynamicsTask) -> object:
    return task.system and (task.action_ranges, task.observation_ranges)


@kernel
def _advance(
    mode: int,
    words: Floats,
    drawn: Longs,
    actions: Floats,
    memory: Floats,
    counters: Longs,
    returns: Doubles,
    ended: Longs,
    finals: Floats,
    observations: Floats,
    rewards: Floats,
    flags: Bools,
    lists: Ints,
    variables: Floats,
) -> int:
    """Step the running slots, then begin the due ones. Gives how many episodes ended, or -1 for a bad action.

    Row 0 of `returns` is by slot. Row 1, `ended` and `finals` take the ended episodes in the order of slots.
    """
    order, due = lists[0], lists[1]
    stepping, beginning, count, mixed = 0, 0, 0, False
    if mode < _FROM_SEEDS:
        for action in actions.flat:
            if not math.isfinite(action):
                return -1
    for slot in range(len(rewards)):
        phase = counters[_PHASE, slot]
        if phase == _RUNNING and mode < _FROM_SEEDS:
            order[stepping] = slot
            mixed |= counters[_TASK, slot] != counters[_TASK, order[0]]
            stepping += 1
        elif phase == _DUE or (phase == _ENDED and mode == _NEXT_STEP):
            rewards[slot] = flags[0, slot] = flags[1, slot] = 0
            due[beginning] = slot
            beginning += 1
        elif mode < _FROM_SEEDS:
            rewards[slot] = 0
    # A tile runs one task, so the slots of each go together.
    grouped = order[:stepping]
    if mixed:
        grouped = grouped[np.argsort(counters[_TASK][grouped], kind="mergesort")]
    x, width, extra = rows(variables, LANES, 1), memory.shape[1], len(variables) - 3
    first = 0
    while first < stepping:
        task, lanes = counters[_TASK, grouped[first]], 1
        while lanes < min(LANES, stepping - first) and counters[_TASK, grouped[first + lanes]] == task:
            lanes += 1
        program = open_program(shifted(address(words), task))
        for row in range(program.actions):
            for lane in range(lanes):
                variables[row, lane] = actions[grouped[first + lane], row]
            x[row] = clip(x[row], -1.0, 1.0)
        for row in range(width):
            for lane in range(lanes):
                variables[program.actions + row, lane] = memory[grouped[first + lane], row]
        x[extra] = running(program, x)
        x[extra + 1] = step(program, x)
        x[extra + 2] = running(program, x)
        _keep(program, variables, grouped, first, lanes, memory, observations)
        for lane in range(lanes):
            slot = grouped[first + lane]
            counters[_LENGTH, slot] += int(variables[extra, lane])
            rewards[slot] = variables[extra + 1, lane]
            returns[0, slot] += variables[extra + 1, lane]
            flags[0, slot] = variables[extra + 2, lane] == 0
            flags[1, slot] = counters[_LENGTH, slot] == program.steps
        first += lanes
    for place in range(stepping):
        slot = order[place]
        if flags[0, slot] or flags[1, slot]:
            ended[0, count], ended[1, count] = slot, counters[_TASK, slot]
            ended[2, count], ended[3, count] = counters[_SEED, slot], counters[_LENGTH, slot]
            returns[1, count], ended[4, count] = returns[0, slot], 1 - memory[slot, -1]
            for row in range(finals.shape[1]):
                finals[count, row] = observations[slot, row]
            count += 1
            counters[_PHASE, slot] = _ENDED
            if mode == _SAME_STEP:
                due[beginning] = slot
                beginning += 1
    for first in range(0, beginning, LANES):
        lanes = min(LANES, beginning - first)
        for lane in range(lanes):
            slot = due[first + lane]
            seed = counters[_SEED, slot]
            seed = ~seed if seed < 0 else draw(seed, 0)
            task = counters[_PIN, slot] if counters[_PIN, slot] >= 0 else drawn[draw(seed, 1) % len(drawn)]
            counters[_PHASE, slot], counters[_TASK, slot], counters[_SEED, slot] = _RUNNING, task, seed
            counters[_LENGTH, slot] = returns[0, slot] = 0
            program = open_program(shifted(address(words), task))
            for variable in range(program.cyclic + program.bounded):
                start = memory[slot, variable] if mode == _FROM_STATES else _start(program, seed, variable)
                variables[state_row(program, variable), lane] = start
        # Beginning needs only the shape, which all the tasks share.
        program = open_program(address(words))
        begin(program, x)
        _keep(program, variables, due, first, lanes, memory, observations)
    return count


@inlined
def _keep(
    program: Program,
    variables: Floats,
    slots: Ints,
    first: int,
    lanes: int,
    memory: Floats,
    observations: Floats,
) -> None:
    for row in range(memory.shape[1]):
        for lane in range(lanes):
            memory[slots[first + lane], row] = variables[program.actions + row, lane]
    for row in range(observations.shape[1]):
        # A sine may pass 1 in its last bit, which an observation space would not contain.
        limit = np.float32(1 if row < 2 * program.cyclic else np.inf)
        for lane in range(lanes):
            value = variables[program.actions + row, lane]
            observations[slots[first + lane], row] = min(max(value, -limit), limit)


@inlined
def _start(program: Program, seed: int, variable: int) -> float:
    share = uniform(seed, 2 + variable, 0.0, 1.0)
    if program.is_system:
        low, high = start_range(program, variable)
        start = low + share * (high - low)
        return start - math.tau * math.floor(start / math.tau + 0.5) * (variable < program.cyclic)
    if variable < program.cyclic:
        return share * math.tau
    return 1.0 if variable - program.cyclic == program.viability else 2 * share - 1
