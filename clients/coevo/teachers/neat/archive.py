"""NEAT with an archive of the best task of each species, as in MAP-Elites (Mouret and Clune, 2015)."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np

from coevo.core.errors import check_number
from coevo.records.content import JsonObject
from coevo.spaces.base import Mating
from coevo.teachers.mutation import Genome
from coevo.teachers.neat.evolver import NeatTeacher

# Species in the archive, for each task of a generation.
SPECIES_PER_TASK = 2
# The share of a generation that tries champions again, and the most trials of each.
RETRIED, MOST_TRIALS = 0.2, 3
# A species that has had so many children breeds half as often as a new one of its rank.
YOUTH = 6


@dataclass
class _Champion:
    genome: Genome
    fitness: float
    trials: int = 1
    children: int = 0


class ArchiveNeatTeacher(NeatTeacher):
    """For a fitness that lasts, as where each task has its own learner. No species dies of one bad round.

    Species breed by their champions' rank, and more while they are young. The share `founders` of each
    generation is new, and the share `mating` of children have parents of two species.
    """

    def __init__(self, space: Mating, size: int, seed: int, founders: float, mating: float) -> None:
        check_number("founders", founders, 0, 1)
        check_number("mating", mating, 0, 1)
        self._newcomers, self._mating = founders, mating
        self._archive: dict[int, _Champion] = {}
        super().__init__(space, size, seed)

    def breed(self, fitness: Mapping[int, float], random: np.random.Generator) -> list[Genome]:
        champions = self._update_archive(fitness)
        if not champions:
            return self.speciate(self.found(self.size, random), [])
        retried = [each for each in champions if each.trials < MOST_TRIALS][: int(RETRIED * self.size)]
        genomes = [each.genome for each in retried]
        founders = min(round(self._newcomers * self.size), self.size - len(genomes))
        genomes += [self.new_genome(self.space.sample(random)) for _ in range(founders)]
        while len(genomes) < self.size:
            weights = 1 / np.array(
                [(2 + rank) * (YOUTH + each.children) for rank, each in enumerate(champions)]
            )
            count = 2 if len(champions) > 1 and random.random() < self._mating else 1
            ranks = sorted(random.choice(len(champions), count, replace=False, p=weights / weights.sum()))
            for rank in ranks:
                champions[rank].children += 1
            genomes.append(self.child(champions[ranks[0]].genome, champions[ranks[-1]].genome, random))
        new = self.speciate(genomes[len(retried) :], [each.genome for each in champions])
        return genomes[: len(retried)] + new

    def save(self) -> JsonObject:
        return super().save() | {"archive": [astuple(each) for each in self._archive.values()]}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        champions = (_Champion(Genome(*genome), *rest) for genome, *rest in state.get("archive", ()))
        self._archive = {each.genome.species: each for each in champions}

    def _update_archive(self, fitness: Mapping[int, float]) -> list[_Champion]:
        """Take in a generation, and give the champions from the fittest down."""
        for species, champion in list(self._archive.items()):
            if champion.genome.key in fitness:
                champion.fitness, champion.trials = fitness[champion.genome.key], champion.trials + 1
            elif champion.genome.key in self.population:
                del self._archive[species]
        for key, value in fitness.items():
            genome = self.population[key]
            holder = self._archive.setdefault(genome.species, _Champion(genome, value))
            if value > holder.fitness:
                holder.genome, holder.fitness, holder.trials = genome, value, 1
        ranked = sorted(self._archive.values(), key=lambda each: (-each.fitness, each.genome.key))
        self._archive = {each.genome.species: each for each in ranked[: SPECIES_PER_TASK * self.size]}
        return list(self._archive.values())
