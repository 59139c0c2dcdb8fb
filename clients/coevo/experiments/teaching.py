"""Teaching remote learners: a teacher proposes tasks, learners take them, and their evaluations judge."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean

from coevo.client import Client, MemberReport, Offer, Round, RoundReport
from coevo.client.client import POLL_SECONDS
from coevo.core.checkpoint import read_checkpoint, write_checkpoint
from coevo.core.policy import DEFAULT_HIDDEN
from coevo.core.scale import Scale
from coevo.core.seeds import derive_seed
from coevo.dynamics.starts import EVALUATION_EPISODES, evaluation_starts
from coevo.dynamics.task import DynamicsTask
from coevo.experiments.members import member_report, round_statistics
from coevo.experiments.teach_settings import TeachSettings
from coevo.teachers.base import Candidate
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.criteria import CRITERIA, Outcome


def teach(
    client: Client,
    name: str,
    settings: TeachSettings,
    rounds: int | None = None,
    waiting: Callable[[int, int], None] = lambda number, tasks: None,
) -> Iterator[Round]:
    """Start or resume a run, and yield each round once it is recorded, until `rounds` are done or for ever.

    `waiting` hears the round's number and how many of its tasks still need a learner.
    """
    client.open_run(name, "teach", settings.to_json())
    teacher, number = TEACHERS[settings.teacher](settings.distribution, settings.tasks, settings.seed), 0
    if checkpoint := client.get_checkpoint(name):
        state, _ = read_checkpoint(checkpoint)
        teacher.restore(state["teacher"])
        number = state["round"]
    while rounds is None or number < rounds:
        number += 1
        candidates = sorted(teacher.ask(), key=lambda candidate: candidate.key)
        tasks = list({each.task.id: each.task for each in candidates}.values())
        scales = {task: each.evaluation for task, each in zip(tasks, client.baselines(tasks), strict=True)}
        live = [task for task in tasks if not scales[task].trivial]
        offer = Offer(
            run=name,
            round=number,
            task_ids=[task.id for task in live],
            steps=settings.budget,
            last=number == rounds,
        )
        waiting(number, len(client.offer_tasks(offer)))
        chance = {task.id: _best_random_score(client, task, scales[task], settings, number) for task in live}
        while left := client.offer_tasks(offer):
            waiting(number, len(left))
            time.sleep(POLL_SECONDS)
        scores = _learners_scores(client, offer)
        members = [_member(each, scores, chance, settings.criterion) for each in candidates]
        teacher.tell({each.key: each.fitness for each in members if each.status == "kept"})
        yield client.record_round(
            RoundReport(
                run=name,
                number=number,
                steps=sum(settings.random_policies * EVALUATION_EPISODES * task.steps for task in live),
                statistics=round_statistics(members) | {"learners": len(set().union(*scores.values()))},
                members=members,
                checkpoint=write_checkpoint({"round": number, "teacher": teacher.save()}, {}),
            )
        )


def _best_random_score(
    client: Client, task: DynamicsTask, scale: Scale, settings: TeachSettings, number: int
) -> float:
    from coevo.core.breeding import random_population

    layers = (task.shape.observations, *DEFAULT_HIDDEN, task.shape.actions)
    policies = random_population(
        layers, settings.random_policies, derive_seed(settings.seed, "chance", number, task.id)
    )
    score = scale.score(float(client.score(task.id, policies, evaluation_starts(task)).mean_returns.max()))
    assert score is not None
    return score


def _learners_scores(client: Client, offer: Offer) -> dict[str, dict[str, float]]:
    """By task and learner. Only a learner's first evaluation counts, so that trying again brings no luck."""
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for each in client.list_evaluations(offer.run, round=offer.round):
        if each.task_id in offer.task_ids and each.score is not None:
            scores[each.task_id].setdefault(each.learner, each.score)
    return scores


def _member(
    candidate: Candidate, scores: dict[str, dict[str, float]], chance: dict[str, float], criterion: str
) -> MemberReport:
    task_id = candidate.task.id
    if task_id not in chance:
        return member_report(candidate)
    score = fmean(scores[task_id].values())
    # A task on which luck beats the learners is not hard: it only fools them.
    best = max(score, chance[task_id])
    return member_report(candidate, CRITERIA[criterion].fitness(Outcome(best)), score, best)
