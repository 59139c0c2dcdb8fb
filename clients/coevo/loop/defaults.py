"""The defaults of a run, and a user's changes to them. A nested setting has a dotted name."""

from collections.abc import Mapping
from dataclasses import asdict, is_dataclass, replace
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice, check_count, quote
from coevo.families.base import Task
from coevo.families.catalog import DYNAMICS, check_new, simulated_family
from coevo.learners.base import LearnerSettings
from coevo.learners.catalog import LEARNERS
from coevo.learners.elitist.settings import usual_elites
from coevo.learners.ppo.settings import MAX_STEPS
from coevo.loop.upgrades import RENAMED, earlier_defaults
from coevo.records.candidates import VARIETY
from coevo.records.content import field_values, flatten
from coevo.spaces.catalog import default_space
from coevo.spaces.equations import EquationSpace
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.criteria import CRITERIA

DEFAULT_ROUNDS = 24
DEFAULT_TASKS = 16
DEFAULT_NOVELTY = 0.05
LISTED_TASKS = 5
# A budget is split into so many rounds, or into more where their members would not fit in a record.
BUDGET_ROUNDS, SHORTEST_ROUND, LONGEST_ROUND = 20, 200_000, 2_000_000
# About so many times as many steps go into a task that is planned.
_PLANNED_STEPS = 100
# Fields of a space that only some teachers use, and which therefore count among those teachers' settings.
TEACHERS_FIELDS = ("fresh", "stride")

_DISTRIBUTION = ("terms", "degree", "treatment", "viability", "dt", "integrator")
# The settings that have a shorter name as an option of the command line. Python takes either name.
OPTIONS = {
    "generations": "agents.generations",
    "probe_generations": "probe.generations",
    "probe_population": "probe.population",
    "episode_steps": "distribution.steps",
    **{name: f"distribution.shape.{name}" for name in ("cyclic", "bounded", "actions")},
    **{name: f"distribution.{name}" for name in _DISTRIBUTION},
}


def usual_learner(family: str) -> str:
    return "elitist" if simulated_family(family).calibrated else "ppo"


def chosen_values(
    family: str, teacher: str, learner: str, changes: Mapping[str, Any], earlier: bool = False
) -> dict[str, Any]:
    """Every setting by name.

    Those that do not change have the default of the teacher, or else of the learner or the space: today's, or
    that of the `earlier` releases.
    """
    check_choice("teacher", teacher, TEACHERS)
    check_choice("learner", learner, LEARNERS)
    kind = LEARNERS[learner]
    values: dict[str, Any] = {"criterion": "spread", "tasks": DEFAULT_TASKS}
    values |= dotted(default_space(family, changes)) | dotted(kind()) | kind.defaults(family)
    if simulated_family(family).calibrated and not kind.plans:
        values["novelty"] = DEFAULT_NOVELTY
    values |= TEACHERS[teacher].defaults_for(family)
    if earlier:
        values = earlier_defaults(family, teacher, values)
    given = checked_changes(changes, values, f"{teacher} with the learner {learner} on {family}")
    if not kind.shared:
        _suit_separate_agents(values, given.get("criterion"))
    if "probe.population" in given:
        check_count("the population", given["probe.population"], 2, MAX_STEPS)
        given.setdefault("probe.elites", usual_elites(given["probe.population"]))
    if kind.shared:
        check_count("steps", steps := given.get("steps", values["steps"]), 0, MAX_STEPS)
        values |= {} if earlier else kind.defaults_for_budget(family, steps)
        shortest, longest = round_steps(kind)
        rounds = max(min(BUDGET_ROUNDS, steps // shortest), -(-steps // longest), 1)
        given["rounds"] = rounds if given.get("rounds") is None else given["rounds"]
    return values | given


def round_steps(learner: type[LearnerSettings]) -> tuple[int, int]:
    """The steps of a short round and of the longest."""
    scale = _PLANNED_STEPS if learner.plans else 1
    return SHORTEST_ROUND * scale, LONGEST_ROUND * scale


def starting_from(task: Task | None, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The changes, with those that make a run start from a task if there is one."""
    if task is None:
        return dict(changes)
    if any(OPTIONS.get(name, name).startswith("distribution") for name in changes):
        raise InvalidArgument("a task to start from gives the distribution, so leave out its options")
    start = DYNAMICS.check(check_new(task), "evolving from a task")
    return {**changes, **({"system": start.definition} if start.system else EquationSpace.around(start))}


def dotted(part: Any) -> dict[str, Any]:
    """The settings that a space or a learner holds."""
    fields = flatten(asdict(part))
    return {name: value for name, value in fields.items() if name not in ("family", *TEACHERS_FIELDS)}


def changed(part: Any, changes: Mapping[str, Any]) -> Any:
    """A copy of nested dataclasses, with new values under dotted names."""
    fields, nested = {}, dict[str, dict[str, Any]]()
    for name, value in changes.items():
        field, _, inner = name.partition(".")
        if inner:
            nested.setdefault(field, {})[inner] = value
        else:
            fields[field] = value
    return replace(part, **fields, **{name: changed(getattr(part, name), nested[name]) for name in nested})


def checked_changes(changes: Mapping[str, Any], defaults: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """The changes under their full names. A dataclass, such as a `Distribution`, stands for its fields."""
    given: dict[str, Any] = {}
    for written, value in changes.items():
        name = RENAMED.get(written, written)
        if name not in defaults and OPTIONS.get(name) in defaults:
            name = OPTIONS[name]
        if name not in defaults and is_dataclass(value):
            fields = {f"{name}.{field}": each for field, each in field_values(value).items()}
            given |= checked_changes(fields, defaults, owner)
            continue
        check_choice(f"setting of {owner}:", name, defaults)
        if any(isinstance(defaults[name], kind) != isinstance(value, kind) for kind in (bool, tuple | list)):
            raise InvalidArgument(f"{name} takes a value like {defaults[name]!r}, not {quote(value)}")
        given[name] = tuple(value) if isinstance(value, list) else value
    return given


def _suit_separate_agents(defaults: dict[str, Any], criterion: object) -> None:
    """Teachers of courses are tuned for PPO. Other learners pay for each task, and play without noise."""
    defaults["tasks"] = min(defaults["tasks"], DEFAULT_TASKS)
    if defaults["criterion"] == "advantage":
        defaults["criterion"] = "learnability"
    chosen = CRITERIA.get(str(criterion or defaults["criterion"]))
    if chosen and chosen.needs == VARIETY and "fresh" in defaults:
        defaults["fresh"] = True
