"""Training PPO on one task, as a run that resumes exactly."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from coevo.client import Client, RoundReport
from coevo.core.episodes import EndedEpisodes
from coevo.core.errors import Conflict, NotFound, check_count, quote
from coevo.core.policy import Population
from coevo.families.base import Task
from coevo.families.catalog import simulation_of
from coevo.learners.ppo.algorithm import Ppo
from coevo.learners.ppo.settings import MAX_STEPS, SharedPpoSettings
from coevo.records.content import JsonObject
from coevo.studies.training.settings import TrainSettings

LEARNER = SharedPpoSettings.name


def first_budget(client: Client, name: str) -> int | None:
    """The steps that a run of this name was first given, which stay among its stored settings."""
    try:
        run = client.get_run(name)
    except NotFound:
        return None
    return run.settings.get("ppo", {}).get("anneal") if run.kind == "train" else None


def train(
    client: Client,
    name: str,
    task: Task,
    settings: TrainSettings,
    steps: int,
    advance: Callable[[int, JsonObject], None] = lambda steps, statistics: None,
) -> tuple[Population, int]:
    """Start or resume a run. Gives its policy after `steps` in all, rounded up to whole rollouts, and these.

    Only whole rounds are recorded, each with a checkpoint, and each begins new episodes. So the policy is the
    same however the run was stopped. A run that anneals does so over these `steps`, whatever it was first
    given. `advance` hears the steps so far, and recent statistics.
    """
    check_count("steps", steps, 1, MAX_STEPS)
    (simulator,) = client.simulators([task])
    settings.request(task).open(client, name)
    ppo = replace(settings.ppo, anneal=steps) if settings.ppo.anneal else settings.ppo
    if checkpoint := client.get_checkpoint(name):
        learner = Ppo.restore(checkpoint, ppo)
    else:
        learner = Ppo(task.observations, task.actions, ppo, settings.seed)
    rollout = max(settings.ppo.rollout // settings.num_envs, 1) * settings.num_envs
    per_round = max(settings.updates, math.ceil(2 * task.steps * settings.num_envs / rollout)) * rollout
    if learner.steps >= steps + rollout:
        raise Conflict(
            f"run {quote(name)} has already taken {learner.steps:,} steps; ask for as many or more"
        )
    batch = simulation_of(task).open_batch(lambda ids: [simulator], [task.id], settings.num_envs, "same-step")
    ended: list[EndedEpisodes] = []
    while learner.steps < steps:
        ended += learner.train(batch, rollout, restart=not learner.steps % per_round).ended
        statistics = _statistics(ended)
        advance(learner.steps, statistics)
        if not learner.steps % per_round:
            number, ended = learner.steps // per_round, []
            client.record_round(
                RoundReport(
                    run=name,
                    number=number,
                    steps=per_round,
                    statistics=statistics,
                    learner=LEARNER,
                    checkpoint=learner.save(),
                )
            )
    return learner.policy(), learner.steps


def _statistics(ended: Sequence[EndedEpisodes]) -> JsonObject:
    """Of the episodes that have ended in this round, with their action noise."""
    returns = [each.returns for each in ended]
    progress = [each.progress for each in ended if each.progress is not None]
    return {
        "episodes": sum(map(len, returns)),
        "mean_return": float(np.concatenate(returns).mean()) if returns else None,
        "mean_progress": float(np.concatenate(progress).mean()) if progress else None,
    }
