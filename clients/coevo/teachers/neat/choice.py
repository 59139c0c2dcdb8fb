"""The form of NEAT that suits a space and a recipe."""

from typing import Any

from coevo.spaces.base import Mating
from coevo.spaces.courses import CourseSpace
from coevo.teachers.neat.archive import ArchiveNeatTeacher
from coevo.teachers.neat.evolver import NeatTeacher


def neat_teacher(space: Mating | CourseSpace, size: int, seed: int, **settings: Any) -> NeatTeacher:
    """Courses are bred as networks. Other spaces get an archive where the recipe has its settings."""
    if isinstance(space, CourseSpace):
        from coevo.teachers.neat.courses import CourseNeatTeacher

        return CourseNeatTeacher(space, size, seed, **settings)
    return ArchiveNeatTeacher(space, size, seed, **settings) if settings else NeatTeacher(space, size, seed)
