"""The curriculum paper's experiment, with seeds, held-out levels and one budget for every teacher."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from coevo.client import Client, RoundReport, Run
from coevo.core.errors import InvalidArgument, check_choice, check_count
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED
from coevo.learners.ppo.settings import SharedPpoSettings
from coevo.loop.settings import RunSettings
from coevo.records.content import JsonObject, content_id, dump_json, field_values
from coevo.studies.rounds import play_runs, run_here
from coevo.teachers.catalog import TEACHERS
from coevo.terrain.task import BODIES

PRETRAINED = "pretrained"
MAX_SEEDS = 30
USUAL_TEACHERS = ("neat", "accel", "random", "random-tuned")
_EARLIER_TEACHERS = {
    "bike": ("neat", "neat-paper", "cnn", "gan", "labelling", "plr", "accel", "alp-gmm", "random", "base"),
    "walker": ("neat", "accel", "random"),
}
# What a quick study has less of, besides seeds and steps.
QUICK: JsonObject = {"courses": 16, "pretraining": 2**20, "checks": 60}
_CHECKED = ("cnn", "gan")
_PANEL = 32


@dataclass(frozen=True)
class CurriculumStudy:
    """Each of the `teachers` with `seeds` seeds from `seed` on. The pre-trained agent always has a row.

    `steps` is each run's budget, and None is the body's usual one. `courses` and `pretraining` are those of
    `SharedPpoSettings`. The CNN and the GAN are checked on `checks` courses. `stored` are the runs that the
    database holds, among which the study finds those that an earlier release began for it.
    """

    family: str = "bike"
    teachers: tuple[str, ...] = ()
    seeds: int = 5
    steps: int | None = None
    seed: int = 0
    courses: int | None = None
    pretraining: int = SharedPpoSettings.pretraining
    checks: int = 300
    stored: Sequence[Run] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        check_choice("family for curricula:", self.family, BODIES)
        for teacher in self.teachers:
            check_choice("teacher", teacher, [*TEACHERS, PRETRAINED])
        object.__setattr__(self, "teachers", _in_order(named := self.teachers or USUAL_TEACHERS))
        check_count("the number of seeds", self.seeds, 1, MAX_SEEDS)
        check_count("the seed", self.seed, 0, MAX_SEED - self.seeds)
        check_count("the number of checked courses", self.checks, 12, 1000)
        if self.steps == 0:
            raise InvalidArgument("a study needs a budget of one step or more")
        budget: dict[str, Any] = {} if self.steps is None else {"steps": self.steps}
        object.__setattr__(self, "steps", RunSettings.of(self.family, **budget).steps)
        if named is USUAL_TEACHERS and self._begun_earlier(earlier := _EARLIER_TEACHERS[self.family]):
            object.__setattr__(self, "teachers", _in_order(earlier))

    @cached_property
    def runs(self) -> dict[str, dict[str, RunSettings]]:
        """By teacher, each seed's run. Its name follows from its settings, so studies share what they can."""
        if not (names := self._begun_earlier(self.teachers)):
            return {teacher: dict(self._runs(teacher)) for teacher in self.teachers}
        return {
            teacher: {
                name: settings.with_earlier_defaults()
                for name, (_, settings) in zip(names[teacher], self._runs(teacher), strict=True)
            }
            for teacher in self.teachers
        }

    @property
    def name(self) -> str:
        return f"curricula-{self.family}-{content_id(self.to_json())[:6]}"

    def to_json(self) -> JsonObject:
        return self._own | {"runs": {teacher: list(runs) for teacher, runs in self.runs.items()}}

    @property
    def _own(self) -> JsonObject:
        return {name: value for name, value in field_values(self).items() if name != "stored"}

    def _begun_earlier(self, teachers: Sequence[str]) -> dict[str, list[str]]:
        """The runs that an earlier release named as it began this study, also those that it never opened."""
        own = json.loads(dump_json(self._own | {"teachers": _in_order(teachers)}))
        earlier = {run.name for run in self.stored if "tuition" in run.settings}
        for begun in self.stored:
            names = begun.settings.get("runs")
            same = isinstance(names, dict) and begun.settings == own | {"runs": names}
            if same and names and earlier & {*chain(*names.values())}:
                return dict(names)
        return {}

    def _runs(self, teacher: str) -> Iterator[tuple[str, RunSettings]]:
        untaught = teacher == PRETRAINED
        for seed in range(self.seed, self.seed + self.seeds):
            settings = RunSettings.of(
                self.family,
                "base" if untaught else teacher,
                seed=seed,
                steps=0 if untaught else self.steps,
                suites=("validation", "test"),
                courses=self.courses,
                pretraining=self.pretraining,
            )
            yield settings.request().usual_name(f"{self.family}-{teacher}-{seed}", ()), settings


def _in_order(teachers: Sequence[str]) -> tuple[str, ...]:
    return (*(name for name in TEACHERS if name in teachers), PRETRAINED)


def complete(
    client: Client,
    name: str,
    study: CurriculumStudy,
    executor: Executor | None = None,
    advance: Callable[[int], None] = lambda rounds: None,
) -> None:
    """Play and record all that is missing, as `play_runs` does, and then check the CNN and the GAN."""
    checked = client.open_run(name, "study", study.to_json()).rounds
    runs = {run: settings for own in study.runs.values() for run, settings in own.items()}
    play_runs(client, runs, executor, advance)
    if not checked:
        checks = _check_generators(client, study, executor.submit if executor else run_here)
        client.record_round(RoundReport(run=name, number=1, steps=0, statistics=checks))


def _check_generators(
    client: Client, study: CurriculumStudy, submit: Callable[..., Future[Any]]
) -> JsonObject:
    """By method and figure, the value for each seed."""
    from coevo.studies.curricula.generators import check_generator

    jobs = []
    for teacher in filter(study.runs.__contains__, _CHECKED):
        for run, settings in study.runs[teacher].items():
            ids = [each.policy_id for each in client.list_evaluations(run)][-_PANEL:]
            policies = Population.join([client.get_policy(id) for id in ids])
            jobs.append(submit(check_generator, settings, client.get_checkpoint(run), policies, study.checks))
    checks: JsonObject = {}
    for job in jobs:
        for method, figures in job.result().items():
            for figure, value in figures.items():
                checks.setdefault(method, {}).setdefault(figure, []).append(value)
    return checks
