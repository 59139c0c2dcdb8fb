"""NEAT with an archive of the best task of each species, as in MAP-Elites (Mouret and Clune, 2015)."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from itertools import islice

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_number
from coevo.records.content import JsonObject
from coevo.spaces.base import Genes, Mating
from coevo.teachers.mutation import Genome
from coevo.teachers.neat.evolver import NeatTeacher

# Species in the archive, for each task of a generation.
SPECIES_PER_TASK = 4
# The share of a generation that tries champions again, and the most trials of each.
RETRIED, MOST_TRIALS = 0.125, 2
# A species that has had so many children breeds half as often as a new one of its rank.
YOUTH = 6
# New samples fill the first generations, and their surplus shrinks to this share of itself in each.
SAMPLING_DECAY = 0.9
# Species are kin within so many times the distance that makes two genomes one species.
KINSHIP = 1.6
# The children that are looked at, to find one that is of none of the best species, and how many those are
# for each task of a generation.
ATTEMPTS, RIVALS_PER_TASK = 12, 2


@dataclass
class _Champion:
    genome: Genome
    fitness: float
    trials: int = 1
    children: int = 0


class ArchiveNeatTeacher(NeatTeacher):
    """For a fitness that lasts, as where each task has its own learner. No species dies of one bad round.

    Species breed by their champions' rank, more while they are young, and less for each fitter species that
    is their kin. The share `founders` of a generation is new. The share `mating` of children have parents
    of two species, and the share `scouts` are chosen to lie outside the best species.
    """

    def __init__(
        self, space: Mating, size: int, seed: int, founders: float, mating: float, scouts: float
    ) -> None:
        for name, share in (("founders", founders), ("mating", mating), ("scouts", scouts)):
            check_number(name, share, 0, 1)
        self._newcomers, self._mating, self._scouts = founders, mating, scouts
        self._archive: dict[int, _Champion] = {}
        super().__init__(space, size, seed)

    def breed(self, fitness: Mapping[int, float], random: np.random.Generator) -> list[Genome]:
        champions = self._update_archive(fitness)
        if not champions:
            return self.speciate(self.found(self.size, random), [])
        untried = (each.genome for each in champions if each.trials < MOST_TRIALS)
        retried = list(islice(untried, int(RETRIED * self.size)))
        places = self.size - len(retried)
        share = self._newcomers and max(self._newcomers, SAMPLING_DECAY ** (self.generation - 1))
        new = [self.new_genome(self.space.sample(random)) for _ in range(round(share * places))]
        parents = champions[: self.size]
        standing = self._standing(parents)
        rivals = [each.genome for each in champions[: RIVALS_PER_TASK * self.size]]
        while len(new) < places:
            known = [each.genes for each in rivals + new]
            new.append(self._offspring(parents, standing, known, random))
        return retried + self.speciate(new, [each.genome for each in champions])

    def save(self) -> JsonObject:
        return super().save() | {"archive": [astuple(each) for each in self._archive.values()]}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        champions = (_Champion(Genome(*genome), *rest) for genome, *rest in state.get("archive", ()))
        self._archive = {each.genome.species: each for each in champions}

    def _standing(self, champions: list[_Champion]) -> Doubles:
        """Fitness sharing: a family of species counts for little more than its fittest."""
        reach = KINSHIP * self.space.compatibility
        genes = [each.genome.genes for each in champions]
        kin = [(self.space.distances(own, genes[:rank]) < reach).sum() for rank, own in enumerate(genes)]
        return np.array([1 / ((2 + rank) * (1 + count)) for rank, count in enumerate(kin)])

    def _offspring(
        self, parents: list[_Champion], standing: Doubles, known: list[Genes], random: np.random.Generator
    ) -> Genome:
        """A child of one species or two. A scout is bred again until it is of no known species."""
        weights = standing / [YOUTH + each.children for each in parents]
        count = 2 if len(parents) > 1 and random.random() < self._mating else 1
        scout, attempts = random.random() < self._scouts, []
        for _ in range(ATTEMPTS if scout else 1):
            ranks = sorted(random.choice(len(parents), count, replace=False, p=weights / weights.sum()))
            fitter, other = parents[ranks[0]].genome.genes, parents[ranks[-1]].genome.genes
            genes = (
                self.space.crossover(fitter, other, random)
                if count == 2
                else self.space.mutate(fitter, random)
            )
            attempts.append((self.space.distances(genes, known).min(), genes, ranks))
            if attempts[-1][0] >= self.space.compatibility:
                break
        apart, genes, ranks = max(attempts, key=lambda attempt: attempt[0])
        if scout and apart < self.space.compatibility:
            genes = self._mutant_outside(genes, known, random)
        for rank in ranks:
            parents[rank].children += 1
        return self.new_genome(genes, *(parents[rank].genome.key for rank in ranks))

    def _mutant_outside(self, genes: Genes, known: list[Genes], random: np.random.Generator) -> Genes:
        """Of some mutants, the nearest that is of no known species, or else the farthest."""
        mutants = [self.space.mutate(genes, random) for _ in range(2 * ATTEMPTS)]
        for place in np.argsort(self.space.distances(genes, mutants), kind="stable"):
            if self.space.distances(mutants[place], known).min() >= self.space.compatibility:
                break
        return mutants[place]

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
