"""The space of each family."""

from coevo.families.catalog import simulated_family
from coevo.spaces.base import Space
from coevo.spaces.courses import CourseSpace
from coevo.spaces.equations import EquationSpace

_COURSES = {"bike": CourseSpace("bike", episode_steps=1500), "walker": CourseSpace("walker")}


def default_space(family: str) -> Space:
    """The space that a run on a family begins with, before its teacher's and its user's settings."""
    return _COURSES.get(simulated_family(family).name) or EquationSpace()
