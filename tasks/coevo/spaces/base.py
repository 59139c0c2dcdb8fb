"""What a space is, and the abilities that some spaces add."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from coevo.core.arrays import Doubles
from coevo.families.base import Task

# A member of a space, as plain JSON data that a teacher can keep and save but need not understand.
Genes = Any


class Space(ABC):
    """The tasks that a teacher may choose among. No method changes the genes that it is given."""

    # What a refusal says that a teacher needs.
    ability: ClassVar[str] = "a space"
    # The score from which an episode counts as a success.
    solved_score: ClassVar[float]
    family: str

    @abstractmethod
    def sample(self, random: np.random.Generator) -> Genes:
        """A draw from the whole space."""

    @abstractmethod
    def simplest(self, random: np.random.Generator) -> Genes:
        """A draw from the simplest members, for a teacher that starts small and grows."""

    @abstractmethod
    def mutate(self, genes: Genes, random: np.random.Generator) -> Genes:
        """A small edit of a member."""

    @abstractmethod
    def task(self, genes: Genes) -> Task:
        """The task that genes stand for."""

    def example(self) -> Task:
        """Some task, for the shape that all of them have."""
        return self.task(self.simplest(np.random.default_rng(0)))


class Box(Space):
    """A space whose tasks lie at points with `dimensions` coordinates, each from 0 to 1."""

    ability = "a box of numbers"
    dimensions: int
    # The coordinates at which a learner can begin, with NaN for those that are not known.
    easy: Doubles

    @abstractmethod
    def task_at(self, point: Doubles, seed: int | None = None) -> Task:
        """The task at a point. A `seed` fixes what would otherwise be drawn anew in each episode."""

    def sample_points(self, random: np.random.Generator, count: int) -> Doubles:
        return inside(random.random((count, self.dimensions)))


class Mating(Space):
    """A space whose genes can be aligned, and so crossed and grouped into species."""

    ability = "crossover"
    # The distance within which two genomes are of one species.
    compatibility: float

    @abstractmethod
    def crossover(self, fitter: Genes, other: Genes, random: np.random.Generator) -> Genes:
        """A child of two members."""

    @abstractmethod
    def distances(self, genes: Genes, others: Sequence[Genes]) -> Doubles:
        """How far a genome is from each of some others, from 0 up."""


def inside(points: Doubles) -> Doubles:
    """The nearest points in a box. Three decimals keep task files and checkpoints short."""
    return np.asarray(points.clip(0, 1).round(3))
