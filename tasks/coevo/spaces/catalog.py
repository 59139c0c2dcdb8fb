"""The space of each family."""

from collections.abc import Mapping
from typing import Any

from coevo.families.catalog import simulated_family
from coevo.spaces.base import Space
from coevo.spaces.courses import CourseSpace
from coevo.spaces.equations import EquationSpace
from coevo.spaces.systems import SystemSpace

_COURSES = {"bike": CourseSpace("bike", episode_steps=1500), "walker": CourseSpace("walker")}


def default_space(family: str, changes: Mapping[str, Any]) -> Space:
    """The space that a run on a family begins with, before its teacher's and its user's `changes`."""
    if family == SystemSpace.family and "system" in changes:
        return SystemSpace(changes["system"], changes.get("vary_terms", False))
    return _COURSES.get(simulated_family(family).name) or EquationSpace()
