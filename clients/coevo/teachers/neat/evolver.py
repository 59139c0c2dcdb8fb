"""NEAT (Stanley and Miikkulainen, 2002) on any space whose genes can be aligned."""

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

import numpy as np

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
            return self.speciate(self.found(self._founders, random), [])
        by_species: dict[int, list[Genome]] = defaultdict(list)
        for key in fitness:
            by_species[self.population[key].species].append(self.population[key])
        breeding = list(by_species.values())[: max(1, self.size // MEMBERS_PER_SPECIES)]
        least = min(fitness[genome.key] for members in breeding for genome in members)
        shares = [fmean(fitness[genome.key] - least for genome in members) for members in breeding]
        elites = min(ELITES, self.size - 1)
        extra_places = apportion(self.size - (elites + 1) * len(breeding), shares)
        survivors, children = [], []
        for members, extra in zip(breeding, extra_places, strict=True):
            survivors += members[:elites]
            parents = members[: max(2, math.ceil(SURVIVAL * len(members)))]
            for _ in range(elites + 1 + extra - len(members[:elites])):
                fitter, other = sorted(random.integers(len(parents), size=2))
                children.append(self.child(parents[fitter], parents[other], random))
        return survivors + self.speciate(children, [members[0] for members in breeding])

    def save(self) -> JsonObject:
        return super().save() | {"last_species": self._last_species}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        self._last_species = state["last_species"]

    def child(self, fitter: Genome, other: Genome, random: np.random.Generator) -> Genome:
        if fitter is other:
            return self.mutant(fitter, random)
        genes = self.space.mutate(self.space.crossover(fitter.genes, other.genes, random), random)
        return self.new_genome(genes, fitter.key, other.key)

    def speciate(self, genomes: list[Genome], representatives: list[Genome]) -> list[Genome]:
        """Each genome in the species of the nearest compatible representative, or else in a new one."""
        placed, representatives = [], list(representatives)
        for genome in genomes:
            apart = self.space.distances(genome.genes, [each.genes for each in representatives])
            if apart.min(initial=math.inf) < self.space.compatibility:
                placed.append(genome._replace(species=representatives[np.argmin(apart)].species))
            else:
                self._last_species += 1
                placed.append(genome._replace(species=self._last_species))
                representatives.append(placed[-1])
        return placed


def apportion(places: int, shares: list[float]) -> list[int]:
    """Whole numbers in proportion to the shares, or even ones where all shares are 0."""
    totals = np.cumsum(shares if any(shares) else np.ones(len(shares)))
    return list(np.diff(np.round(totals / totals[-1] * places), prepend=0).astype(int).tolist())
