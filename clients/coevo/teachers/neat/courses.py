"""NEAT on courses, which it evolves as networks."""

from collections.abc import Mapping

from coevo.core.errors import check_number
from coevo.core.seeds import generator
from coevo.records.candidates import Candidate
from coevo.spaces.courses import CourseSpace
from coevo.spaces.networks import NetworkSpace
from coevo.teachers.base import check_fitness
from coevo.teachers.neat.evolver import NeatTeacher

FOUNDERS = 10


class CourseNeatTeacher(NeatTeacher):
    """Ten networks without hidden nodes, whose offspring fill the population.

    Fitness is multiplied by a course's mean size to the power `growth`. Lest the agent forget easy ground,
    `rehearsal` times as many shrunken copies are added, which never breed. `networks` are the settings of
    `NetworkSpace`.
    """

    space: NetworkSpace

    def __init__(
        self, space: CourseSpace, size: int, seed: int, growth: float, rehearsal: float, **networks: float
    ) -> None:
        check_number("growth", growth, 0, 10)
        check_number("rehearsal", rehearsal, 0, 1)
        self._growth, self._copies = growth, round(rehearsal * size)
        super().__init__(NetworkSpace(space, **networks), size, seed, min(size, FOUNDERS))

    def ask(self) -> list[Candidate]:
        random, genomes = generator(self.seed, "rehearsal", self.generation), list(self.population.values())
        candidates = super().ask()
        for key in self._copy_keys():
            # Squared, so that nearly smooth ground comes up often.
            original, shrink = genomes[random.integers(len(genomes))], random.random() ** 2
            candidates.append(Candidate(key, self.space.task(original.genes, shrink)))
        return candidates

    def tell(self, fitness: Mapping[int, float]) -> None:
        copies = self._copy_keys()
        check_fitness(fitness, {*self.population, *copies})
        self.last_key += self._copies
        super().tell({key: value * self._bonus(key) for key, value in fitness.items() if key not in copies})

    def _copy_keys(self) -> range:
        return range(self.last_key + 1, self.last_key + 1 + self._copies)

    def _bonus(self, key: int) -> float:
        return float(self.space.mean_size(self.population[key].genes) ** self._growth) if self._growth else 1
