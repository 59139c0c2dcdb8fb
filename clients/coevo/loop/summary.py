"""What a run of the loop came to."""

from dataclasses import dataclass

from coevo.client import Client
from coevo.families.base import Task
from coevo.loop.selection import best_tasks
from coevo.records.content import JsonObject

LISTED = 5


@dataclass(frozen=True)
class Found:
    """One of a run's fittest tasks, with its last round and its policy's score there on held-out starts."""

    id: str
    task: Task
    round: int
    fitness: float
    score: float | None


@dataclass(frozen=True)
class RunSummary:
    """A run's name, its totals, and the `statistics` of its last round.

    A curriculum on terrain ends with one agent, whose policy has the id `policy_id`. Other runs end with
    their `hardest` tasks.
    """

    run: str
    rounds: int
    steps: int
    statistics: JsonObject
    hardest: list[Found]
    policy_id: str | None


def summarise_run(client: Client, name: str) -> RunSummary:
    """Summarise a stored run that has a round or more."""
    rounds = list(client.list_rounds(name))
    statistics, hardest, policy_id = rounds[-1].statistics, [], None
    if "pretraining" in statistics and client.get_run(name).settings["family"] != "dynamics":
        policy_id = next(client.list_evaluations(name, round=len(rounds))).policy_id
    else:
        for each in best_tasks(client, name, LISTED):
            evaluation = next(client.list_evaluations(name, round=each.member.round, task=each.task.id))
            hardest.append(Found(each.task.id, each.task, each.member.round, each.fitness, evaluation.score))
    return RunSummary(name, len(rounds), sum(each.steps for each in rounds), statistics, hardest, policy_id)
