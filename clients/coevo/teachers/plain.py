"""The teachers that NEAT is compared with: random sampling, and mutation without species or crossover."""

from collections.abc import Mapping

from coevo.core.seeds import derive_seed
from coevo.dynamics.sampling import Distribution
from coevo.records.content import JsonObject
from coevo.teachers.base import Candidate, check_fitness
from coevo.teachers.genome import GenomeConfig, PolynomialGenome

SURVIVORS = 0.25


class RandomTeacher:
    """New samples of the distribution in every round."""

    def __init__(self, distribution: Distribution, size: int, seed: int) -> None:
        self._distribution, self._size, self._seed = distribution, size, derive_seed(seed, "random teacher")
        self._first = 1

    def ask(self) -> list[Candidate]:
        keys = range(self._first, self._first + self._size)
        return [Candidate(key, self._distribution.sample(self._seed, key)) for key in keys]

    def tell(self, fitness: Mapping[int, float]) -> None:
        check_fitness(fitness, range(self._first, self._first + self._size))
        self._first += self._size

    def save(self) -> JsonObject:
        return {"first": self._first}

    def restore(self, state: JsonObject) -> None:
        self._first = state["first"]


class MutationTeacher:
    """Keeps the best quarter of its tasks, and fills up with their mutants. The mutations are NEAT's."""

    def __init__(self, distribution: Distribution, size: int, seed: int) -> None:
        self._config, self._size, self._seed = GenomeConfig(distribution), size, seed
        self._population: dict[int, tuple[PolynomialGenome, tuple[int, ...]]] = {}
        self._last_key = 0
        self.tell({})

    def ask(self) -> list[Candidate]:
        return [
            Candidate(key, genome.task(self._config), parents)
            for key, (genome, parents) in self._population.items()
        ]

    def tell(self, fitness: Mapping[int, float]) -> None:
        check_fitness(fitness, self._population)
        config = self._config
        config.random.seed(derive_seed(self._seed, "mutation", self._last_key))
        config.innovation_tracker.reset_generation()
        kept = sorted(
            sorted(fitness, key=lambda key: (-fitness[key], key))[: max(1, int(SURVIVORS * self._size))]
        )
        self._population = {key: self._population[key] for key in kept}
        while len(self._population) < self._size:
            self._last_key += 1
            child = PolynomialGenome(self._last_key)
            parents = (config.random.choice(kept),) if kept else ()
            if parents:
                child.genes = dict(self._population[parents[0]][0].genes)
                child.mutate(config)
            else:
                child.configure_new(config)
            self._population[child.key] = (child, parents)

    def save(self) -> JsonObject:
        genomes = [[key, parents, genome.save()] for key, (genome, parents) in self._population.items()]
        return {
            "counters": [self._last_key, self._config.innovation_tracker.global_counter],
            "genomes": genomes,
        }

    def restore(self, state: JsonObject) -> None:
        self._last_key, self._config.innovation_tracker.global_counter = state["counters"]
        self._population = {
            key: (PolynomialGenome.restore(key, genes), tuple(parents))
            for key, parents, genes in state["genomes"]
        }
