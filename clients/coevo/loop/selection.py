"""A run's best tasks, each distinct from the others."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coevo.client import Client, Member
from coevo.core.arrays import Doubles
from coevo.dynamics.distance import DISTINCT, distances, field_of
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import Task

FITNESS_NOISE = 0.1


@dataclass(frozen=True)
class Ranked:
    """A task, its fitness over its rounds, and its latest appearance."""

    task: Task
    fitness: float
    member: Member


def best_tasks(client: Client, run: str, count: int, last_round: int | None = None) -> list[Ranked]:
    """Up to `count` tasks from the fittest down, each at least `DISTINCT` from those before it.

    Fitness is noisy, so a task that kept it up over several rounds goes before one that had a lucky round.
    A fitness from probes already weighs all the evidence, so the latest one stands.
    In a run that was continued on a newer version of the scale, only the rounds on that one count.
    """
    fitness: dict[str, list[float]] = defaultdict(list)
    latest: dict[str, Member] = {}
    members = [each for each in client.list_members(run) if each.round <= (last_round or math.inf)]
    newest = max((each.scale_version or 0 for each in members), default=0)
    for member in members:
        if (member.scale_version or newest) == newest:
            fitness[member.task_id].append(member.fitness)
            if member.status == "kept":
                latest[member.task_id] = member
    means = {task_id: float(np.mean(fitness[task_id])) for task_id in latest}
    doubts = {task_id: FITNESS_NOISE / math.sqrt(len(fitness[task_id])) for task_id in latest}
    for task_id, member in latest.items():
        if member.estimated_tic is not None:
            means[task_id], doubts[task_id] = member.fitness, 0
    ranked = (
        Ranked(client.get_task(each), means[each], latest[each])
        for each in sorted(means, key=lambda each: (doubts[each] - means[each], each))
    )
    return distinct(ranked, count)


def distinct(ranked: Iterable[Ranked], count: int) -> list[Ranked]:
    """The first `count` that are distinct from those before them."""
    chosen: list[Ranked] = []
    fields: list[Doubles] = []
    for each in ranked:
        if isinstance(each.task, DynamicsTask):
            field = field_of(each.task)
            if distances(field, fields).min(initial=1) < DISTINCT:
                continue
            fields.append(field)
        chosen.append(each)
        if len(chosen) == count:
            break
    return chosen
