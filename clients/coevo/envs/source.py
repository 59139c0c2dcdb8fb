"""From an environment's keywords to its batch of episodes."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from coevo.client import Assignment, Client, connect
from coevo.core.arrays import Doubles
from coevo.core.episodes import MAX_TASKS, Batch, EndedEpisodes
from coevo.core.errors import Conflict, InvalidArgument, check_choice, check_count, quote
from coevo.core.seeds import MAX_SEED
from coevo.families.base import AnyDistribution, AnySimulator, Task
from coevo.families.catalog import DYNAMICS, family_named, family_of
from coevo.records.naming import local_task
from coevo.terrain.task import CAUSES

RENDER_MODES = ["rgb_array"]
SAMPLED_TASKS = 100
# How often an environment that follows a run may ask for its progress.
FOLLOW_SECONDS = 1.0

TaskName = Task | str | os.PathLike[str]


class Source:
    """`task` is a task, its name, file or stored id, a list of these, a distribution or an `Assignment`.

    A distribution stands for the first `task_count` tasks of `task_seed`. With a `server` (an address or a
    client), returns are recorded under `learner` and `run`. A `run` without a `task` gives its curriculum.
    A `family` refuses the tasks of others, and chooses the default task.
    """

    def __init__(
        self,
        slots: int,
        autoreset: str,
        render_mode: str | None,
        task: TaskName | Sequence[TaskName] | AnyDistribution | Assignment | None = None,
        server: str | Client | None = None,
        run: str | None = None,
        learner: str | None = None,
        task_count: int | None = None,
        task_seed: int | None = None,
        family: str | None = None,
    ) -> None:
        wanted = DYNAMICS if family is None else family_named(family)
        if render_mode is not None:
            check_choice("render mode", render_mode, RENDER_MODES)
        if isinstance(task, Assignment):
            run, learner, task = run or task.run, learner or task.learner, task.task_id
        if server is None and (run, learner) != (None, None):
            raise InvalidArgument("runs, learners and assignments belong to a server, so give server= too")
        if isinstance(task, AnyDistribution):
            task_count = SAMPLED_TASKS if task_count is None else task_count
            check_count("task_count", task_count, 1, MAX_TASKS)
            task = [task.sample(task_seed or 0, index) for index in range(task_count)]
        elif (task_count, task_seed) != (None, None):
            raise InvalidArgument("task_count and task_seed apply only where the task is a Distribution")
        self._local: dict[str, Task] = {}
        self._followed = run if task is None else None
        self._rounds, self._next_look, self._seeded = 0, 0.0, False
        with ExitStack() as stack:
            self._client = stack.enter_context(connect(server)) if isinstance(server, str) else server
            ids = (
                self._curriculum()
                if self._followed
                else self._ids(wanted.default_task if task is None else task)
            )
            if not ids and self._followed:
                raise Conflict(f"the run {quote(run)} has kept no task yet, so it has no curriculum")
            check_count("the number of tasks", len(ids), 1, MAX_TASKS)
            self._first = first = self._client.get_task(ids[0]) if self._client else self._local[ids[0]]
            if family is not None:
                wanted.check(first, f"coevo/{family.title()}-v0")
            self._family = family_of(first)
            self.batch = self._open(ids, slots, autoreset, learner or "gymnasium", run)
            stack.callback(self.batch.close)
            self.close = stack.pop_all().close
        self.render_fps, limit = (
            max(1, round(1 / self._family.step_seconds(first))),
            self._family.observation_limit,
        )
        self.observation_space = Box(-limit, limit, (first.observations,), np.float32)
        self.action_space = Box(-1, 1, (first.actions,), np.float32)

    def reset(
        self,
        seeds: Sequence[int] | None,
        random: np.random.Generator,
        options: dict[str, Any],
        slots: NDArray[np.intp] | None = None,
    ) -> None:
        """Reset some slots or all. Seeds and options have an entry for every slot, or one for all."""
        for name in options:
            check_choice("reset option", name, ("state", "task"))
        size = len(self.batch.rewards)
        chosen = np.arange(size) if slots is None else slots
        if seeds is None and not self._seeded:
            seeds = random.integers(MAX_SEED, size=size).tolist()
        fresh = (
            None if seeds is None else _per_slot("seeds", [seed & MAX_SEED for seed in seeds], size)[chosen]
        )
        states = _per_slot("states", options["state"], size, 2)[chosen] if "state" in options else None
        ids = (
            _per_slot("tasks", self._ids(options["task"]), size)[chosen].tolist() if "task" in options else ()
        )
        self.follow()
        self.batch.reset(slots, fresh, ids, states)
        self._seeded |= slots is None

    def follow(self) -> None:
        """Take up the followed run's newest tasks, for the episodes that begin from now on."""
        if self._followed and time.monotonic() >= self._next_look and (ids := self._curriculum()):
            self.batch.use_tasks(ids)

    def draw(self, slot: int) -> NDArray[np.uint8]:
        return self._family.picture(self._first, self.batch, slot)

    def _open(self, ids: list[str], slots: int, autoreset: str, learner: str, run: str | None) -> Batch:
        if self._client:
            return self._client.play(ids, slots, learner, run=run, autoreset=autoreset)
        return self._family.open_batch(self._simulators, ids, slots, autoreset)

    def _simulators(self, ids: Sequence[str]) -> list[AnySimulator]:
        return [family_of(self._local[id]).simulator(self._local[id]) for id in ids]

    def _ids(self, tasks: TaskName | Sequence[TaskName]) -> list[str]:
        """The ids under which the batch can load these tasks."""
        named = [_task(each) for each in (tasks if isinstance(tasks, list | tuple) else [tasks])]
        whole = [each for each in named if not isinstance(each, str)]
        if self._client:
            self._client.create_tasks(whole)
        elif stored := [each for each in named if isinstance(each, str)]:
            raise InvalidArgument(
                f"{quote(stored[0])} can only be the id of a stored task, so give server= too"
            )
        else:
            self._local = {each.id: each for each in whole}
        return [each if isinstance(each, str) else each.id for each in named]

    def _curriculum(self) -> list[str]:
        """The tasks of the latest round that kept any, among the rounds since the last look."""
        assert self._client
        assert self._followed
        seen, self._rounds = self._rounds, self._client.get_run(self._followed).rounds
        self._next_look = time.monotonic() + FOLLOW_SECONDS
        for number in range(self._rounds, seen, -1):
            members = self._client.list_members(self._followed, round=number)
            if kept := dict.fromkeys(each.task_id for each in members if each.status == "kept"):
                return list(kept)[:MAX_TASKS]
        return []


def endings(ended: EndedEpisodes) -> dict[str, Sequence[str] | Doubles]:
    """What the last `info` of these episodes holds, with a value for each."""
    if ended.progress is None or ended.causes is None:
        return {"task_id": ended.task_ids}
    causes = [CAUSES[cause] for cause in ended.causes]
    return {"task_id": ended.task_ids, "progress": ended.progress, "cause": causes}


def _task(name: object) -> Task | str:
    """A task, or the id of a stored one."""
    if isinstance(name, Task):
        return name
    if not isinstance(name, str | os.PathLike):
        raise InvalidArgument(f"{quote(name)} is not a task, a task's name, a file or an id")
    return local_task(os.fspath(name)) or os.fspath(name)


def _per_slot(name: str, values: ArrayLike, size: int, axes: int = 1) -> NDArray[Any]:
    try:
        array = np.array(values, ndmin=axes)
        return np.broadcast_to(array, (size, *array.shape[1:]))
    except ValueError:
        raise InvalidArgument(f"{size:,} environments need as many {name}, or one for all") from None
