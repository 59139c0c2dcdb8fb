"""The teachers by name. Adding an entry makes one available to `evolve`."""

from collections.abc import Callable

from coevo.dynamics.sampling import Distribution
from coevo.teachers.base import Teacher
from coevo.teachers.neat import NeatTeacher
from coevo.teachers.plain import MutationTeacher, RandomTeacher

TEACHERS: dict[str, Callable[[Distribution, int, int], Teacher]] = {
    "neat": NeatTeacher,
    "mutation": MutationTeacher,
    "random": RandomTeacher,
}
