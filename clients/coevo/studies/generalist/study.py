"""The runs of the generalist's study, what they came to, and a stored run's agent."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np

from coevo.client import Client
from coevo.core.checkpoint import read_checkpoint
from coevo.core.errors import Conflict, check_choice, check_count, quote
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.starts import EVALUATION_EPISODES
from coevo.learners.base import RunContext
from coevo.learners.generalist.settings import USUAL_STEPS, GeneralistSettings
from coevo.loop.run import Loop, Played
from coevo.loop.settings import RunSettings
from coevo.records.content import JsonObject, content_id
from coevo.studies.rounds import play_runs
from coevo.studies.statistics import bootstrap_interval
from coevo.teachers.catalog import TEACHERS

if TYPE_CHECKING:
    from coevo.learners.generalist.agent import Generalist
    from coevo.learners.generalist.learner import Imitation

# NEAT by the agent's positive value loss. Every other teacher goes by its regret.
VALUE_LOSS = "value-loss"
CONTROL = "random"
QUICK: JsonObject = {"seeds": 1, "steps": 20_000_000, "rounds": 1, "tasks": 20, "starts": 5}
# The sampled tasks and the starts of the tests that come before the last.
_BRIEF = 64, 10
_CURVES = ("suite", "worst_tenth")


@dataclass(frozen=True)
class GeneralistStudy:
    """Each teacher with `seeds` seeds from `seed` on, for a budget of `steps`.

    Every one of a run's `rounds` ends with a brief test, and the last with one on so many sampled `tasks`
    and `starts`. No test steers a run.
    """

    teachers: tuple[str, ...] = ("neat", VALUE_LOSS, CONTROL)
    seeds: int = 3
    steps: int = USUAL_STEPS
    seed: int = 0
    rounds: int | None = None
    tasks: int = 200
    starts: int = EVALUATION_EPISODES

    def __post_init__(self) -> None:
        for teacher in self.teachers:
            check_choice("teacher", teacher, [*TEACHERS, VALUE_LOSS])
        object.__setattr__(self, "teachers", tuple(dict.fromkeys(self.teachers)))
        check_count("the number of seeds", self.seeds, 1, 30)
        check_count("the seed", self.seed, 0, MAX_SEED - self.seeds)
        check_count("steps", self.steps, 1, MAX_SEED)
        check_count("the number of sampled tasks", self.tasks, 10, 10_000)
        check_count("the number of starts", self.starts, 1, EVALUATION_EPISODES)
        for own in self.runs.values():
            next(iter(own.values())).make_teacher()

    @cached_property
    def runs(self) -> dict[str, dict[str, RunSettings]]:
        """By teacher, each seed's run. Its name follows from its settings and its tests."""
        seeds = range(self.seed, self.seed + self.seeds)
        return {teacher: dict(self._run(teacher, seed) for seed in seeds) for teacher in self.teachers}

    @property
    def name(self) -> str:
        return f"generalist-{content_id(self.to_json())[:6]}"

    def to_json(self) -> JsonObject:
        return asdict(self) | {
            "study": "generalist",
            "runs": {key: list(own) for key, own in self.runs.items()},
        }

    def _run(self, teacher: str, seed: int) -> tuple[str, RunSettings]:
        kind, criterion = ("neat", "advantage") if teacher == VALUE_LOSS else (teacher, "regret")
        settings = RunSettings.of(
            "dynamics",
            kind,
            GeneralistSettings.name,
            seed,
            criterion=criterion,
            steps=self.steps,
            rounds=self.rounds,
        )
        label = content_id({**settings.to_json(), "tests": [self.tasks, self.starts]})[:6]
        return f"generalist-{teacher}-{seed}-{label}", settings


@dataclass(frozen=True)
class Result:
    """A teacher's last `scores` and their 95% `intervals` over seeds, and its mean `curves` by round.

    `steps_to_match` is the share of the budget after which each curve first reached the random teacher's end.
    """

    scores: dict[str, float]
    intervals: dict[str, tuple[float, float] | None]
    curves: dict[str, list[float]]
    steps_to_match: dict[str, float | None]


def complete(
    client: Client,
    name: str,
    study: GeneralistStudy,
    executor: Executor | None = None,
    advance: Callable[[int], None] = lambda rounds: None,
) -> dict[str, Result]:
    """Play and record all that is missing, and give each teacher's result."""
    client.open_run(name, "study", study.to_json())
    runs = {run: settings for own in study.runs.values() for run, settings in own.items()}
    play_runs(client, runs, executor, advance, partial(_play_and_examine, study.tasks, study.starts))
    rounds = {
        teacher: [[each.statistics for each in client.list_rounds(run)] for run in own]
        for teacher, own in study.runs.items()
    }
    curves = {
        teacher: {
            key: np.mean([[each["brief"][key] for each in run] for run in own], axis=0) for key in _CURVES
        }
        for teacher, own in rounds.items()
    }
    results = {}
    for teacher, own in rounds.items():
        last = {key: [run[-1]["test"][key] for run in own] for key in own[0][-1]["test"]}
        goals = curves.get(CONTROL, {})
        reached = {key: np.flatnonzero(curves[teacher][key] >= goal[-1]) for key, goal in goals.items()}
        results[teacher] = Result(
            {key: float(np.mean(values)) for key, values in last.items()},
            {key: bootstrap_interval(values) for key, values in last.items()},
            {key: curve.tolist() for key, curve in curves[teacher].items()},
            {key: float(at[0] + 1) / len(own[0]) if len(at) else None for key, at in reached.items()},
        )
    return results


def load_generalist(client: Client, run: str) -> Generalist:
    """The agent of a stored run of the learner "generalist", as its last round left it."""
    from coevo.learners.generalist.agent import Generalist

    settings, checkpoint = client.get_run(run).settings, client.get_checkpoint(run)
    if settings.get("learner") != GeneralistSettings.name or not checkpoint:
        raise Conflict(f"the run {quote(run)} has trained no generalist")
    sizes = GeneralistSettings(settings.get("width", 0), settings.get("blocks", 0))
    agent = Generalist(sizes.width, sizes.blocks)
    agent.restore(read_checkpoint(checkpoint)[1])
    return agent


def _play_and_examine(
    tasks: int, starts: int, name: str, settings: RunSettings, checkpoint: bytes | None
) -> Played:
    from coevo.studies.generalist.exams import examine

    loop = Loop(settings, RunContext(name))
    loop.restore(checkpoint)
    played, agent = loop.play_round(), cast("Imitation", loop.learner).agent
    tests = {"brief": examine(agent, *map(min, _BRIEF, (tasks, starts), strict=True))}
    if loop.round == settings.rounds:
        tests["test"] = examine(agent, tasks, starts)
    return replace(played, report=replace(played.report, statistics=played.report.statistics | tests))
