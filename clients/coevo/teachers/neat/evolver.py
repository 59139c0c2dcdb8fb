"""NEAT (Stanley and Miikkulainen, 2002) on any space whose genes can be aligned."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from statistics import fmean
from types import SimpleNamespace

import numpy as np
from neat.reporting import ReporterSet
from neat.species import DefaultSpeciesSet, Species

from coevo.records.content import JsonObject
from coevo.spaces.base import Mating
from coevo.teachers.mutation import Genome, MutationTeacher

MEMBERS_PER_SPECIES = 8
ELITES = 2
SURVIVAL = 0.3


class NeatTeacher(MutationTeacher):
    """Each species keeps its best tasks, and breeds in proportion to its members' mean fitness.

    Under co-evolution, fitness falls by design. So a species retires when it is among the weakest and there
    are too many for each to breed, and not for stagnation. There are `founders` at first.
    """

    space: Mating

    def __init__(self, space: Mating, size: int, seed: int, founders: int | None = None) -> None:
        self._founders, self._last_species = founders or size, 0
        super().__init__(space, size, seed)

    def breed(self, fitness: Mapping[int, float], random: np.random.Generator) -> list[Genome]:
        if not fitness:
            founders = [self.new_genome(self.space.simplest(random)) for _ in range(self._founders)]
            return self._speciate(founders, [])
        by_species: dict[int, list[Genome]] = defaultdict(list)
        for key in fitness:
            by_species[self.population[key].species].append(self.population[key])
        breeding = list(by_species.values())[: max(1, self.size // MEMBERS_PER_SPECIES)]
        least = min(fitness[genome.key] for members in breeding for genome in members)
        shares = [fmean(fitness[genome.key] - least for genome in members) for members in breeding]
        elites = min(ELITES, self.size - 1)
        extra_places = _apportion(self.size - (elites + 1) * len(breeding), shares)
        genomes = []
        for members, extra in zip(breeding, extra_places, strict=True):
            parents = members[: max(2, math.ceil(SURVIVAL * len(members)))]
            children = elites + 1 + extra - len(members[:elites])
            genomes += members[:elites] + [self._child(parents, random) for _ in range(children)]
        return self._speciate(genomes, [members[0] for members in breeding])

    def save(self) -> JsonObject:
        return super().save() | {"last_species": self._last_species}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        self._last_species = state["last_species"]

    def _child(self, parents: list[Genome], random: np.random.Generator) -> Genome:
        fitter, other = (parents[place] for place in sorted(random.integers(len(parents), size=2)))
        genes = self.space.mutate(self.space.crossover(fitter.genes, other.genes, random), random)
        return self.new_genome(genes, *dict.fromkeys((fitter.key, other.key)))

    def _speciate(self, genomes: list[Genome], representatives: list[Genome]) -> list[Genome]:
        """Each genome in the species of the nearest compatible representative, or in a new one."""
        settings = SimpleNamespace(compatibility_threshold=self.space.compatibility)
        species = DefaultSpeciesSet(settings, ReporterSet())
        species.indexer = count(self._last_species + 1)
        for genome in representatives:
            species.species[genome.species] = Species(genome.species, self.generation)
            species.species[genome.species].representative = _Comparable(*genome)
        population = {genome.key: _Comparable(*genome) for genome in genomes}
        species.speciate(SimpleNamespace(genome_config=self.space), population, self.generation)
        self._last_species = next(species.indexer) - 1
        return [genome._replace(species=species.get_species_id(genome.key)) for genome in genomes]


class _Comparable(Genome):
    """A genome as neat-python compares it."""

    def distance(self, other: Genome, space: Mating) -> float:
        return space.distance(self.genes, other.genes)


def _apportion(places: int, shares: list[float]) -> list[int]:
    """Whole numbers in proportion to the shares, or even ones where all shares are 0."""
    totals = np.cumsum(shares if any(shares) else np.ones(len(shares)))
    return list(np.diff(np.round(totals / totals[-1] * places), prepend=0).astype(int).tolist())
