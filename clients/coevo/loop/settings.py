"""The settings of a run. With the number of rounds, they fix its whole history."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice, check_count, check_number
from coevo.core.seeds import MAX_SEED
from coevo.families.catalog import simulated_family
from coevo.learners.base import LearnerSettings
from coevo.learners.catalog import LEARNERS
from coevo.learners.ppo.settings import MAX_STEPS
from coevo.loop.defaults import (
    DEFAULT_ROUNDS,
    LISTED_TASKS,
    TEACHERS_FIELDS,
    changed,
    chosen_values,
    dotted,
    round_steps,
    usual_learner,
)
from coevo.loop.resuming import RunRequest
from coevo.loop.upgrades import NETWORK_SETTINGS
from coevo.records.candidates import VARIETY
from coevo.records.content import JsonObject
from coevo.records.reports import MAX_BATCH
from coevo.spaces.base import Space
from coevo.spaces.catalog import default_space
from coevo.teachers.base import Teacher
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.criteria import CRITERIA

MAX_COURSES = 128
_OWN = ("seed", "criterion", "tasks", "steps", "rounds", "novelty")


@dataclass(frozen=True)
class RunSettings:
    """A space, a teacher, a learner and a criterion. Make one with `RunSettings.of`.

    The teacher proposes about `tasks` in a generation. A shared learner has a budget of `steps`, which is
    split into `rounds`. On equations, `novelty` is the largest share by which novelty raises a fitness.
    `given` holds the changes to the defaults, which are an `earlier` release's for a run that it began.
    """

    space: Space
    teacher: str
    teacher_settings: Mapping[str, Any]
    learner: LearnerSettings
    seed: int
    criterion: str
    tasks: int
    steps: int | None = None
    rounds: int | None = None
    novelty: float | None = None
    given: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    earlier: bool = field(default=False, compare=False, repr=False)

    @staticmethod
    def of(
        family: str = "dynamics",
        teacher: str = "neat",
        learner: str | None = None,
        seed: int = 0,
        **changes: Any,
    ) -> RunSettings:
        """The defaults of a family, a teacher and a learner, with `changes` by the names of the settings.

        The learner is by default "elitist" on dynamics tasks, and "ppo" on terrain.

        Raises:
            InvalidArgument: A name or a value is wrong, or the parts cannot work together.

        Examples:
            >>> coevo.loop.RunSettings.of("bike", "accel", replay=0.8, **{"ppo.hidden": [32]}).criterion
            'advantage'
        """
        learner = usual_learner(family) if learner is None else learner
        networks = NETWORK_SETTINGS.get(family, {}).keys() - {"mutation"} if teacher == "neat" else set()
        return RunSettings._of(family, teacher, learner, seed, changes, bool(networks & changes.keys()))

    @staticmethod
    def _of(
        family: str, teacher: str, learner: str, seed: int, changes: Mapping[str, Any], earlier: bool
    ) -> RunSettings:
        values = chosen_values(family, teacher, learner, changes, earlier)
        space, learner_settings = (
            changed(part, {name: values.pop(name) for name in dotted(part)})
            for part in (default_space(family, changes), LEARNERS[learner]())
        )
        own = {name: values.pop(name) for name in _OWN if name in values}
        return RunSettings(
            space, teacher, values, learner_settings, seed, given=changes, earlier=earlier, **own
        )

    def __post_init__(self) -> None:
        calibrated = simulated_family(self.space.family).calibrated
        fewest, most = 1 if self.teacher == "base" else 2, MAX_BATCH if calibrated else MAX_COURSES
        check_count("tasks in a generation", self.tasks, fewest, most)
        check_count("the seed", self.seed, 0, MAX_SEED)
        if self.learner.shared:
            check_count(
                "the rounds of a budget",
                self.rounds,
                -(-(self.steps or 1) // round_steps(type(self.learner))[1]),
                MAX_STEPS,
            )
        if calibrated and not self.learner.plans:
            check_number("the weight of novelty", self.novelty, 0, 100)
        fresh = self.teacher_settings.get("fresh", True)
        provided = self.learner.provides(self.space.family) | ({VARIETY} if fresh else set())
        check_pairing(self.space, self.teacher, self.criterion, self.learner.name, provided)

    @property
    def usual_rounds(self) -> int:
        return self.rounds or DEFAULT_ROUNDS

    def measured_tasks(self, asked: int | None) -> int:
        """How many of the best tasks have their TIC measured at the end: by default, the listed ones."""
        if asked is None:
            return LISTED_TASKS if self.criterion == "tic" else 0
        check_count("the number of tasks to measure", asked, 0, MAX_BATCH)
        return asked

    def make_teacher(self) -> Teacher:
        """A new teacher, which checks its own settings."""
        own = dict(self.teacher_settings)
        space = changed(self.space, {name: own.pop(name) for name in TEACHERS_FIELDS if name in own})
        return TEACHERS[self.teacher].factory(space, self.tasks, self.seed, **own)

    def with_earlier_defaults(self) -> RunSettings:
        """What the same command asked for in an earlier release."""
        try:
            return RunSettings._of(*self._parts, self.seed, self.given, earlier=True)
        except InvalidArgument:
            # That release would have refused it.
            return self

    def request(self) -> RunRequest:
        space = {name: value for name, value in self.given.items() if name == "system"}
        defaults = RunSettings._of(*self._parts, 0, space, self.earlier)
        return RunRequest(self.learner.run_kind, self.to_json(), defaults.to_json())

    @property
    def _parts(self) -> tuple[str, str, str]:
        return self.space.family, self.teacher, self.learner.name

    def to_json(self) -> JsonObject:
        """The settings of the space and of the learner stand beside the run's own."""
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        del fields["given"], fields["earlier"]
        space = {name: value for name, value in fields.pop("space").items() if name not in TEACHERS_FIELDS}
        names = {"family": self.space.family, "learner": self.learner.name}
        return {**fields, **space, **fields["learner"], **names}


def check_pairing(space: Space, teacher: str, criterion: str, learner: str, provided: set[str]) -> None:
    """Refuse parts that cannot work together. `provided` is what the learner gives beyond scores."""
    recipe = TEACHERS[teacher]
    if not isinstance(space, recipe.needs):
        needs = " or ".join(kind.ability for kind in recipe.needs)
        raise InvalidArgument(f"the teacher {teacher} needs {needs}, and cannot serve {space.ability}")
    check_choice("criterion", criterion, CRITERIA)
    if recipe.criterion not in (None, criterion):
        raise InvalidArgument(f"{teacher} goes by {recipe.criterion}, and takes no other criterion")
    if (needed := CRITERIA[criterion].needs) not in {None, *provided}:
        where = "fixed ground" if needed == VARIETY else f"{space.family} tasks"
        usable = ", ".join(name for name, each in CRITERIA.items() if each.needs in {None, *provided})
        raise InvalidArgument(
            f"the criterion {criterion} needs {needed}, which the learner {learner} "
            f"does not give on {where}; choose from {usable}"
        )
