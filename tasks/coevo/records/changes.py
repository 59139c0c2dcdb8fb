"""What differs between two tasks, part by part."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from coevo.dynamics.equations import format_equation
from coevo.dynamics.polynomial import Term
from coevo.dynamics.systems.files import system_tables
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import Task
from coevo.records.content import flatten

# A longer stretch of a profile is summarised.
MAX_LISTED_POINTS = 4

_POINTS = "course.points"
# Terms are listed one by one, and every stored task has the same revision.
_LEFT_OUT = ("rates", "reward.rate", "revision")


@dataclass(frozen=True, kw_only=True)
class Change:
    """A term, setting or stretch of ground, as exact text. It has no `before` if added, or no `after`."""

    part: str
    before: str | None = None
    after: str | None = None


def changes(parent: Task, child: Task) -> tuple[Change, ...]:
    """How the child differs from the parent. A copy has no changes."""
    before, after = _parts(parent), _parts(child)
    return tuple(
        _moved_ground(before.get(part, []), after.get(part, []))
        if part == _POINTS
        else Change(part=part, before=_text(before.get(part)), after=_text(after.get(part)))
        for part in before | after
        if before.get(part) != after.get(part)
    )


def _parts(task: Task) -> dict[str, Any]:
    parts = {}
    if isinstance(task, DynamicsTask) and task.system:
        return flatten({**system_tables(task.system), "dt": task.dt, "steps": task.steps})
    if isinstance(task, DynamicsTask):
        names = [*(f"{name}'" for name in task.shape.state_names), "reward"]
        for name, rate in zip(names, (*task.rates, task.reward.rate), strict=True):
            for coefficient, factors in rate:
                parts[f"{name}[{format_equation((Term(1.0, factors),), task.shape)}]"] = coefficient
    settings = flatten(json.loads(task.definition))
    return parts | {name: value for name, value in settings.items() if name not in _LEFT_OUT}


def _moved_ground(before: list[list[float]], after: list[list[float]]) -> Change:
    """The stretch between the points that two profiles share at their ends."""
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    old, new = (points[start : len(points) - end] for points in (before, after))
    return Change(part=f"{_POINTS}[{start}:{start + len(old)}]", before=_stretch(old), after=_stretch(new))


def _shared(one: Sequence[object], other: Sequence[object]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _stretch(points: list[list[float]]) -> str | None:
    if len(points) <= MAX_LISTED_POINTS:
        return _text(points or None)
    across, heights = zip(*points, strict=True)
    return (
        f"{len(points):,} points, x {across[0]:g} to {across[-1]:g}, y {min(heights):g} to {max(heights):g}"
    )


def _text(value: object) -> str | None:
    return None if value is None else str(value)
