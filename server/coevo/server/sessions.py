"""What a stream holds: a batch for training or for an evaluation. These methods block, and know no gRPC."""

from collections.abc import Sequence

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.episodes import Batch, EndedEpisodes
from coevo.core.errors import check_count
from coevo.core.scale import Scale
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import EVALUATION_EPISODES, evaluation_starts
from coevo.dynamics.task import DynamicsTask
from coevo.records.results import Evaluation
from coevo.server.judge import Origin, evaluation_of, step_work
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

    def __call__(self, task_ids: Sequence[str]) -> list[Simulator]:
        simulators = self._tasks.simulators(self._store.tasks(task_ids))
        for simulator in simulators:
            shape, reward = simulator.task.shape, simulator.reward
            bumps = 0 if reward.bumps is None else 4 * reward.bumps.size
            corners = 0 if reward.table is None else shape.states * 2**shape.states
            work = step_work(simulator.task) + 4 * shape.factors + bumps + corners
            most = min(MAX_STEP_WORK // work, MAX_STEP_VALUES // shape.factors)
            check_count("the number of slots for so large a task", self.slots, 1, most)
            self.work = max(self.work, self.slots * work)
        return simulators


class Session:
    """A batch and whose it is. The batch does not refer back to this, so its memory goes with the stream."""

    def __init__(
        self,
        origin: Origin,
        loader: Loader,
        task_ids: Sequence[str],
        autoreset: str = "disabled",
        seed: int = 0,
    ) -> None:
        from coevo.dynamics.episodes import DynamicsBatch

        self.origin, self.loader = origin, loader
        self.batch: Batch = DynamicsBatch(loader, task_ids, loader.slots, autoreset, seed)


class Examination:
    """Collects an evaluation's actions and returns, and records it once every episode has ended."""

    def __init__(self, store: Store, task: DynamicsTask, scale: Scale, origin: Origin) -> None:
        self._store, self._task, self._scale, self._origin = store, task, scale, origin
        self._actions: list[Floats] = []
        self._returns = np.zeros(EVALUATION_EPISODES)
        self.running = EVALUATION_EPISODES
        self.evaluation: Evaluation | None = None

    def note(self, actions: Floats, ended: EndedEpisodes | None) -> bool:
        """Take in a step, and say whether it was the one that completed the evaluation."""
        if not self.running:
            return False
        self._actions.append(actions)
        if ended:
            self._returns[ended.slots] = ended.returns
            self.running -= len(ended.slots)
        return not self.running

    def record(self) -> None:
        actions = np.stack(self._actions)
        evaluated = evaluation_of(self._task, self._scale, self._returns, actions, "cpu", self._origin)
        self.evaluation = self._store.add_evaluation(*evaluated)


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
    ) -> Session:
        origin = checked_origin(self._store, learner, run)
        return Session(origin, Loader(self._store, self._tasks, slots), task_ids, autoreset, seed)

    def examination(
        self, task_id: str, learner: str, run: str | None = None, round: int | None = None
    ) -> tuple[Session, Examination]:
        origin, task = checked_origin(self._store, learner, run, round), self._tasks.get_task(task_id)
        actions = EVALUATION_EPISODES * task.steps * task.shape.actions
        check_count("the number of actions in a streamed evaluation", actions, 1, MAX_EVALUATION_ACTIONS)
        [baselines] = self._tasks.baselines([task])
        session = Session(origin, Loader(self._store, self._tasks, EVALUATION_EPISODES), [task.id])
        session.batch.reset(states=evaluation_starts(task))
        return session, Examination(self._store, task, baselines.evaluation, origin)
