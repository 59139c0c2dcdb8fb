"""The frame of teachers that pick points of a box, without lineage."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.seeds import generator
from coevo.records.candidates import Candidate
from coevo.records.content import JsonObject
from coevo.spaces.base import Box
from coevo.teachers.base import check_fitness


class Pick(NamedTuple):
    """A point, with its task's seed if that is fixed, and the fields that its `Candidate` gets."""

    point: list[float]
    seed: int | None = None
    species: int = 0
    train: bool = True


class PointTeacher(ABC):
    """A subclass picks each generation's points, and learns from their fitness."""

    def __init__(self, space: Box, size: int, seed: int) -> None:
        self.space, self.size, self.seed, self.generation = space, size, seed, 0
        self._first_key = 1
        self._picks: dict[int, Pick] = {}

    @abstractmethod
    def pick(self, random: np.random.Generator) -> list[Pick]:
        """This generation's points. It must change nothing that is saved."""

    def learn(self, results: list[tuple[Pick, float]], random: np.random.Generator) -> None:  # noqa: B027
        """Take in each pick's fitness."""

    def ask(self) -> list[Candidate]:
        return [
            Candidate(key, self.space.task_at(np.array(point), seed), species=species, train=train)
            for key, (point, seed, species, train) in self._asked().items()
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
    """A pick for each row."""
    return [Pick(point) for point in points.tolist()]
