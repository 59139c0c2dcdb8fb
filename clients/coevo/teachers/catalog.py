"""The one table of teachers. An entry makes a teacher available to every command, space and learner."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from coevo.families.catalog import FAMILIES
from coevo.spaces.base import Box, Mating, Space
from coevo.spaces.courses import CourseSpace
from coevo.teachers.base import Teacher


@dataclass(frozen=True)
class Recipe:
    """How to make a teacher, what it needs, and its defaults.

    Attributes:
        make: Gives the teacher from `(space, tasks, seed, **teacher_settings)`. As the text "module:name",
            it is imported on first use.
        defaults: Settings for "all" families, for "dynamics", "terrain" or "parameters", and for one body,
            which override each other in that order. A name that is no setting of the run is its own.
        needs: The kinds of space that the teacher can serve.
        criterion: The only criterion that the teacher can go by, if there is one.
    """

    make: Callable[..., Teacher] | str
    defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    needs: tuple[type[Space], ...] = (Space,)
    criterion: str | None = None

    @property
    def factory(self) -> Callable[..., Teacher]:
        return pkgutil.resolve_name(self.make) if isinstance(self.make, str) else self.make

    def defaults_for(self, family: str) -> dict[str, Any]:
        settings = {"criterion": self.criterion} if self.criterion else {}
        for scope in ("all", FAMILIES[family].genome, family):
            settings |= self.defaults.get(scope, {})
        return settings


def _labelling(make: str, needs: tuple[type[Space], ...], medium: float, hard: float) -> Recipe:
    defaults = {"all": {"labels": 16, "medium": medium, "hard": hard}}
    return Recipe(f"coevo.teachers.generative.{make}", defaults, needs, "progress")


_REPLAY = "coevo.teachers.replay:ReplayTeacher"
_BUFFER = {"buffer": 1000, "temperature": 0.1, "staleness": 0.5}
_REPLAYED_COURSES = {"criterion": "advantage", "fresh": True}
_PAPERS_REPLAY = _BUFFER | {"criterion": "advantage", "fresh": False}

# On terrain, `neat`, `accel` and `random-tuned` have the best of their trials on the validation suite.
TEACHERS = {
    "neat": Recipe(
        "coevo.teachers.neat.choice:neat_teacher",
        {
            "dynamics": {"founders": 0.15, "mating": 0.8, "scouts": 1.0},
            "terrain": {"criterion": "advantage", "mutation": 0.15, "replay": 0.25, "breadth": 3.0},
            "bike": {"criterion": "spread"},
        },
        (Mating, CourseSpace),
    ),
    "neat-paper": Recipe(
        "coevo.teachers.neat.choice:neat_teacher",
        {
            "all": {"criterion": "difficulty", "tasks": 10},
            "terrain": {"mutation": 0.25, "rewards": 1.0, "fresh": False, "growth": 0.0, "rehearsal": 0.0},
        },
        (Mating, CourseSpace),
    ),
    "cnn": _labelling("cnn:CnnTeacher", (CourseSpace,), medium=0.4, hard=0.4),
    "gan": _labelling("gan:GanTeacher", (Box,), medium=0.3, hard=0.6),
    "labelling": _labelling("labelling:LabellingTeacher", (Box,), medium=0.4, hard=0.4),
    "plr": Recipe(
        _REPLAY,
        {
            "all": _BUFFER | {"replay": 0.5},
            "terrain": _REPLAYED_COURSES | {"replay": 0.8},
        },
    ),
    "accel": Recipe(
        _REPLAY,
        {
            "all": _BUFFER | {"replay": 0.9, "edits": 3, "breed": 1.0},
            "terrain": _REPLAYED_COURSES,
            "bike": {"stride": 0.4, "breed": 0.25},
            "walker": {"stride": 0.6, "breed": 0.5},
        },
    ),
    "plr-paper": Recipe(_REPLAY, {"all": _PAPERS_REPLAY | {"replay": 0.5}}, (CourseSpace,)),
    "accel-paper": Recipe(
        _REPLAY,
        {"all": _PAPERS_REPLAY | {"replay": 0.9, "edits": 3, "breed": 1.0, "stride": 0.05}},
        (CourseSpace,),
    ),
    "alp-gmm": Recipe(
        "coevo.teachers.sampling.alp_gmm:AlpGmmTeacher",
        {"all": {"window": 250, "explore": 0.2}},
        (Box,),
        "progress",
    ),
    "frontier": Recipe("coevo.teachers.sampling.frontier:FrontierTeacher", {}, (Box,), "progress"),
    "adr": Recipe(
        "coevo.teachers.sampling.adr:AdrTeacher", {"all": {"step": 0.1, "window": 2}}, (Box,), "progress"
    ),
    "sfl": Recipe(
        "coevo.teachers.sampling.sfl:SflTeacher",
        {"all": {"buffer": 12, "repeats": 4}, "terrain": {"repeats": 1}},
        (Box,),
        "progress",
    ),
    "mutation": Recipe(
        "coevo.teachers.mutation:MutationTeacher",
        {"terrain": {"fresh": True, "stride": 0.3}},
    ),
    "random": Recipe(
        "coevo.teachers.random:random_teacher",
        {
            "terrain": {"criterion": "progress"},
            "parameters": {"criterion": "progress"},
        },
    ),
    "random-tuned": Recipe(
        "coevo.teachers.random:random_teacher",
        {"all": {"criterion": "progress"}, "bike": {"extent": 0.3}, "walker": {"extent": 0.6}},
        (CourseSpace,),
    ),
    "base": Recipe(
        "coevo.teachers.random:BaseCourseTeacher",
        {"all": {"tasks": 1, "criterion": "progress"}},
        (CourseSpace,),
    ),
}
