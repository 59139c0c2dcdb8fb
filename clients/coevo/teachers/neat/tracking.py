"""NEAT for one agent that keeps learning, so that each task's fitness rises and then falls."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from statistics import fmean

import numpy as np

from coevo.core.errors import check_number
from coevo.records.content import JsonObject
from coevo.spaces.base import Mating
from coevo.teachers.mutation import Genome
from coevo.teachers.neat.evolver import NeatTeacher, apportion

# The members that a species keeps, and the generations over which a member's fitness is a mean.
MEMBERS, EVIDENCE = 8, 4
# What a member's standing loses in each generation that it is not played.
STALENESS = 0.9
# A species with no fitness still gets this share of the best one's places, in case the agent forgets it.
LEAST_SHARE = 0.25


@dataclass
class _Member:
    genome: Genome
    fitness: float
    played: int
    trials: int = 1


class TrackingNeatTeacher(NeatTeacher):
    """No species dies. Each keeps its fittest members, and has places in proportion to their fitness.

    That is multiplied by its distance from the simplest genome to the power `breadth`, since an agent learns
    most where it meets several kinds of difficulty at once.

    The share `replay` of its places goes to the members that were played longest ago, which gathers evidence
    on them. The others go to children of its fitter half. The agent trains on all of them.
    """

    def __init__(self, space: Mating, size: int, seed: int, replay: float, breadth: float) -> None:
        check_number("replay", replay, 0, 0.9)
        check_number("breadth", breadth, 0, 10)
        self._replay, self._breadth = replay, breadth
        self._archive: dict[int, _Member] = {}
        super().__init__(space, size, seed)

    def breed(self, fitness: Mapping[int, float], random: np.random.Generator) -> list[Genome]:
        species = self._update_archive(fitness)
        if not species:
            flat = self.new_genome(self.space.simplest(random))
            first = [self.new_genome(self.space.mutate(flat.genes, random)) for _ in range(self.size - 1)]
            return self.speciate([flat, *first], [])
        random.shuffle(species)
        means = np.array([fmean(each.fitness for each in members) for members in species])
        flat = self.space.simplest(random)
        breadth = self.space.distances(flat, [members[0].genome.genes for members in species]).clip(1)
        shares = (np.maximum(means, LEAST_SHARE * means.max()) * breadth**self._breadth).tolist()
        replays, children = [], []
        for members, places in zip(species, apportion(self.size, shares), strict=True):
            stalest = sorted(members, key=lambda each: each.played)[: random.binomial(places, self._replay)]
            replays += [each.genome for each in stalest]
            for _ in range(places - len(stalest)):
                fitter, other = sorted(random.integers(-(-len(members) // 2), size=2))
                children.append(self.child(members[fitter].genome, members[other].genome, random))
        return replays + self.speciate(children, [members[0].genome for members in species])

    def save(self) -> JsonObject:
        return super().save() | {"archive": [astuple(each) for each in self._archive.values()]}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        members = (_Member(Genome(*genome), *rest) for genome, *rest in state["archive"])
        self._archive = {each.genome.key: each for each in members}

    def _update_archive(self, fitness: Mapping[int, float]) -> list[list[_Member]]:
        """Take in a generation, and give each species' members from the fittest down."""
        for key, genome in self.population.items():
            if key not in fitness:
                self._archive.pop(key, None)
            elif member := self._archive.get(key):
                member.trials, member.played = member.trials + 1, self.generation
                member.fitness += (fitness[key] - member.fitness) / min(member.trials, EVIDENCE)
            else:
                self._archive[key] = _Member(genome, fitness[key], self.generation)
        species: dict[int, list[_Member]] = defaultdict(list)
        for member in sorted(
            self._archive.values(), key=lambda each: (-self._standing(each), -each.genome.key)
        ):
            if len(kept := species[member.genome.species]) < MEMBERS:
                kept.append(member)
        self._archive = {each.genome.key: each for members in species.values() for each in members}
        return list(species.values())

    def _standing(self, member: _Member) -> float:
        return member.fitness * STALENESS ** (self.generation - member.played)
