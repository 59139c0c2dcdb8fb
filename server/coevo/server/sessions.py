"""What a stream holds: a batch for training or for an evaluation. These methods block, and know no gRPC."""

from collections.abc import Sequence
from typing import Any

from coevo.core.episodes import MAX_TASKS
from coevo.core.errors import check_count
from coevo.core.pool import check_cancelled
from coevo.core.scale import Baselines
from coevo.dynamics.starts import EVALUATION_EPISODES
from coevo.families.base import AnySimulator, Task
from coevo.families.catalog import family_of
from coevo.server.examination import Entry, Examination
from coevo.server.judge import Origin
from coevo.server.scores import checked_origin
from coevo.server.tasks import TaskService
from coevo.storage.store import Store

# A step cannot be cancelled, so it is kept under about a second.
MAX_STEP_WORK = 10**9
MAX_STEP_VALUES = 2**21
MAX_EVALUATION_ACTIONS = 2**24


class Loader:
    """Gives a batch its stored tasks, within the limits. `work` bounds the multiply-adds of one step."""

    def __init__(self, store: Store, tasks: TaskService, slots: int) -> None:
        self._store, self._tasks, self.slots = store, tasks, slots
        self.work = 0

    def __call__(self, task_ids: Sequence[str]) -> list[AnySimulator]:
        simulators = self._tasks.simulators(self._store.tasks(task_ids))
        for simulator in simulators:
            work, values = family_of(simulator.task).slot_cost(simulator)
            most = min(MAX_STEP_WORK // work, MAX_STEP_VALUES // values)
            check_count("the number of slots for so large a task", self.slots, 1, most)
            self.work = max(self.work, self.slots * work)
        return simulators


class Session:
    """A batch and whose it is. The batch does not refer back to this, so its memory goes with the stream."""

    def __init__(
        self,
        origin: Origin,
        loader: Loader,
        first: Task,
        task_ids: Sequence[str],
        autoreset: str = "disabled",
        seed: int = 0,
        max_episode_steps: int | None = None,
    ) -> None:
        self.origin, self.loader, self.family = origin, loader, family_of(first)
        self.batch = self.family.open_batch(
            loader, task_ids, loader.slots, autoreset, seed, max_episode_steps
        )


class Sessions:
    """Opens sessions. The arguments are the fields of the opening request."""

    def __init__(self, store: Store, tasks: TaskService) -> None:
        self._store, self._tasks = store, tasks

    def training(
        self,
        task_ids: Sequence[str],
        slots: int,
        learner: str,
        seed: int,
        run: str | None = None,
        autoreset: str = "disabled",
        max_episode_steps: int | None = None,
    ) -> Session:
        origin = checked_origin(self._store, learner, run)
        check_count("the number of tasks", len(task_ids), 1, MAX_TASKS)
        first = self._tasks.get_task(task_ids[0])
        loader = Loader(self._store, self._tasks, slots)
        return Session(origin, loader, first, task_ids, autoreset, seed, max_episode_steps)

    def entry(
        self, task_id: str, learner: str, run: str | None = None, round: int | None = None
    ) -> tuple[Session, Entry]:
        origin, task = checked_origin(self._store, learner, run, round), self._tasks.get_task(task_id)
        actions = EVALUATION_EPISODES * task.steps * task.actions
        check_count("the number of actions in a streamed evaluation", actions, 1, MAX_EVALUATION_ACTIONS)
        [baselines] = self._tasks.baselines([task])
        session = self._held_out(task, origin)
        # A learner that left while the baselines were computed has opened nothing.
        check_cancelled()
        return session, Entry(self._store, Examination(session.batch, task, baselines, origin))

    def examination(self, task: Task, baselines: Baselines | None, origin: Origin) -> Examination:
        """An examination that is not recorded."""
        return Examination(self._held_out(task, origin).batch, task, baselines, origin)

    def _held_out(self, task: Task, origin: Origin) -> Session:
        session = Session(origin, Loader(self._store, self._tasks, EVALUATION_EPISODES), task, [task.id])
        starts: dict[str, Any] = {session.family.start_kind: session.family.evaluation_starts(task)}
        session.batch.reset(**starts)
        return session
