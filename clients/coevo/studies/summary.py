"""What a run of the loop came to."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

from coevo.client import Client
from coevo.core.errors import Conflict, quote
from coevo.core.seeds import derive_seed
from coevo.families.base import Task
from coevo.families.catalog import calibrated
from coevo.learners.elitist.settings import RacedSettings
from coevo.loop.defaults import LISTED_TASKS
from coevo.loop.selection import best_tasks
from coevo.loop.upgrades import stored_settings
from coevo.records.content import JsonObject
from coevo.studies.assessing import Protocol
from coevo.studies.audit import assess_group

# The group of the assessments that measure a run's best tasks.
SUMMARY = "summary"


@dataclass(frozen=True)
class Found:
    """One of a run's fittest tasks, with its last round and its policy's `score` there on held-out starts.

    `tic`, `gain` and `final_score` are those of ten fresh searches at the paper's settings, if it had them.
    """

    id: str
    task: Task
    round: int
    fitness: float
    score: float | None
    estimated_tic: float | None
    tic: float | None
    gain: float | None
    final_score: float | None


@dataclass(frozen=True)
class RunSummary:
    """A run's name, its totals, and the `statistics` of its last round.

    A curriculum on terrain ends with one agent, whose policy has the id `policy_id`. Other runs end with
    their `hardest` tasks, which are distinct, and ranked by their fitness under the run's `criterion`.
    """

    run: str
    rounds: int
    steps: int
    statistics: JsonObject
    criterion: str
    hardest: list[Found]
    policy_id: str | None


def summarise_run(
    client: Client,
    name: str,
    measure: int = 0,
    executor: Executor | None = None,
    advance: Callable[[int], None] = lambda generations: None,
) -> RunSummary:
    """Summarise a stored run that has a round or more.

    The first `measure` of its hardest dynamics tasks get ten raced searches, which are stored under the run
    and not done again. `advance` hears of their generations.
    """
    settings, rounds = stored_settings(client.get_run(name)), list(client.list_rounds(name))
    if "learner" not in settings or not rounds:
        raise Conflict(f"the run {quote(name)} has no round of evolution to summarise")
    totals = (
        name,
        len(rounds),
        sum(each.steps for each in rounds),
        rounds[-1].statistics,
        settings["criterion"],
    )
    if settings["learner"] == "ppo" and settings["family"] != "dynamics":
        return RunSummary(*totals, [], next(client.list_evaluations(name, round=len(rounds))).policy_id)
    best = best_tasks(client, name, max(LISTED_TASKS, measure))
    protocol = Protocol(RacedSettings(), seed=derive_seed(settings["seed"], SUMMARY))
    tasks = calibrated([each.task for each in best[:measure]])
    assessed = assess_group(client, name, SUMMARY, tasks, protocol, advance=advance, executor=executor)
    measured = {each.task_id: (each.tic, each.gain, each.final_score) for each in assessed}
    hardest = []
    for each in best:
        task, member = each.task, each.member
        evaluation = next(client.list_evaluations(name, round=member.round, task=task.id), None)
        score = evaluation.score if evaluation else None
        figures = measured.get(task.id, (None, None, None))
        hardest.append(
            Found(task.id, task, member.round, each.fitness, score, member.estimated_tic, *figures)
        )
    return RunSummary(*totals, hardest, None)
