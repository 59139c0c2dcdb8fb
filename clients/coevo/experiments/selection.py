"""A run's best tasks, without near copies."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from coevo.client import Client, Member
from coevo.core.arrays import Doubles
from coevo.dynamics import reference
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.starts import even_points
from coevo.dynamics.task import DynamicsTask
from coevo.families.catalog import DYNAMICS

NEAR_COPY = 0.3
FITNESS_NOISE = 0.1
_POINTS = 256


@dataclass(frozen=True)
class Ranked:
    """A task, its mean fitness over its rounds, and its latest appearance."""

    task: DynamicsTask
    fitness: float
    member: Member


def best_tasks(client: Client, run: str, count: int, last_round: int | None = None) -> list[Ranked]:
    """Up to `count` tasks from the fittest down, each at least `NEAR_COPY` from those before it.

    Fitness is noisy, so a task that kept it up over several rounds goes before one that had a lucky round.
    """
    fitness: dict[str, list[float]] = defaultdict(list)
    latest: dict[str, Member] = {}
    for member in client.list_members(run):
        if member.round <= (last_round or math.inf):
            fitness[member.task_id].append(member.fitness)
            if member.status == "kept":
                latest[member.task_id] = member
    means = {task_id: float(np.mean(fitness[task_id])) for task_id in latest}
    doubts = {task_id: FITNESS_NOISE / math.sqrt(len(fitness[task_id])) for task_id in latest}
    ranked = (
        Ranked(DYNAMICS.check(client.get_task(each), "ranking"), means[each], latest[each])
        for each in sorted(means, key=lambda each: (doubts[each] - means[each], each))
    )
    return distinct(ranked, count)


def distinct(ranked: Iterable[Ranked], count: int) -> list[Ranked]:
    """The first `count` that are no near copy of an earlier one."""
    chosen: list[tuple[Ranked, Doubles]] = []
    for each in ranked:
        if len(chosen) == count:
            break
        field = _field(each.task)
        if all(_distance(field, other) >= NEAR_COPY for _, other in chosen):
            chosen.append((each, field))
    return [each for each, _ in chosen]


def diversity(tasks: Sequence[DynamicsTask]) -> float | None:
    """The mean distance between tasks of one shape: 0 for copies, and about 1 for unrelated ones."""
    distances = [_distance(*pair) for pair in combinations(map(_field, tasks), 2)]
    return float(np.mean(distances)) if distances else None


def _field(task: DynamicsTask) -> Doubles:
    """The task's equations, with a polynomial reward, at fixed states and actions."""
    shape = task.shape
    points = even_points(_POINTS, shape.states + shape.actions) * 2 - 1
    points[:, : shape.cyclic] = (points[:, : shape.cyclic] + 1) * math.pi
    states, actions = np.split(points, [shape.states], axis=1)
    reward = reference.reward_rate(task, ResolvedReward(task.reward.rate), states, actions)
    return np.column_stack([reference.rates(task, states, actions), reward])


def _distance(first: Doubles, second: Doubles) -> float:
    sizes = (np.square(first) + np.square(second)).sum(axis=0)
    used = sizes > 0
    return (
        float(np.sqrt(np.square(first - second).sum(axis=0)[used] / sizes[used]).mean())
        if used.any()
        else 0.0
    )
