"""Remote learners: they take tasks as assignments, and are known only by their evaluations or returns."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_count
from coevo.core.policy import DEFAULT_HIDDEN
from coevo.core.scale import Scale
from coevo.core.seeds import derive_seed
from coevo.dynamics.starts import EVALUATION_EPISODES
from coevo.families.base import Task
from coevo.families.catalog import simulation_of
from coevo.learners.base import Learner, LearnerSettings, Lesson, RunContext, episode_scores
from coevo.records.candidates import Outcome
from coevo.records.content import JsonObject
from coevo.records.reports import MAX_INTEGER, Offer
from coevo.records.returns import returns_group
from coevo.spaces.base import Space


@dataclass(frozen=True)
class RemoteSettings(LearnerSettings):
    """An assignment has a training `budget` in steps. `random_policies` check each dynamics task."""

    budget: int = 100_000
    random_policies: int = 200

    name = "remote"
    run_kind = "teach"

    def __post_init__(self) -> None:
        check_count("the training budget", self.budget, 1, MAX_INTEGER)
        check_count("random policies", self.random_policies, 1, 5000)

    @staticmethod
    def defaults(family: str) -> dict[str, Any]:
        return {"criterion": "difficulty"} if family == "dynamics" else {}

    def provides(self, family: str) -> set[str]:
        return set()

    def make(self, space: Space, tasks: int, seed: int, context: RunContext) -> Learner:
        context.refuse_hardware(self.name)
        return RemoteLearners(self, space, seed, context)


class RemoteLearners(Learner):
    def __init__(self, settings: RemoteSettings, space: Space, seed: int, context: RunContext) -> None:
        self._settings, self._space, self._seed, self._context = settings, space, seed, context
        self._learners: set[str] = set()

    def attempt(self, lesson: Lesson) -> tuple[dict[int, Outcome], int]:
        from coevo.client.channel import pause

        context, client = self._context, self._context.connected
        tasks = {each.task.id: each.task for each in lesson.candidates}
        client.create_tasks(tasks.values())
        offer = Offer(
            run=context.run,
            round=lesson.round,
            task_ids=list(tasks),
            steps=self._settings.budget,
            last=lesson.round == context.last_round,
        )
        waiting = context.waiting or (lambda number, tasks: None)
        waiting(lesson.round, len(client.offer_tasks(offer)))
        # This is done while the learners work.
        scales = {id: lesson.baselines[id].evaluation for id in tasks if id in lesson.baselines}
        chance = {id: self._best_random_score(tasks[id], scale, lesson.round) for id, scale in scales.items()}
        since = time.monotonic()
        while left := client.offer_tasks(offer):
            waiting(lesson.round, len(left))
            pause(since)
        outcomes = {}
        for id, own in self._first_scores(offer, scales).items():
            mean = float(np.mean([each.mean() for each in own]))
            outcomes[id] = Outcome(
                mean, np.concatenate(own), self._space.solved_score, chance.get(id, Outcome.chance)
            )
        steps = self._settings.random_policies * EVALUATION_EPISODES * sum(tasks[id].steps for id in scales)
        return {
            each.key: outcomes[each.task.id] for each in lesson.candidates if each.task.id in outcomes
        }, steps

    def end_round(self) -> JsonObject:
        return {"learners": len(self._learners)}

    def _first_scores(self, offer: Offer, scales: Mapping[str, Scale]) -> dict[str, list[Doubles]]:
        """Each learner's episodes, by task. Only its first result counts, so trying again brings no luck.

        An evaluation goes before the learner's own report.
        """
        client = self._context.connected
        first: dict[str, dict[str, Doubles]] = defaultdict(dict)
        steering = client.get_run(offer.run).steered_by
        for each in client.list_evaluations(offer.run, round=offer.round):
            if steering and each.learner not in steering:
                continue
            if each.task_id in offer.task_ids and each.score is not None:
                # From returns, since an evaluation from before an upgrade has its score on an older scale.
                first[each.task_id].setdefault(each.learner, episode_scores(each, scales.get(each.task_id)))
        for report in client.list_assessments(offer.run, group=returns_group(offer.round), curves=True):
            if (scale := scales.get(report.task_id)) and (not steering or report.learner in steering):
                returns = np.asarray(report.curves)[:, -1]
                first[report.task_id].setdefault(report.learner, scale.scores(returns))
        self._learners = set().union(*first.values())
        return {task_id: list(own.values()) for task_id, own in first.items()}

    def _best_random_score(self, task: Task, scale: Scale, number: int) -> float:
        from coevo.core.breeding import random_population

        layers = (task.observations, *DEFAULT_HIDDEN, task.actions)
        seed = derive_seed(self._seed, "chance", number, task.id)
        policies = random_population(layers, self._settings.random_policies, seed)
        scores = self._context.connected.score(task.id, policies, simulation_of(task).evaluation_starts(task))
        return float(scale.scores(scores.mean_returns).max())
