"""An evaluation whose actions come from a learner, step by step."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Floats
from coevo.core.episodes import Batch, EndedEpisodes
from coevo.core.scale import Baselines
from coevo.dynamics.starts import EVALUATION_EPISODES
from coevo.families.base import Task
from coevo.records.results import Evaluation
from coevo.server.judge import Origin, evaluation_of, results_of
from coevo.storage.store import Evaluated, Store


class Examination:
    """Steps a batch from the held-out starts, and collects its actions and returns."""

    def __init__(self, batch: Batch, task: Task, baselines: Baselines | None, origin: Origin) -> None:
        self.batch, self.task, self.baselines, self.origin = batch, task, baselines, origin
        self._actions: list[Floats] = []
        self._results: dict[str, NDArray[Any]] = {}
        self.running = EVALUATION_EPISODES

    def step(self, actions: Floats) -> EndedEpisodes | None:
        ended = self.batch.step(actions)
        if self.running:
            self._actions.append(actions)
        if ended:
            for name, values in results_of(ended).items():
                results = self._results.setdefault(name, np.zeros(EVALUATION_EPISODES, values.dtype))
                results[ended.slots] = values
            self.running -= len(ended.slots)
        return ended

    def evaluated(self) -> Evaluated:
        actions = np.stack(self._actions)
        return evaluation_of(self.task, self.baselines, self._results, actions, "cpu", self.origin)


class Entry:
    """An examination that counts on the leaderboard from the moment at which it is opened.

    When its stream is cut, a thread may still be stepping or recording it. Hence the lock.
    """

    def __init__(self, store: Store, examination: Examination) -> None:
        self._store, self.examination = store, examination
        self._lock = threading.RLock()
        self._closed = False
        self.evaluation: Evaluation | None = None
        version = examination.baselines.version if examination.baselines else None
        origin = examination.origin
        self._position = store.open_evaluation(
            examination.task.id, version, learner=origin.learner, run=origin.run, round=origin.round
        )

    @property
    def due(self) -> bool:
        """Whether every episode has ended, and that is not recorded yet."""
        return not self.examination.running and not self.evaluation

    def step(self, actions: Floats) -> EndedEpisodes | None:
        with self._lock:
            return self.examination.step(actions)

    def record(self) -> None:
        with self._lock:
            if self.due and not self._closed:
                self.evaluation = self._store.finish_evaluation(self._position, self.examination.evaluated())

    def close(self) -> None:
        """Play what is left with actions of zero. The learner could send those, so leaving gains nothing."""
        with self._lock:
            self.record()
            self._closed = True
            if self.examination.running:
                rest = np.zeros((EVALUATION_EPISODES, self.examination.batch.action_size), np.float32)
                while self.examination.running:
                    self.examination.step(rest)
                self._store.score_unfinished(self._position, self.examination.evaluated()[0])
