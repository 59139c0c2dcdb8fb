"""What a stream holds: a batch for training or for an evaluation. These methods block."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coevo.core.episodes import MAX_TASKS, Batch
from coevo.core.errors import check_count
from coevo.core.pool import check_cancelled
from coevo.core.scale import Baselines
from coevo.dynamics.starts import EVALUATION_EPISODES
from coevo.families.base import AnySimulator, SimulatedFamily, Task
from coevo.families.catalog import simulation_of
from coevo.records.content import check_name
from coevo.records.episode_logs import check_reported
from coevo.records.reports import MAX_INTEGER
from coevo.server.access import Access
from coevo.server.examination import Entry, Examination
from coevo.server.judge import Origin
from coevo.server.recording import Delivery
from coevo.server.tasks import TaskService
from coevo.storage.store import Store
from coevo.v1 import episodes_pb2 as api
from coevo.wire.codec import decode

# A step cannot be cancelled, so it is kept under about a second.
MAX_STEP_WORK = 10**9
MAX_STEP_VALUES = 2**21
MAX_EVALUATION_ACTIONS = 2**24


class Loader:
    """Gives a batch its stored tasks, within the limits. `work` bounds the multiply-adds of one step."""

    def __init__(self, store: Store, tasks: TaskService, slots: int) -> None:
        self._store, self._tasks, self._slots = store, tasks, slots
        self.work = 0

    def __call__(self, task_ids: Sequence[str]) -> list[AnySimulator]:
        simulators = self._tasks.simulators(self._store.tasks(task_ids))
        for simulator in simulators:
            work, values = simulation_of(simulator.task).slot_cost(simulator)
            most = min(MAX_STEP_WORK // work, MAX_STEP_VALUES // values)
            check_count("the number of slots for so large a task", self._slots, 1, most)
            self.work = max(self.work, self._slots * work)
        return simulators


@dataclass(frozen=True)
class Session:
    """A batch and whose it is. The batch does not refer back to this, so its memory goes with the stream."""

    origin: Origin
    loader: Loader
    family: SimulatedFamily[Any, Any]
    batch: Batch

    @property
    def size(self) -> int:
        """The bytes of the batch's arrays."""
        return sum(each.nbytes for each in vars(self.batch).values() if isinstance(each, np.ndarray))


class Sessions:
    """Opens sessions."""

    def __init__(self, store: Store, access: Access, tasks: TaskService) -> None:
        self._store, self._access, self._tasks = store, access, tasks

    def training(self, request: api.Training) -> Session:
        origin, task_ids = self._access.origin(request, ()), tuple(request.task_ids)
        check_count("the number of tasks", len(task_ids), 1, MAX_TASKS)
        family = simulation_of(self._tasks.get_task(task_ids[0]))
        loader = Loader(self._store, self._tasks, request.slots)
        autoreset = request.autoreset if request.HasField("autoreset") else "disabled"
        limit = request.max_episode_steps if request.HasField("max_episode_steps") else None
        batch = family.open_batch(loader, task_ids, request.slots, autoreset, request.seed, limit)
        return Session(origin, loader, family, batch)

    def reported(self, request: api.ReportEpisodesRequest) -> Delivery:
        origin = self._access.origin(request, ())
        check_name("a stream's id", request.stream)
        check_count("a report's number", request.number, 1, MAX_INTEGER)
        episodes = list(map(decode, request.episodes))
        for own, task in zip(
            episodes, self._store.tasks([each["task_id"] for each in episodes]), strict=True
        ):
            check_reported(own)
            own["task_id"] = task.id
        return Delivery(request.stream, origin, lambda: episodes, request.number)

    def entry(self, request: api.Examination) -> tuple[Session, Entry]:
        task = self._tasks.get_task(request.task_id)
        origin = self._access.origin(request, [task.id])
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
        family, loader = simulation_of(task), Loader(self._store, self._tasks, EVALUATION_EPISODES)
        batch = family.open_batch(loader, [task.id], EVALUATION_EPISODES)
        starts: dict[str, Any] = {family.start_kind: family.evaluation_starts(task, origin.starts_seed)}
        batch.reset(**starts)
        return Session(origin, loader, family, batch)
