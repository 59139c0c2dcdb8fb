"""NEAT with an archive of the best task of each species, as in MAP-Elites (Mouret and Clune, 2015)."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from itertools import islice

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_number
from coevo.records.content import JsonObject
from coevo.spaces.base import Mating
from coevo.teachers.mutation import Genome
from coevo.teachers.neat.evolver import NeatTeacher

# Species in the archive, for each task of a generation.
SPECIES_PER_TASK = 4
# The share of a generation that tries champions again, and the most trials of each.
RETRIED, MOST_TRIALS = 0.125, 2
# A species that has had so many children breeds half as often as a new one of its rank.
YOUTH = 6
# New samples fill the first generations, and their surplus shrinks to this share of itself in each.
SAMPLING_DECAY = 0.8
# Species are kin within so many times the distance that makes two genomes one species.
KINSHIP = 1.6
# The mutants that are looked at, to find one that is of no known species.
ATTEMPTS = 12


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
    of two species, and the share `scouts` of mutants are chosen to lie outside every species.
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
        while len(new) < places:
            weights = standing / [YOUTH + each.children for each in parents]
            count = 2 if len(parents) > 1 and random.random() < self._mating else 1
            ranks = sorted(random.choice(len(parents), count, replace=False, p=weights / weights.sum()))
            for rank in ranks:
                parents[rank].children += 1
            fitter, other = parents[ranks[0]].genome, parents[ranks[-1]].genome
            if fitter is other and random.random() < self._scouts:
                new.append(self._scout(fitter, [each.genome for each in parents] + new, random))
            else:
                new.append(self.child(fitter, other, random))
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

    def _scout(self, parent: Genome, known: list[Genome], random: np.random.Generator) -> Genome:
        """Of some mutants, the one nearest to its parent among those that would found a species."""
        mutants = [self.space.mutate(parent.genes, random) for _ in range(ATTEMPTS)]
        apart, taken = self.space.distances(parent.genes, mutants), [each.genes for each in known]
        for place in np.argsort(apart, kind="stable"):
            distant = apart[place] >= self.space.compatibility
            if distant and self.space.distances(mutants[place], taken).min() >= self.space.compatibility:
                break
        return self.new_genome(mutants[place], parent.key)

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
