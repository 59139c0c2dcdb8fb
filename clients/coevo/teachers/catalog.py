"""The teachers by name. Adding an entry makes one available to `evolve`."""

from collections.abc import Callable

from coevo.dynamics.sampling import Distribution
from coevo.teachers.base import Teacher
from coevo.teachers.equation_levels import EquationLevels
from coevo.teachers.neat import NeatTeacher
from coevo.teachers.plain import MutationTeacher, RandomTeacher
from coevo.teachers.replay import ReplayTeacher

TEACHERS: dict[str, Callable[[Distribution, int, int], Teacher]] = {
    "neat": NeatTeacher,
    "mutation": MutationTeacher,
    "random": RandomTeacher,
    "plr": lambda distribution, size, seed: ReplayTeacher(EquationLevels(distribution), size, seed),
    "accel": lambda distribution, size, seed: ReplayTeacher(
        EquationLevels(distribution), size, seed, replay=0.9, edits=3
    ),
}
