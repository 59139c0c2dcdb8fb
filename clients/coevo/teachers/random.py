"""The teachers that learn nothing, which the others are compared with."""

from collections.abc import Mapping

from coevo.core.seeds import generator
from coevo.records.candidates import Candidate
from coevo.records.content import JsonObject
from coevo.spaces.base import Space
from coevo.spaces.courses import CourseSpace
from coevo.spaces.parameters import ParameterSpace
from coevo.teachers.base import Teacher, check_fitness
from coevo.teachers.sampling.base import UniformTeacher


def random_teacher(space: Space, size: int, seed: int) -> Teacher:
    """A curriculum asks for any number of points at once."""
    if isinstance(space, ParameterSpace):
        return UniformTeacher(space, size, seed)
    return RandomTeacher(space, size, seed)


class RandomTeacher:
    """New samples of the space in every generation."""

    def __init__(self, space: Space, size: int, seed: int) -> None:
        self._space, self._size, self._seed, self._generation = space, size, seed, 0

    def ask(self) -> list[Candidate]:
        random = generator(self._seed, "pick", self._generation)
        return [Candidate(key, self._space.task(self._space.sample(random))) for key in self._keys()]

    def tell(self, fitness: Mapping[int, float]) -> None:
        check_fitness(fitness, self._keys())
        self._generation += 1

    def save(self) -> JsonObject:
        return {"generation": self._generation}

    def restore(self, state: JsonObject) -> None:
        self._generation = state["generation"]

    def _keys(self) -> range:
        return range(self._generation * self._size + 1, (self._generation + 1) * self._size + 1)


class BaseCourseTeacher:
    """More of the base course."""

    def __init__(self, space: CourseSpace, size: int, seed: int) -> None:
        self._candidates = [Candidate(key, space.base_task()) for key in range(1, size + 1)]

    def ask(self) -> list[Candidate]:
        return self._candidates

    def tell(self, fitness: Mapping[int, float]) -> None:
        check_fitness(fitness, range(1, len(self._candidates) + 1))

    def save(self) -> JsonObject:
        return {}

    def restore(self, state: JsonObject) -> None:
        """There is no state."""
