"""The teachers of courses by name. Adding an entry makes one available to `evolve`, `teach` and the study."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from coevo.teachers.base import Teacher
from coevo.teachers.courses import CourseLevels, CourseSpace
from coevo.teachers.replay import ReplayTeacher
from coevo.terrain.task import TerrainTask

Factory = Callable[..., Teacher[TerrainTask]]


@dataclass(frozen=True)
class Recipe:
    """`make(space, tasks, seed, **options)` gives the teacher. As "module:name" it is imported on first use.

    `settings` holds its default `options`, and any other `criterion`, `tasks` or `reach` than the usual.
    `walker` overrides these for that body, whose reach is otherwise the usual.
    A teacher that `needs_progress` takes no other criterion.
    """

    make: Factory | str
    settings: Mapping[str, Any] = field(default_factory=dict)
    walker: Mapping[str, Any] = field(default_factory=dict)
    needs_progress: bool = False

    @property
    def factory(self) -> Factory:
        return pkgutil.resolve_name(self.make) if isinstance(self.make, str) else self.make


def _replay(
    space: CourseSpace, size: int, seed: int, fresh: bool, stride: float = 0, **options: Any
) -> Teacher[TerrainTask]:
    return ReplayTeacher(CourseLevels(space, fresh, stride), size, seed, **options)


_NEAT = "coevo.teachers.course_neat:CourseNeatTeacher"
_PLR = {"criterion": "advantage", "buffer": 1000, "temperature": 0.1, "staleness": 0.5}
_THIRDS = {"labels": 16, "medium": 0.4, "hard": 0.4, "reach": 2.0}

# Each has the best of its trials in benchmarks/curricula_tuning.py.
COURSE_TEACHERS = {
    "neat": Recipe(
        _NEAT,
        {
            "criterion": "spread",
            "tasks": 48,
            "mutation": 0.2,
            "rewards": 0.3,
            "fresh": True,
            "growth": 2.0,
            "rehearsal": 0.33,
        },
        walker={"mutation": 0.15, "growth": 0.5, "rehearsal": 0.15},
    ),
    "neat-paper": Recipe(
        _NEAT,
        {
            "criterion": "difficulty",
            "tasks": 10,
            "mutation": 0.25,
            "rewards": 1.0,
            "fresh": False,
            "growth": 0.0,
            "rehearsal": 0.0,
        },
    ),
    "cnn": Recipe("coevo.teachers.cnn:CnnTeacher", _THIRDS, needs_progress=True),
    "gan": Recipe(
        "coevo.teachers.gan:GanTeacher", dict(_THIRDS, medium=0.3, hard=0.6, reach=1.5), needs_progress=True
    ),
    "labelling": Recipe("coevo.teachers.labelling:LabellingTeacher", _THIRDS, needs_progress=True),
    "plr": Recipe(_replay, dict(_PLR, replay=0.8, fresh=True, reach=1.75)),
    "accel": Recipe(
        _replay,
        dict(_PLR, replay=0.9, edits=3, fresh=True, stride=1.0, breed=0.25, reach=1.75),
        walker={"fresh": False, "stride": 0.3, "breed": 0.5},
    ),
    "alp-gmm": Recipe(
        "coevo.teachers.alp_gmm:AlpGmmTeacher",
        {"window": 250, "explore": 0.2, "reach": 2.0},
        needs_progress=True,
    ),
    "random": Recipe("coevo.teachers.points:PointTeacher", {"reach": 1.25}, needs_progress=True),
    "base": Recipe("coevo.teachers.points:BaseTeacher", {"tasks": 1}, needs_progress=True),
}
