"""Learners ranked on one suite of tasks, from the running totals of their evaluations."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from coevo.records.results import Standing
from coevo.storage.rows import select_among
from coevo.storage.schema import baselines, learner_tasks

_totals = learner_tasks.c
# What counts of a learner's evaluations on a task. The best is not offered: it rewards sheer numbers.
ATTEMPTS: dict[str, ColumnElement[Any]] = {
    "mean": _totals.score_sum / _totals.attempts,
    "first": _totals.first_score,
    "last": _totals.last_score,
}


def standings(connection: Connection, task_ids: Sequence[str], attempt: str) -> list[Standing]:
    """The learners with a score on any of the tasks, best first. Trivial tasks count for nobody."""
    scales = select(baselines.c.task_id, baselines.c.evaluation)
    trivial = {
        id
        for id, scale in select_among(connection, scales, baselines.c.task_id, task_ids)
        if scale["trivial"]
    }
    suite = list(set(task_ids) - trivial)
    query = select(_totals.learner, _totals.task_id, _totals.attempts, ATTEMPTS[attempt])
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    evaluations: dict[str, int] = defaultdict(int)
    # Skipping a task earns no more than anybody earned by trying it.
    floors = dict.fromkeys(suite, 0.0)
    for learner, task_id, attempts, score in select_among(
        connection, query.where(_totals.attempts > 0), _totals.task_id, suite
    ):
        scores[learner][task_id] = score
        evaluations[learner] += attempts
        floors[task_id] = min(floors[task_id], score)
    means = {learner: math.fsum((floors | own).values()) / len(suite) for learner, own in scores.items()}
    ranks: dict[float, int] = {}
    return [
        Standing(
            rank=ranks.setdefault(means[learner], place),
            learner=learner,
            score=means[learner],
            tasks=len(scores[learner]),
            skipped=len(suite) - len(scores[learner]),
            evaluations=evaluations[learner],
        )
        for place, learner in enumerate(sorted(means, key=lambda name: (-means[name], name)), 1)
    ]
