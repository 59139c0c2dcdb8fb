"""The built-in learners on a suite's tasks: PPO and every kind of search, fitted to a budget of steps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from coevo.client import Client
from coevo.core.errors import InvalidArgument
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.task import DynamicsTask
from coevo.families.catalog import simulation_of
from coevo.learners.elitist.catalog import SEARCHES
from coevo.learners.elitist.settings import SearchSettings, usual_elites
from coevo.learners.ppo.settings import PpoSettings, SharedPpoSettings
from coevo.studies.assessing import LEARNER as ELITIST
from coevo.studies.assessing import Protocol, search_tasks
from coevo.studies.suites.curves import Snapshot, on_grid
from coevo.studies.suites.entries import Entry
from coevo.studies.training.settings import TrainSettings

PPO = SharedPpoSettings.name
# A search keeps the paper's population if it can afford so many generations. Otherwise that shrinks.
FEWEST_GENERATIONS, SMALLEST_POPULATION = 20, 4


def built_in_learners() -> list[str]:
    return [*SEARCHES, PPO]


def check_budget(learner: str, task: DynamicsTask, steps: int, population: int | None) -> None:
    """Refuse a budget that does not pay for one update or generation."""
    generation = (population or SMALLEST_POPULATION) * _policy_steps(task)
    least = PpoSettings.rollout if learner == PPO else generation
    if steps < least:
        raise InvalidArgument(
            f"the learner {learner} needs a budget of {least:,} steps or more, not {steps:,}"
        )


def enter(
    client: Client, entry: Entry, task: DynamicsTask, steps: int, seed: int, population: int | None
) -> None:
    """Train the entry's learner on a task with each of its seeds, and record the result."""
    [simulator] = client.simulators([task])
    protocol = Protocol(runs=entry.seeds, seed=seed)
    if entry.learner == PPO:
        entry.train(simulator, protocol.seeds(task.id), partial(_train_ppo, simulator, steps))
        return
    search = _search_within(entry.learner, task, steps, population)
    [report] = search_tasks([simulator], replace(protocol, search=search), learner=entry.learner)
    scale = client.baselines([task])[0].search
    # Only a search's total is known, and its generations cost about the same.
    ends = np.linspace(0, report.steps / entry.seeds, report.curves.shape[1] + 1)[1:]
    curves = np.array([on_grid(ends, each, steps, scale.random_return) for each in report.curves])
    entry.record(replace(report, curves=curves), scale)


def _policy_steps(task: DynamicsTask) -> int:
    return SearchSettings.episodes * task.steps


def _search_within(learner: str, task: DynamicsTask, steps: int, population: int | None) -> SearchSettings:
    policies = steps // _policy_steps(task)
    if population is None:
        population = min(max(policies // FEWEST_GENERATIONS, SMALLEST_POPULATION), SearchSettings.population)
    # Some kinds of search breed from the difference between two elites.
    elites = max(usual_elites(population), 2)
    # Another kind of search may score its elites again in each generation.
    newcomers = population - elites if learner == ELITIST else population
    return SearchSettings(population, elites, generations=1 + (policies - population) // newcomers)


def _train_ppo(simulator: Simulator, steps: int, seed: int) -> Iterator[Snapshot]:
    from coevo.learners.ppo.algorithm import Ppo

    task, settings = simulator.task, PpoSettings(anneal=steps)
    learner = Ppo(task.observations, task.actions, settings, seed)
    slots = TrainSettings.num_envs
    batch = simulation_of(task).open_batch(lambda ids: [simulator], [task.id], slots, "same-step")
    for update in range(steps // settings.rollout):
        learner.train(batch, settings.rollout, restart=not update)
        yield learner.steps, learner.policy()
