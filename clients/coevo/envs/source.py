"""From an environment's keywords to its batch of episodes."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, cast

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from coevo.client import Assignment, Client, RemoteBatch, connect
from coevo.core.arrays import Doubles
from coevo.core.episodes import CAUSES, MAX_TASKS, Batch, EndedEpisodes, Longs, checked_time_limit
from coevo.core.errors import Conflict, InvalidArgument, check_choice, check_count, quote
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.endless import EndlessTasks
from coevo.dynamics.sampling import Distribution
from coevo.families.base import AnyDistribution, AnySimulator, Task
from coevo.families.catalog import DYNAMICS, simulated_family, simulation_of
from coevo.records.naming import local_task

RENDER_MODES = ["rgb_array"]
SAMPLED_TASKS = 100
SIMULATING = ("here", "server")
# How often an environment that follows a run may ask for its progress.
FOLLOW_SECONDS = 1.0

TaskName = Task | str | os.PathLike[str]
Tasks = TaskName | Sequence[TaskName] | AnyDistribution | EndlessTasks


class Source:
    """`task` is a task, its name, file or stored id, a list of these, a distribution or an `Assignment`.

    A distribution stands for the first `task_count` tasks of `task_seed`, or for "endless" ones, as
    `EndlessTasks` do. `context` and `trial` are those of `Variety`. With a `server` (an address or a
    client), returns are recorded under `learner` and `run`. A `run` without a `task` gives its curriculum.
    The episodes then run "here" and are reported, unless `simulate` is "server".
    A `family` refuses the tasks of others, and chooses the default task. `max_episode_steps` truncates
    episodes before their task would.
    """

    def __init__(
        self,
        slots: int,
        autoreset: str,
        render_mode: str | None,
        task: Tasks | Assignment | None = None,
        server: str | Client | None = None,
        run: str | None = None,
        learner: str | None = None,
        task_count: int | str | None = None,
        task_seed: int | None = None,
        family: str | None = None,
        max_episode_steps: int | None = None,
        context: bool = False,
        trial: int | None = None,
        simulate: str = "here",
    ) -> None:
        check_choice("place to simulate", simulate, SIMULATING)
        wanted = DYNAMICS if family is None else simulated_family(family)
        if render_mode is not None:
            check_choice("render mode", render_mode, RENDER_MODES)
        if isinstance(task, Assignment):
            run, learner = run or task.run, learner or task.learner
            task = task.task_ids if len(task.task_ids) > 1 else task.task_id
        if server is None and (run, learner) != (None, None):
            raise InvalidArgument("runs, learners and assignments belong to a server, so give server= too")
        if server is None and simulate == "server":
            raise InvalidArgument("to simulate on a server, give server= too")
        if not isinstance(task, AnyDistribution) and (task_count, task_seed) != (None, None):
            raise InvalidArgument("task_count and task_seed apply only where the task is a Distribution")
        if task_count == "endless":
            task, task_count = EndlessTasks(cast(Distribution, task), seed=task_seed or 0), None
        endless = task if isinstance(task, EndlessTasks) else None
        varied = bool(endless) or context is not False or trial is not None
        if varied and server is not None:
            raise InvalidArgument("endless tasks, contexts and trials are not recorded, so leave out server=")
        self._task_count = SAMPLED_TASKS if task_count is None else cast(int, task_count)
        self._task_seed = task_seed or 0
        # As in `gymnasium.make`, -1 asks for no limit.
        self._time_limit = checked_time_limit(None if max_episode_steps == -1 else max_episode_steps)
        self._local: dict[str, Task] = {}
        self._streamed = simulate == "server"
        self._followed = run if task is None else None
        self._rounds, self._next_look, self._seeded = 0, 0.0, False
        self.tasks = wanted.default_task if task is None and not self._followed else task
        with ExitStack() as stack:
            self._client = stack.enter_context(connect(server)) if isinstance(server, str) else server
            ids = self._curriculum() if self.tasks is None else self._ids(self.tasks)
            if not ids and self._followed:
                raise Conflict(f"the run {quote(run)} has kept no task yet, so it has no curriculum")
            check_count("the number of tasks", len(ids), 1, MAX_TASKS)
            self._first = first = self._task_of(ids[0])
            if family is not None:
                wanted.check(first, f"coevo/{family.title()}-v0")
            self._family = simulation_of(first)
            self.episode_steps = self._most_steps(ids)
            options = [_variety(first, endless, context, trial)] if varied else []
            self.batch = self._open(ids, slots, autoreset, learner or "gymnasium", run, options)
            stack.callback(self.batch.close)
            self._resources = stack.pop_all() if self._client else None
        self.render_fps = max(1, round(1 / self._family.step_seconds(first)))
        seen, actions = self._family.ranges(first)
        added = self.batch.observations.shape[1] - first.observations
        seen = np.append(seen, np.outer([-1, 1], np.full(added, np.finfo(np.float32).max)), axis=1)
        self.observation_space, self.action_space = Box(*seen.astype(np.float32)), Box(*actions)

    def __getstate__(self) -> dict[str, Any]:
        if self._client:
            raise InvalidArgument(
                "an environment with server= cannot be copied or pickled, because its episodes would be "
                "recorded twice; copy one without server=, or make another with gymnasium.make(env.spec)"
            )
        return vars(self)

    def reset(
        self,
        seeds: Sequence[int | None] | None,
        random: np.random.Generator,
        options: dict[str, Any],
        slots: NDArray[np.intp] | None = None,
        cut: bool = False,
    ) -> None:
        """Reset some slots or all. Seeds have an entry for every slot; options have that, or one for all.

        A slot without a seed goes on with its sequence of episodes. With `cut`, a server records the
        episodes that were running.
        """
        for name in options:
            check_choice("reset option", name, ("state", "task"))
        size = len(self.batch.rewards)
        chosen = np.arange(size) if slots is None else slots
        fresh = self._fresh_seeds(seeds, random)
        states = _per_slot("states", options["state"], size, 2)[chosen] if "state" in options else None
        ids = (
            _per_slot("tasks", self._ids(options["task"]), size)[chosen].tolist() if "task" in options else ()
        )
        self.follow()
        # A batch takes seeds for all of a reset's slots or for none, so a mixed list needs a second reset.
        given = chosen[:0] if fresh is None else chosen[fresh[chosen] >= 0]
        own = fresh[chosen] if fresh is not None and len(given) == len(chosen) else None
        self.batch.reset(slots, own, ids, states, cut and self._client is not None)
        self._seeded |= len(chosen) == size
        if own is None and len(given):
            self.reset(seeds, random, options, given)

    def use(self, tasks: Tasks) -> None:
        """Draw the episodes that begin from now on from these tasks, and follow no run."""
        if isinstance(tasks, EndlessTasks):
            raise InvalidArgument("endless tasks are chosen when an environment is made, so make a new one")
        ids = self._ids(tasks)
        self.batch.use_tasks(ids)
        self.tasks, self._followed, self.episode_steps = tasks, None, self._most_steps(ids)

    def close(self, cut: bool = False) -> None:
        """End the stream, if there is one. With `cut`, the server first records the running episodes."""
        if self._resources:
            with self._resources:
                if cut and not cast(RemoteBatch, self.batch).closed:
                    self.batch.reset(cut=True)

    def follow(self) -> None:
        """Take up the followed run's newest tasks, for the episodes that begin from now on."""
        if self._followed and time.monotonic() >= self._next_look and (ids := self._curriculum()):
            self.batch.use_tasks(ids)

    def draw(self, slot: int) -> NDArray[np.uint8]:
        return self._family.picture(self._first, self.batch, slot)

    def _open(
        self, ids: list[str], slots: int, autoreset: str, learner: str, run: str | None, options: list[Any]
    ) -> Batch:
        if self._client and self._streamed:
            return self._client.play(
                ids, slots, learner, run=run, autoreset=autoreset, max_episode_steps=self._time_limit
            )
        batch = self._family.open_batch(
            self._simulators, ids, slots, autoreset, 0, self._time_limit, *options
        )
        return self._client.reporting(batch, learner, run=run) if self._client else batch

    def _fresh_seeds(self, seeds: Sequence[int | None] | None, random: np.random.Generator) -> Longs | None:
        """Each slot's given seed. One that is missing is random in the first reset, and -1 after it."""
        size = len(self.batch.rewards)
        if seeds is None:
            return None if self._seeded else random.integers(MAX_SEED, size=size)
        fresh = np.array([-1 if seed is None else seed & MAX_SEED for seed in seeds], np.int64)
        if not self._seeded and (missing := fresh < 0).any():
            fresh[missing] = random.integers(MAX_SEED, size=missing.sum())
        return fresh

    def _task_of(self, id: str) -> Task:
        return self._client.get_task(id) if self._client and id not in self._local else self._local[id]

    def _most_steps(self, ids: Sequence[str]) -> int:
        return min(self._time_limit, max(int(self._task_of(id).steps) for id in set(ids)))

    def _simulators(self, ids: Sequence[str]) -> list[AnySimulator]:
        if self._client:
            return list(self._client.simulators(list(map(self._task_of, ids))))
        return [simulation_of(self._local[id]).simulator(self._local[id]) for id in ids]

    def _ids(self, tasks: Tasks) -> list[str]:
        """The ids under which the batch can load these tasks."""
        if isinstance(tasks, EndlessTasks):
            tasks = tasks.template
        if isinstance(tasks, AnyDistribution):
            check_count("task_count", self._task_count, 1, MAX_TASKS)
            tasks = [tasks.sample(self._task_seed, index) for index in range(self._task_count)]
        named = [_task(each) for each in (tasks if isinstance(tasks, list | tuple) else [tasks])]
        whole = [each for each in named if not isinstance(each, str)]
        if self._client:
            self._client.create_tasks(whole)
        elif stored := [each for each in named if isinstance(each, str)]:
            raise InvalidArgument(
                f"{quote(stored[0])} can only be the id of a stored task, so give server= too"
            )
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
    facts: dict[str, Sequence[str] | Doubles] = {"task_id": ended.task_ids}
    if ended.progress is not None:
        facts["progress"] = ended.progress
    if ended.causes is not None:
        facts["cause"] = [CAUSES[cause] for cause in ended.causes]
    return facts


def _variety(first: Task, endless: EndlessTasks | None, context: bool, trial: int | None) -> object:
    from coevo.dynamics.episodes import Variety

    DYNAMICS.check(first, "a context or a trial")
    return Variety(endless, context, trial)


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
