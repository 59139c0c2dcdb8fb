"""Running a stored evaluation again, and comparing."""

from itertools import chain, repeat

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.policy import Population
from coevo.core.pool import check_cancelled
from coevo.core.scale import Baselines
from coevo.records.results import Evaluation, Replay
from coevo.server.examination import Examination
from coevo.server.judge import CONFIRMATION_TOLERANCE, RESULTS, Judge, Origin
from coevo.server.sessions import Sessions
from coevo.server.tasks import TaskService
from coevo.storage.store import Store
from coevo.v1 import replays_pb2 as api
from coevo.v1.replays_pb2_grpc import ReplayServiceServicer
from coevo.wire import codec

_OUTCOME = (*RESULTS, "mean_return", "score")


class ReplayService(ReplayServiceServicer):
    def __init__(self, store: Store, tasks: TaskService, judge: Judge, sessions: Sessions) -> None:
        self._store, self._tasks, self._judge, self._sessions = store, tasks, judge, sessions

    def ReplayEvaluation(self, request: api.ReplayEvaluationRequest, _: object) -> api.Replay:
        stored, source = self._store.evaluated(request.evaluation_id)
        task = self._tasks.get_task(stored.task_id)
        key = stored.run and self._store.run_head(stored.run).key
        origin = Origin(
            stored.learner, stored.run, stored.round, key, stored.training_steps, stored.starts_seed
        )
        version = stored.scale_version
        baselines = self._store.baselines([task.id], version)[task.id] if version else None
        if isinstance(source, Population):
            [simulator] = self._tasks.simulators([task])
            [(again, _policy)] = self._judge.evaluate(simulator, baselines, source, origin)
        else:
            again = _from_actions(self._sessions.examination(task, baselines, origin), source)
        identical = all(np.array_equal(getattr(stored, name), getattr(again, name)) for name in _OUTCOME)
        matches = identical or _close(stored, again, baselines)
        return codec.REPLAY.encode(Replay(stored=stored, again=again, identical=identical, matches=matches))


def _from_actions(examination: Examination, actions: Floats) -> Evaluation:
    # Rounded otherwise, an episode may outlast the recorded actions.
    for step in chain(actions, repeat(actions[-1])):
        check_cancelled()
        examination.step(step)
        if not examination.running:
            break
    return examination.evaluated()[0]


def _close(stored: Evaluation, again: Evaluation, baselines: Baselines | None) -> bool:
    """Whether rounding can explain the difference. Terrain has no scale, so the return's size stands in."""
    scale = baselines and baselines.evaluation
    span = scale.gap if scale else again.mean_return
    means = [stored.mean_return, stored.returns.mean()]
    if not np.allclose(means, again.mean_return, rtol=1e-6, atol=CONFIRMATION_TOLERANCE * abs(span)):
        return False
    if stored.score is None or again.score is None:
        return stored.score is again.score
    return abs(stored.score - again.score) <= CONFIRMATION_TOLERANCE
