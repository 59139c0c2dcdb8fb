"""Frozen suites of evolved tasks with their reference returns, and one call that scores a learner on them."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any
from uuid import uuid4

import numpy as np

from coevo.client import Client
from coevo.core.errors import Conflict, InvalidArgument, check_count, check_number, quote
from coevo.core.scale import Scale
from coevo.core.tables import parse_toml
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.starts import evaluation_starts
from coevo.dynamics.task import DynamicsTask
from coevo.dynamics.taskfile import task_from_table
from coevo.families.catalog import DYNAMICS, family_of
from coevo.loop.selection import best_tasks, distinct
from coevo.records.checks import check_type, checked_items
from coevo.records.reports import MAX_FIGURE
from coevo.studies.statistics import bootstrap_interval
from coevo.studies.suites.built_in import built_in_learners
from coevo.studies.suites.curves import Learned, checked_snapshots, mean_return
from coevo.studies.suites.entries import MAX_SEEDS, Entry, entry_settings
from coevo.studies.suites.files import V1, read_entries


@dataclass(frozen=True)
class SuiteTask:
    """A task and its frozen scale, on its evaluation starts."""

    task: DynamicsTask
    scale: Scale

    def score(self, mean_return: float) -> float:
        return float(self.scale.scores(np.array(mean_return)))


@dataclass(frozen=True)
class SuiteResult:
    """Scores by task id, and their mean with a 95% bootstrap interval over the tasks.

    `run` is where the record holds them, if it does.
    """

    scores: dict[str, float]
    mean: float
    interval: tuple[float, float] | None
    run: str | None = None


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


def checked_suite(suite: Iterable[SuiteTask]) -> list[SuiteTask]:
    """Refuse a suite without tasks, or with one that gives no score."""
    tasks = list(checked_items("a suite's tasks", suite, SuiteTask))
    if not tasks:
        raise InvalidArgument("a suite needs at least one task")
    for each in tasks:
        if each.scale.trivial:
            raise InvalidArgument(f"task {each.task.id} is trivial, and has no place in a suite")
    return tasks


def score_learner(
    learn: Callable[..., Learned],
    suite: Sequence[SuiteTask] | None = None,
    *,
    seeds: int | None = None,
    client: Client | None = None,
    name: str | None = None,
    steps: int | None = None,
    run: str | None = None,
) -> SuiteResult:
    """Call `learn` on each task, and score the policy that it returns on that task's held-out starts.

    With `seeds`, it is called as `learn(task, seed)` for each seed from 0, and a task's score is their mean.
    It may also yield pairs of its steps so far and a policy, of which the last is scored.

    With a `client`, the server evaluates the policies and records them under the learner's `name`, for the
    leaderboard and for `coevo compare`. `steps` states the budget for each task and seed. Every call is a new
    run, unless `run` names one to resume.

    Raises:
        InvalidArgument: A setting is out of range, or `learn` gave no policy.
        Conflict: `run` has another learner, budget or number of seeds.
    """
    tasks = checked_suite(load_suite() if suite is None else suite)
    count = 1 if seeds is None else seeds
    check_count("seeds", count, 1, MAX_SEEDS)

    def learned(task: DynamicsTask, seed: int) -> Learned:
        return learn(task) if seeds is None else learn(task, seed)

    if client is None:
        if (name, steps, run) != (None, None, None):
            raise InvalidArgument("name, steps and run are for the record, so give client= too")
        returns = {
            each.task.id: [_held_out_return(each.task, learned(each.task, seed)) for seed in range(count)]
            for each in tasks
        }
    else:
        entry = _open_entry(client, name, steps, count, run)
        run, done = entry.run, entry.done()
        for task in (each.task for each in tasks if each.task.id not in done):
            entry.train(client.simulators([task])[0], range(count), partial(learned, task))
        returns = {id: result.returns for id, result in entry.results().items()}
    scores = {each.task.id: each.score(fmean(returns[each.task.id])) for each in tasks}
    values = list(scores.values())
    return SuiteResult(scores, float(np.mean(values)), bootstrap_interval(values, np.mean, 0), run)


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


def _open_entry(client: Client, name: str | None, steps: int | None, seeds: int, run: str | None) -> Entry:
    check_type("the client", client, Client)
    if name is None:
        raise InvalidArgument("the record needs the learner's name, so give name= too")
    if name in built_in_learners():
        raise InvalidArgument(f"{quote(name)} is the name of a built-in learner; choose another")
    # The record cannot tell whether the learner's code has changed, so only a named run is resumed.
    run = f"scoring-{uuid4().hex[:12]}" if run is None else run
    return Entry.open(client, run, entry_settings(name, steps, seeds))


def _held_out_return(task: DynamicsTask, learned: Learned) -> float:
    if isinstance(learned, Iterator):
        [(_, learned)] = deque(checked_snapshots(learned), maxlen=1)
    return mean_return(simulator_for(task), learned, evaluation_starts(task))
