"""Teachers that pick points of the course space without lineage, and the two plainest of them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.seeds import generator
from coevo.records.content import JsonObject
from coevo.teachers.base import Candidate, check_fitness
from coevo.teachers.courses import CourseSpace, sample_points
from coevo.terrain.builtin import BUILTIN
from coevo.terrain.task import TerrainTask


class Pick(NamedTuple):
    """A point, with the seed of its ground if that is fixed, and the fields that its `Candidate` gets."""

    point: list[float]
    ground: int | None = None
    species: int = 0
    train: bool = True


class PointTeacher:
    """Uniformly random courses, with new ground in each episode. A subclass picks its own, and learns."""

    def __init__(self, space: CourseSpace, size: int, seed: int) -> None:
        self.space, self.size, self.seed, self.generation = space, size, seed, 0
        self._first_key = 1
        self._picks: dict[int, Pick] = {}

    def pick(self, random: np.random.Generator) -> list[Pick]:
        """This round's courses. It must change nothing that is saved."""
        return picks_at(sample_points(random, self.size))

    def learn(self, results: list[tuple[Pick, float]], random: np.random.Generator) -> None:
        """Take in each pick's fitness."""

    def ask(self) -> list[Candidate[TerrainTask]]:
        return [
            Candidate(key, self.space.task(np.array(point), ground), species=species, train=train)
            for key, (point, ground, species, train) in self._asked().items()
        ]

    def tell(self, fitness: Mapping[int, float]) -> None:
        picks = self._asked()
        check_fitness(fitness, picks)
        results = [(picks[key], fitness[key]) for key in sorted(fitness)]
        self.learn(results, generator(self.seed, "learn", self.generation))
        self.generation, self._first_key, self._picks = self.generation + 1, self._first_key + len(picks), {}

    def save(self) -> JsonObject:
        return {"counters": [self.generation, self._first_key]}

    def restore(self, state: JsonObject) -> None:
        (self.generation, self._first_key), self._picks = state["counters"], {}

    def _asked(self) -> dict[int, Pick]:
        if not self._picks:
            picks = self.pick(generator(self.seed, "pick", self.generation))
            self._picks = dict(enumerate(picks, self._first_key))
        return self._picks


def picks_at(points: Doubles) -> list[Pick]:
    return [Pick(point) for point in points.tolist()]


def base_task(space: CourseSpace) -> TerrainTask:
    """The smooth course that the agent is first trained on."""
    return space.build(BUILTIN[space.body].course)


class BaseTeacher:
    """More of the base course."""

    def __init__(self, space: CourseSpace, size: int, seed: int) -> None:
        self._candidates = [Candidate(key, base_task(space)) for key in range(1, size + 1)]

    def ask(self) -> list[Candidate[TerrainTask]]:
        return self._candidates

    def tell(self, fitness: Mapping[int, float]) -> None:
        check_fitness(fitness, range(1, len(self._candidates) + 1))

    def save(self) -> JsonObject:
        return {}

    def restore(self, state: JsonObject) -> None:
        """There is no state."""
