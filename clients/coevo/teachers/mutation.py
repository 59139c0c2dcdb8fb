"""Plain mutation, and the population that it shares with NEAT."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coevo.core.seeds import generator
from coevo.records.candidates import Candidate
from coevo.records.content import JsonObject
from coevo.spaces.base import Genes, Space
from coevo.teachers.base import check_fitness

SURVIVORS = 0.25


class Genome(NamedTuple):
    key: int
    genes: Genes
    parents: Sequence[int] = ()
    species: int = 0


class MutationTeacher:
    """Keeps the best quarter of its tasks, and fills up with their mutants."""

    def __init__(self, space: Space, size: int, seed: int) -> None:
        self.space, self.size, self.seed = space, size, seed
        self.generation = self.last_key = 0
        self.population: dict[int, Genome] = {}
        self._advance({})

    def ask(self) -> list[Candidate]:
        return [
            Candidate(key, self.space.task(genes), tuple(parents), species)
            for key, genes, parents, species in self.population.values()
        ]

    def tell(self, fitness: Mapping[int, float]) -> None:
        check_fitness(fitness, self.population)
        self.generation += 1
        self._advance(fitness)

    def save(self) -> JsonObject:
        return {"counters": [self.generation, self.last_key], "population": list(self.population.values())}

    def restore(self, state: JsonObject) -> None:
        self.generation, self.last_key = state["counters"]
        self.population = {genome[0]: Genome(*genome) for genome in state["population"]}

    def breed(self, fitness: Mapping[int, float], random: np.random.Generator) -> list[Genome]:
        """The next population. `fitness` is in order from the fittest down, and is empty if none is left."""
        if not fitness:
            return self.found(self.size, random)
        kept = [self.population[key] for key in fitness][: max(1, int(SURVIVORS * self.size))]
        parents = [kept[place] for place in random.integers(len(kept), size=self.size - len(kept))]
        return kept + [self.mutant(each, random) for each in parents]

    def found(self, count: int, random: np.random.Generator) -> list[Genome]:
        """Simplest members of the space. Where it has only one, the others are that one's mutants."""
        founders = [self.new_genome(self.space.simplest(random))]
        for genes in (self.space.simplest(random) for _ in range(count - 1)):
            founders.append(
                self.mutant(founders[0], random) if genes == founders[0].genes else self.new_genome(genes)
            )
        return founders

    def mutant(self, parent: Genome, random: np.random.Generator) -> Genome:
        return self.new_genome(self.space.mutate(parent.genes, random), parent.key)

    def new_genome(self, genes: Genes, *parents: int) -> Genome:
        self.last_key += 1
        return Genome(self.last_key, genes, parents)

    def _advance(self, fitness: Mapping[int, float]) -> None:
        ranked = {key: fitness[key] for key in sorted(fitness, key=lambda key: (-fitness[key], key))}
        genomes = self.breed(ranked, generator(self.seed, "breeding", self.generation))
        self.population = {genome.key: genome for genome in sorted(genomes)}
