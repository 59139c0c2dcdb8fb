"""Teaching remote learners: a teacher proposes tasks, learners take them, and their evaluations judge."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any, Protocol

from coevo.client import Client, Evaluation, MemberReport, Offer, Round, RoundReport
from coevo.client.channel import pause
from coevo.core.checkpoint import read_checkpoint, write_checkpoint
from coevo.core.policy import DEFAULT_HIDDEN
from coevo.core.scale import Scale
from coevo.core.seeds import derive_seed
from coevo.dynamics.starts import EVALUATION_EPISODES, evaluation_starts
from coevo.dynamics.task import DynamicsTask
from coevo.experiments.course_teaching import CourseJudge, CourseTeachSettings
from coevo.experiments.members import member_report, round_statistics
from coevo.experiments.teach_settings import TeachSettings
from coevo.teachers.base import Candidate, Teacher
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.criteria import CRITERIA, Outcome


class _Judge(Protocol):
    """What a family adds to a round: its teacher, the tasks worth offering, and how one is judged."""

    @property
    def teacher(self) -> Teacher[Any]: ...

    def offerable(self, tasks: list[Any]) -> list[Any]: ...

    def prepare(self, number: int) -> int:
        """Work while the learners do, and give the steps that it took."""

    def member(self, candidate: Candidate[Any], evaluations: list[Evaluation]) -> MemberReport: ...


def teach(
    client: Client,
    name: str,
    settings: TeachSettings | CourseTeachSettings,
    rounds: int | None = None,
    waiting: Callable[[int, int], None] = lambda number, tasks: None,
) -> Iterator[Round]:
    """Start or resume a run, and yield each round once it is recorded, until `rounds` are done or for ever.

    `waiting` hears the round's number and how many of its tasks still need a learner.
    """
    client.open_run(name, "teach", settings.to_json())
    judge: _Judge = (
        CourseJudge(settings)
        if isinstance(settings, CourseTeachSettings)
        else _DynamicsJudge(client, settings)
    )
    teacher, number = judge.teacher, 0
    if checkpoint := client.get_checkpoint(name):
        state, _ = read_checkpoint(checkpoint)
        teacher.restore(state["teacher"])
        number = state["round"]
    while rounds is None or number < rounds:
        number += 1
        candidates = sorted(teacher.ask(), key=lambda candidate: candidate.key)
        tasks = list({each.task.id: each.task for each in candidates}.values())
        client.create_tasks(tasks)
        live = judge.offerable(tasks)
        offer = Offer(
            run=name,
            round=number,
            task_ids=[task.id for task in live],
            steps=settings.budget,
            last=number == rounds,
        )
        waiting(number, len(client.offer_tasks(offer)))
        steps, since = judge.prepare(number), time.monotonic()
        while left := client.offer_tasks(offer):
            waiting(number, len(left))
            pause(since)
        results = _first_evaluations(client, offer)
        members = [judge.member(each, list(results[each.task.id].values())) for each in candidates]
        teacher.tell({each.key: each.fitness for each in members if each.status == "kept"})
        yield client.record_round(
            RoundReport(
                run=name,
                number=number,
                steps=steps,
                statistics=round_statistics(members) | {"learners": len(set().union(*results.values()))},
                members=members,
                checkpoint=write_checkpoint({"round": number, "teacher": teacher.save()}, {}),
            )
        )


def _first_evaluations(client: Client, offer: Offer) -> dict[str, dict[str, Evaluation]]:
    """By task and learner. Only a learner's first evaluation counts, so that trying again brings no luck."""
    results: dict[str, dict[str, Evaluation]] = defaultdict(dict)
    for each in client.list_evaluations(offer.run, round=offer.round):
        if each.task_id in offer.task_ids and each.score is not None:
            results[each.task_id].setdefault(each.learner, each)
    return results


class _DynamicsJudge:
    """Offers no trivial task, and checks the others against random policies."""

    def __init__(self, client: Client, settings: TeachSettings) -> None:
        self._client, self._settings = client, settings
        self.teacher = TEACHERS[settings.teacher](settings.distribution, settings.tasks, settings.seed)
        self._scales: dict[DynamicsTask, Scale] = {}
        self._chance: dict[str, float] = {}

    def offerable(self, tasks: list[DynamicsTask]) -> list[DynamicsTask]:
        scales = zip(tasks, self._client.baselines(tasks), strict=True)
        self._scales = {task: each.evaluation for task, each in scales if not each.evaluation.trivial}
        return list(self._scales)

    def prepare(self, number: int) -> int:
        self._chance = {task.id: self._best_random_score(task, number) for task in self._scales}
        return sum(self._settings.random_policies * EVALUATION_EPISODES * task.steps for task in self._scales)

    def member(self, candidate: Candidate, evaluations: list[Evaluation]) -> MemberReport:
        if not evaluations:
            return member_report(candidate)
        score = fmean(each.score or 0.0 for each in evaluations)
        # A task on which luck beats the learners is not hard: it only fools them.
        best = max(score, self._chance[candidate.task.id])
        return member_report(
            candidate, CRITERIA[self._settings.criterion].fitness(Outcome(best)), score, best
        )

    def _best_random_score(self, task: DynamicsTask, number: int) -> float:
        from coevo.core.breeding import random_population

        layers = (task.shape.observations, *DEFAULT_HIDDEN, task.shape.actions)
        seed = derive_seed(self._settings.seed, "chance", number, task.id)
        policies = random_population(layers, self._settings.random_policies, seed)
        returns = self._client.score(task.id, policies, evaluation_starts(task)).mean_returns
        score = self._scales[task].score(float(returns.max()))
        assert score is not None
        return score
