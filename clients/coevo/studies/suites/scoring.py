"""Frozen suites of evolved tasks with their reference returns, and one call that scores a learner on them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from coevo.client import Client
from coevo.client.client import Policy
from coevo.core.episodes import play_out
from coevo.core.errors import Conflict, InvalidArgument, check_count, check_number, quote
from coevo.core.policy import Population
from coevo.core.scale import Scale
from coevo.core.tables import parse_toml
from coevo.dynamics.episodes import DynamicsBatch
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import evaluation_starts
from coevo.dynamics.task import DynamicsTask
from coevo.dynamics.taskfile import task_from_table
from coevo.families.catalog import DYNAMICS, family_of
from coevo.loop.selection import best_tasks, distinct
from coevo.records.reports import MAX_FIGURE, check_single
from coevo.studies.statistics import bootstrap_interval
from coevo.studies.suites.files import V1, read_entries


@dataclass(frozen=True)
class SuiteTask:
    """A task and its frozen scale, on its evaluation starts."""

    task: DynamicsTask
    scale: Scale


@dataclass(frozen=True)
class SuiteResult:
    """Scores by task id, and their mean with a 95% bootstrap interval over the tasks."""

    scores: dict[str, float]
    mean: float
    interval: tuple[float, float] | None


def load_suite(path: str | Path = V1) -> list[SuiteTask]:
    """The tasks of a file that `freeze_suite` wrote: by default, the shipped suite."""
    return read_entries(path, _suite_task)


def _suite_task(entry: dict[str, Any]) -> SuiteTask:
    # A frozen task opens even if its step is unstable.
    task = replace(task_from_table(parse_toml(entry["file"])), admitted=True)
    scale = Scale(**entry["scale"])
    if entry["id"] != task.id:
        raise InvalidArgument(f"task {quote(entry['id'])} was edited, or is for another simulator revision")
    for each in (scale.random_return, scale.reference_return):
        check_number("a return in a scale", each, -MAX_FIGURE, MAX_FIGURE)
    if scale.random_return == scale.reference_return and not scale.trivial:
        raise InvalidArgument(f"the two returns in the scale of task {task.id} are equal")
    return SuiteTask(task, scale)


def score_learner(
    learn: Callable[[DynamicsTask], Policy], suite: Sequence[SuiteTask] | None = None
) -> SuiteResult:
    """Call `learn` on each task, and score the policy that it returns on that task's held-out starts."""
    scores = {}
    for each in load_suite() if suite is None else suite:
        result = each.scale.score(_mean_return(simulator_for(each.task), learn(each.task)))
        if result is None:
            raise InvalidArgument(f"task {each.task.id} is trivial, and has no place in a suite")
        scores[each.task.id] = result
    values = list(scores.values())
    return SuiteResult(scores, float(np.mean(values)), bootstrap_interval(values, np.mean, 0))


def freeze_suite(client: Client, runs: Sequence[str], count: int) -> str:
    """The text of a suite: the runs' best tasks in turn, without near copies."""
    check_count("the number of a suite's tasks", count, 1, 10_000)
    sources = [client.get_run(run) for run in runs]
    rankings = [best_tasks(client, run, count) for run in runs]
    if len({DYNAMICS.check(each.task, "a suite").shape for each in chain(*rankings)}) > 1:
        raise InvalidArgument("a suite's runs must have tasks of one shape")
    ranked = [each for each in chain(*zip_longest(*rankings)) if each]
    scales = {
        each.task.id: found.evaluation
        for each, found in zip(ranked, client.baselines([each.task for each in ranked]), strict=True)
    }
    tasks = [
        each.task for each in distinct((each for each in ranked if not scales[each.task.id].trivial), count)
    ]
    if len(tasks) < count:
        raise Conflict(f"these runs hold {len(tasks)} distinct tasks, not {count}; evolve more")
    content = {
        "runs": [{"name": run.name, "rounds": run.rounds, "settings": run.settings} for run in sources],
        "tasks": [
            {"id": task.id, "file": family_of(task).format(task), "scale": asdict(scales[task.id])}
            for task in tasks
        ],
    }
    return json.dumps(content, indent=1) + "\n"


def _mean_return(simulator: Simulator, policy: Policy) -> float:
    starts = evaluation_starts(simulator.task)
    if isinstance(policy, Population):
        check_single("a learner's policy", policy)
        return float(score(simulator, policy, starts).mean_returns[0])
    batch = DynamicsBatch(lambda ids: [simulator], [simulator.task.id], len(starts), "disabled")
    batch.reset(states=starts)
    return float(play_out(batch, policy).mean())
