"""Open-endedness: an archive of tasks that were unlike all before them, and a bonus for being unlike it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from coevo.core.arrays import Doubles
from coevo.dynamics.distance import DISTINCT, distances, field_of
from coevo.families.base import Task
from coevo.families.catalog import DYNAMICS
from coevo.records.candidates import Candidate, Outcome
from coevo.records.content import JsonObject


class Archive:
    """A task is novel if its fitness is `notable`, and it lies `DISTINCT` from every novel task before it.

    It is solved once the learner or a probe solves a task nearer to it than that. Novelty raises a fitness by
    up to the share `weight`.
    """

    def __init__(self, weight: float, notable: float = 0.0) -> None:
        self._weight, self._notable = weight, notable
        self._solved: dict[str, bool] = {}
        self._fields: Doubles = np.empty(0)

    def observe(
        self, candidates: Sequence[Candidate], outcomes: Mapping[int, Outcome], fitness: Mapping[int, float]
    ) -> dict[int, float]:
        """Take in a generation, and give each fitness with its bonus."""
        raised = {}
        for candidate in (each for each in candidates if each.key in fitness):
            outcome, field = outcomes[candidate.key], _field(candidate.task)
            apart = distances(field, self._fields)
            raised[candidate.key] = fitness[candidate.key] * (1 + self._weight * float(apart.min(initial=1)))
            solved = outcome.curves.max(initial=outcome.score) >= outcome.solved_score
            if apart.min(initial=1) < DISTINCT:
                self._solved[list(self._solved)[np.argmin(apart)]] |= bool(solved)
            elif fitness[candidate.key] >= self._notable:
                self._solved[candidate.task.id] = bool(solved)
                self._fields = np.append(self._fields, field)
        return raised

    def statistics(self) -> JsonObject:
        return {"novel": len(self._solved), "novel_solved": sum(self._solved.values())}

    def save(self) -> JsonObject:
        return self._solved

    def restore(self, state: JsonObject, get_task: Callable[[str], Task]) -> None:
        self._solved, self._fields = state, np.ravel([_field(get_task(task_id)) for task_id in state])


def _field(task: Task) -> Doubles:
    return field_of(DYNAMICS.check(task, "novelty"))
