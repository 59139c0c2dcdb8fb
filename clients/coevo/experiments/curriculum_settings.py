"""The settings of a terrain curriculum. With the number of rounds, they fix its whole history."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice, check_count, check_number, quote
from coevo.core.seeds import MAX_SEED
from coevo.learners.ppo_settings import MAX_STEPS, PpoSettings
from coevo.records.content import JsonObject
from coevo.teachers.base import Teacher
from coevo.teachers.course_catalog import COURSE_TEACHERS
from coevo.teachers.course_criteria import COURSE_CRITERIA
from coevo.teachers.courses import CourseSpace
from coevo.terrain.task import BODIES, TerrainTask

MAX_TASKS = 128
MAX_EPISODE_STEPS = 10_000
# So that a round's members fit in its record.
ROUND_STEPS = 2_000_000
ROUNDS = 20

_SPACES = {"bike": CourseSpace("bike", 1.5, 1500), "walker": CourseSpace("walker", 1.0, 2000)}
_BUDGETS = {"bike": 10_000_000, "walker": 30_000_000}
# PPO's settings, and its last floor.
_LEARNERS = {
    "bike": (PpoSettings(discount=0.995, trace=0.9), -10.0),
    # A walker that pays much for a fall at first stops before obstacles, and never learns to cross them.
    "walker": (
        PpoSettings(
            rollout=16384, epochs=2, learning_rate=1e-3, trace=0.9, entropy_weight=0.01, reward_floor=-1
        ),
        -30.0,
    ),
}


@dataclass(frozen=True)
class Tuition:
    """A teacher of courses, with its criterion, its `tasks` in a generation and its own `options`."""

    space: CourseSpace
    teacher: str
    criterion: str
    tasks: int
    options: Mapping[str, Any]
    seed: int

    @staticmethod
    def of(body: str, teacher: str = "neat", seed: int = 0, /, **changes: Any) -> "Tuition":
        """A teacher's defaults on a body. `changes` are options, fields of the space, or the other fields."""
        check_choice("body", body, BODIES)
        check_choice("teacher of courses", teacher, COURSE_TEACHERS)
        recipe, space = COURSE_TEACHERS[teacher], _SPACES[body]
        usual = {"reach": space.reach, "episode_steps": space.steps}
        values = {"criterion": "progress", "tasks": 64, **usual, **recipe.settings}
        values |= {"reach": space.reach, **recipe.walker} if body == "walker" else {}
        for name, value in changes.items():
            check_choice(f"setting of {teacher}:", name, values)
            if isinstance(values[name], bool) != isinstance(value, bool):
                raise InvalidArgument(f"{name} takes a value like {values[name]!r}, not {quote(value)}")
        values |= changes
        space = CourseSpace(body, *map(values.pop, usual))
        return Tuition(space, teacher, values.pop("criterion"), values.pop("tasks"), values, seed)

    def __post_init__(self) -> None:
        check_choice("criterion on terrain", self.criterion, COURSE_CRITERIA)
        if COURSE_TEACHERS[self.teacher].needs_progress and self.criterion != "progress":
            raise InvalidArgument(f"{self.teacher} goes by progress, and takes no other criterion")
        check_count("tasks in a generation", self.tasks, 1 if self.teacher == "base" else 2, MAX_TASKS)
        check_count("the steps of an episode", self.space.steps, 1, MAX_EPISODE_STEPS)
        check_count("the seed", self.seed, 0, MAX_SEED)
        self.make()  # A teacher checks its own options.

    def to_json(self) -> JsonObject:
        """What names a run's family and teacher among its settings."""
        return {"family": self.space.body, "teacher": self.teacher, "tuition": asdict(self)}

    def make(self) -> Teacher[TerrainTask]:
        return COURSE_TEACHERS[self.teacher].factory(self.space, self.tasks, self.seed, **self.options)


@dataclass(frozen=True)
class CurriculumSettings:
    """`steps` is the budget after pre-training, which takes `pretraining` at most. It is split into `rounds`.

    Training runs about `slots` episodes at once. Each round ends with `courses` of each level of the
    `suites`, or all of them. PPO's learning rate falls over the budget, and its floor on rewards moves to
    `last_floor`.
    """

    tuition: Tuition
    steps: int
    rounds: int
    ppo: PpoSettings
    last_floor: float = PpoSettings.reward_floor
    slots: int = 64
    pretraining: int = 10_000_000
    suites: tuple[str, ...] = ("validation",)
    courses: int | None = None

    @staticmethod
    def of(tuition: Tuition, steps: int | None = None, **changes: Any) -> "CurriculumSettings":
        """The defaults for the tuition's body."""
        body = tuition.space.body
        steps = _BUDGETS[body] if steps is None else steps
        check_count("steps", steps, 0, MAX_STEPS)
        rounds = max(min(ROUNDS, steps // 200_000), -(-steps // ROUND_STEPS), 1)
        return replace(CurriculumSettings(tuition, steps, rounds, *_LEARNERS[body]), **changes)

    @staticmethod
    def from_changes(
        body: str, teacher: str, seed: int, steps: int | None, changes: Mapping[str, Any]
    ) -> "CurriculumSettings":
        """From names as `--set` gives them: those of `Tuition.of`, `ppo.NAME`, and some fields."""
        rest = dict(changes)
        own = {name: rest.pop(name) for name in ("slots", "pretraining", "last_floor") if name in rest}
        ppo = {name.removeprefix("ppo."): rest.pop(name) for name in changes if name.startswith("ppo.")}
        for name in ppo:
            check_choice("setting of PPO:", name, sorted(vars(PpoSettings()).keys() - {"anneal"}))
        settings = CurriculumSettings.of(Tuition.of(body, teacher, seed, **rest), steps, **own)
        return replace(settings, ppo=replace(settings.ppo, **ppo))

    def __post_init__(self) -> None:
        check_count("steps", self.steps, 0, MAX_STEPS)
        check_count("the rounds of a budget", self.rounds, max(1, -(-self.steps // ROUND_STEPS)), MAX_STEPS)
        check_count("the number of slots", self.slots, 1, 4096)
        check_count("the steps of pre-training", self.pretraining, 1, MAX_STEPS)
        check_number("last_floor", self.last_floor, -1e30, 0)
        if self.courses is not None:
            check_count("the courses of a level", self.courses, 1, 100)

    def to_json(self) -> JsonObject:
        return asdict(self) | self.tuition.to_json()
