"""Terrain task files: TOML with a `family`, and tables for the course, the reward and variation."""

from dataclasses import fields, replace
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice
from coevo.core.tables import TOP, format_tables, read_table
from coevo.terrain.course import Course, Profile
from coevo.terrain.task import BODIES, USUAL_REWARDS, RewardWeights, TerrainTask, Variation

_KINDS = {"course": (Course, Profile), "reward": (RewardWeights,), "variation": (Variation,)}
_TABLES = {table: [field.name for kind in kinds for field in fields(kind)] for table, kinds in _KINDS.items()}
_LAYOUT = {f"under [{name}]": keys for name, keys in _TABLES.items()}
_LAYOUT[TOP] = ["family", "name", "steps", *_TABLES]


def task_from_table(parsed: dict[str, Any]) -> TerrainTask:
    """The task that a parsed file describes. Reward terms that it omits keep the body's usual weights."""
    top = read_table(parsed, TOP, _LAYOUT)
    if "family" not in top:
        raise InvalidArgument('a terrain task begins with family = "bike" or family = "walker"')
    body = str(top.pop("family")).strip().lower()
    check_choice("family", body, BODIES)
    course, reward, variation = (
        read_table(top.pop(name, {}), f"under [{name}]", _LAYOUT) for name in _TABLES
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
    return format_tables(
        {"family": task.body, "name": task.name or None, "steps": task.steps},
        course=vars(task.course),
        reward={term: weight for term, weight in vars(task.reward).items() if weight or usual[term]},
        variation={what: spread for what, spread in vars(task.variation).items() if spread},
    )
