"""Courses as sets of obstacles, which NEAT can grow from flat ground."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_number
from coevo.spaces.base import Genes, Mating
from coevo.spaces.courses import CourseSpace
from coevo.terrain.sampling import SIZES, WIDEST
from coevo.terrain.task import TerrainTask

ADD_KIND_RATE, REMOVE_KIND_RATE = 0.1, 0.05
SMALLEST = 0.01
# A new kind begins at about this size, or at that of the course's largest kind.
FIRST_SIZE = 0.25


@dataclass
class ObstacleSpace(Mating):
    """Genes are the size of each kind of obstacle, or 0 where it is absent, and then a share for each.

    A kind's place is its innovation number. Mutation multiplies sizes by factors whose logarithms have the
    spread `mutation`. The shares give the lower end of each range and the count of stairs. They are drawn
    anew for each child, so that a line of courses keeps to no one size.
    """

    courses: CourseSpace
    mutation: float

    solved_score = CourseSpace.solved_score
    compatibility = 0.5

    def __post_init__(self) -> None:
        check_number("mutation", self.mutation, 0.001, 1)
        self.family = self.courses.family
        self._kinds = len(WIDEST[self.family] if self.courses.reach is None else SIZES)

    def sample(self, random: np.random.Generator) -> Genes:
        return self._genes(random.random(self._kinds), random)

    def simplest(self, random: np.random.Generator) -> Genes:
        return self._genes(np.zeros(self._kinds), random)

    def mutate(self, genes: Genes, random: np.random.Generator) -> Genes:
        sizes = genes[0] * random.lognormal(0, self.mutation, self._kinds)
        present, absent = np.flatnonzero(sizes), np.flatnonzero(sizes == 0)
        if len(present) > 1 and random.random() < REMOVE_KIND_RATE:
            sizes[random.choice(present)] = 0
        if len(absent) and (not len(present) or random.random() < ADD_KIND_RATE):
            sizes[random.choice(absent)] = random.uniform(0.5, 1.5) * max(FIRST_SIZE, sizes.max())
        return self._genes(sizes, random)

    def crossover(self, fitter: Genes, other: Genes, random: np.random.Generator) -> Genes:
        """A kind that both have takes its size from either, and the others come from the fitter."""
        ours, theirs = np.array(fitter[0]), np.array(other[0])
        taken = (ours * theirs > 0) & (random.random(self._kinds) < 0.5)
        return self._genes(np.where(taken, theirs, ours), random)

    def distances(self, genes: Genes, others: Sequence[Genes]) -> Doubles:
        """The number of kinds that only one of two courses has."""
        theirs = np.reshape([each[0] for each in others], (-1, self._kinds))
        return np.asarray(((theirs > 0) != (np.array(genes[0]) > 0)).sum(axis=1), np.float64)

    def task(self, genes: Genes) -> TerrainTask:
        if self.courses.reach is not None:
            return self.courses.task_at(np.array(genes[0]))
        (roughness, *obstacles), (count, *shares) = genes
        ranges = [end for size, share in zip(obstacles, shares, strict=True) for end in (share * size, size)]
        return self.courses.task_at(np.array([roughness, *ranges, count]).round(3))

    def _genes(self, sizes: Doubles, random: np.random.Generator) -> Genes:
        shares = random.random(self._kinds)
        return [np.where(sizes > 0, sizes.clip(SMALLEST, 1), 0).round(3).tolist(), shares.round(2).tolist()]
