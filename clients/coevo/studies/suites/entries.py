"""A learner's entry in the record: a run that holds one assessment for each task that it was scored on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from coevo.client import AssessmentReport, Client, Evaluation, Policy, Run
from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.policy import Population
from coevo.core.scale import Scale
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import SEARCH_EPISODES, search_starts
from coevo.records.content import JsonObject, check_name
from coevo.records.reports import check_single
from coevo.studies.suites.curves import MAX_BUDGET, Learned, checked_snapshots, mean_return, on_grid

MAX_SEEDS = 100


@dataclass(frozen=True)
class TaskResult:
    """The held-out mean `returns` that the server measured, one for each seed.

    `steps` and the scores of the `curve` are means over the seeds.
    """

    returns: list[float]
    steps: float | None = None
    tic: float | None = None
    curve: list[float] | None = None


class _Attempt(NamedTuple):
    """One seed's training. A function is evaluated at once, since more training may change it."""

    outcome: Population | Evaluation
    steps: int
    curve: Doubles | None


def entry_settings(learner: str, steps: int | None, seeds: int) -> JsonObject:
    """The settings that every entry's run has. `steps` is the budget for each task and seed."""
    check_name("a learner's name", learner)
    if steps is not None:
        check_count("steps", steps, 1, MAX_BUDGET)
    check_count("seeds", seeds, 1, MAX_SEEDS)
    return {"scored": learner, "steps": steps, "seeds": seeds}


class Entry:
    def __init__(self, client: Client, run: Run) -> None:
        self._client, self.run = client, run.name
        self.learner: str = run.settings["scored"]
        self.steps: int | None = run.settings["steps"]
        self.seeds: int = run.settings["seeds"]

    @classmethod
    def open(cls, client: Client, name: str, settings: JsonObject) -> Self:
        return cls(client, client.open_run(name, "study", settings))

    @classmethod
    def stored(cls, client: Client) -> list[Self]:
        """Every entry, from the newest."""
        runs = client.list_runs(kind="study", sort="-time")
        return [cls(client, run) for run in runs if run.settings.keys() >= {"scored", "steps", "seeds"}]

    def done(self) -> set[str]:
        """The ids of the tasks that are recorded."""
        return {each.task_id for each in self._client.list_assessments(self.run)}

    def results(self) -> dict[str, TaskResult]:
        """By task id."""
        assessments = list(self._client.list_assessments(self.run))
        returns = {each.id: each.mean_return for each in self._client.list_evaluations(self.run)}
        return {
            each.task_id: TaskResult(
                [returns[id] for id in each.evaluation_ids or each.metrics["evaluations"]],
                None if self.steps is None else each.steps / len(each.seeds),
                each.tic,
                each.metrics.get("curve"),
            )
            for each in assessments
        }

    def train(self, simulator: Simulator, seeds: Sequence[int], learn: Callable[[int], Learned]) -> None:
        """Call `learn` with each seed in turn, and record the task."""
        scale = self._client.baselines([simulator.task])[0].search
        attempts = [self._attempt(simulator, scale, learn(seed)) for seed in seeds]
        outcomes, curves = [each.outcome for each in attempts], [each.curve for each in attempts]
        networks = [each for each in outcomes if isinstance(each, Population)]
        joinable = len(networks) == len(seeds) and len({each.layers for each in networks}) == 1
        has_curves = all(each is not None for each in curves)
        # Without curves, the evaluations give the one value that an assessment needs.
        evaluations = (
            [] if joinable and has_curves else [self._evaluated(simulator, each) for each in outcomes]
        )
        report = AssessmentReport(
            task_id=simulator.task.id,
            learner=self.learner,
            seeds=seeds,
            steps=sum(each.steps for each in attempts),
            curves=np.array(curves if has_curves else [[each.mean_return] for each in evaluations]),
            episodes=SEARCH_EPISODES if has_curves else None,
            champions=None if evaluations else Population.join(networks),
            metrics={"evaluations": [each.id for each in evaluations]} if evaluations else {},
        )
        self.record(report, scale if has_curves else None)

    def record(self, report: AssessmentReport, scale: Scale | None) -> None:
        """`scale` is that of the search starts, if the report's curves lie on them and on the grid."""
        scores = {"curve": scale.scores(report.curves).mean(axis=0)} if scale and not scale.trivial else {}
        self._client.record_assessments([replace(report, run=self.run, metrics=report.metrics | scores)])

    def _attempt(self, simulator: Simulator, scale: Scale, learned: Learned) -> _Attempt:
        if not isinstance(learned, Iterator):
            return _Attempt(self._kept(simulator, learned), self.steps or 0, None)
        if self.steps is None:
            raise InvalidArgument("a learning curve needs its budget, so give steps= too")
        starts, steps, returns = search_starts(simulator.task), [], []
        for taken, policy in checked_snapshots(learned):
            steps.append(taken)
            returns.append(mean_return(simulator, policy, starts))
        curve = on_grid(steps, returns, self.steps, scale.random_return)
        return _Attempt(self._kept(simulator, policy), steps[-1], curve)

    def _kept(self, simulator: Simulator, policy: Policy) -> Population | Evaluation:
        if not isinstance(policy, Population):
            return self._evaluated(simulator, policy)
        check_single("a learner's policy", policy)
        # A copy, since the learner may train on in the same array.
        return policy[0]

    def _evaluated(self, simulator: Simulator, outcome: Policy | Evaluation) -> Evaluation:
        if isinstance(outcome, Evaluation):
            return outcome
        return self._client.evaluate(simulator.task.id, outcome, self.learner, run=self.run)
