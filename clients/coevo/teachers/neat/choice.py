"""The form of NEAT that suits a space and a recipe."""

from typing import Any

from coevo.spaces.base import Mating
from coevo.spaces.courses import CourseSpace
from coevo.spaces.obstacles import ObstacleSpace
from coevo.teachers.neat.archive import ArchiveNeatTeacher
from coevo.teachers.neat.evolver import NeatTeacher
from coevo.teachers.neat.tracking import TrackingNeatTeacher


def neat_teacher(space: Mating | CourseSpace, size: int, seed: int, **settings: Any) -> NeatTeacher:
    """The paper's NEAT breeds courses as networks, and keeps no archive. A recipe's settings tell which."""
    if isinstance(space, CourseSpace) and "replay" in settings:
        return TrackingNeatTeacher(ObstacleSpace(space, settings.pop("mutation")), size, seed, **settings)
    if isinstance(space, CourseSpace):
        from coevo.teachers.neat.courses import CourseNeatTeacher

        return CourseNeatTeacher(space, size, seed, **settings)
    return ArchiveNeatTeacher(space, size, seed, **settings) if settings else NeatTeacher(space, size, seed)
