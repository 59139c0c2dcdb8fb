"""Terrain task files: TOML with a `family`, and tables for the course, the reward and variation."""

import json
from dataclasses import fields, replace
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice, quote
from coevo.terrain.course import Course, Profile
from coevo.terrain.task import BODIES, USUAL_REWARDS, RewardWeights, TerrainTask, Variation

_SETTINGS = ("family", "name", "steps")
_TABLES = {
    table: tuple(field.name for kind in kinds for field in fields(kind))
    for table, kinds in {
        "course": (Course, Profile),
        "reward": (RewardWeights,),
        "variation": (Variation,),
    }.items()
}


def task_from_table(parsed: dict[str, Any]) -> TerrainTask:
    """The task that a parsed file describes. Reward terms that it omits keep the body's usual weights."""
    top = _entries(parsed, "the top of the file", (*_SETTINGS, *_TABLES))
    if "family" not in top:
        raise InvalidArgument('a terrain task begins with family = "bike" or family = "walker"')
    body = str(top.pop("family")).strip().lower()
    check_choice("family", body, BODIES)
    course, reward, variation = (
        _entries(top.pop(name, {}), f"[{name}]", keys) for name, keys in _TABLES.items()
    )
    if "points" in course and len(course) > 1:
        others = ", ".join(key for key in course if key != "points")
        raise InvalidArgument(f"[course] has either points or a generator's settings ({others}), not both")
    ground = (Profile if "points" in course else Course)(**course)
    return TerrainTask(
        body, ground, replace(USUAL_REWARDS[body], **reward), variation=Variation(**variation), **top
    )


def format_task(task: TerrainTask) -> str:
    """The text of a file that loads to the same id."""
    usual = vars(USUAL_REWARDS[task.body])
    sections = {
        "": {"family": task.body, "name": task.name or None, "steps": task.steps},
        "[course]\n": vars(task.course),
        "[reward]\n": {term: weight for term, weight in vars(task.reward).items() if weight or usual[term]},
        "[variation]\n": {what: spread for what, spread in vars(task.variation).items() if spread},
    }
    return "\n".join(
        heading
        + "".join(f"{key} = {_written(value)}\n" for key, value in entries.items() if value is not None)
        for heading, entries in sections.items()
        if entries
    )


def _written(value: Any) -> str:
    # TOML reads JSON's values, but for a bare DEL. A profile gets a line for each point.
    if isinstance(value, tuple) and isinstance(value[0], tuple):
        return "[\n" + "".join(f"    {_written(point)},\n" for point in value) + "]"
    return json.dumps(value, ensure_ascii=False, default=int).replace("\x7f", "\\u007f")


def _entries(content: object, place: str, known: tuple[str, ...]) -> dict[str, Any]:
    """A table's entries, with keys in lower case and with underscores for spaces and hyphens."""
    if not isinstance(content, dict):
        raise InvalidArgument(f"{place} must be a heading with keys under it, not {quote(content)}")
    keys = ["_".join(written.lower().replace("-", " ").split()) for written in content]
    homes = {key: f"under [{table}]" for table, own in _TABLES.items() for key in own}
    homes |= dict.fromkeys(_SETTINGS, "at the top of the file")
    for key in keys:
        if key not in known and key in homes:
            raise InvalidArgument(f"{key} belongs {homes[key]}")
        check_choice(f"key in {place}:", key, known)
        if keys.count(key) > 1:
            raise InvalidArgument(f"{place} gives {key} twice")
    return dict(zip(keys, content.values(), strict=True))
