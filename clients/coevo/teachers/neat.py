"""The NEAT task evolver: neat-python's reproduction and speciation, over equations or courses."""

import itertools
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Generic

import neat.reproduction
from neat.reporting import ReporterSet
from neat.species import DefaultSpeciesSet, Species

from coevo.core.seeds import derive_seed
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask
from coevo.records.content import JsonObject
from coevo.teachers.base import Candidate, Taught, check_fitness
from coevo.teachers.genome import GenomeConfig, PolynomialGenome

COMPATIBILITY = 0.6
MEMBERS_PER_SPECIES = 8
ELITES = 2
SURVIVAL = 0.3

_neat_lock = threading.Lock()


class Neat(Generic[Taught]):
    """Each species keeps its best tasks, and breeds in proportion to its members' mean fitness.

    `kind` is a class like `PolynomialGenome`, and `genomes` what these share. There are `founders` at first.
    """

    def __init__(
        self, kind: Any, genomes: Any, size: int, seed: int, founders: int, compatibility: float
    ) -> None:
        self._size, self._founders, self._seed, self._generation = size, founders, seed, 0
        self._kind, self._genomes = kind, genomes
        self._config = SimpleNamespace(genome_type=kind, genome_config=genomes)
        elites = min(ELITES, size - 1)
        breeding = SimpleNamespace(elitism=elites, survival_threshold=SURVIVAL, min_species_size=elites + 1)
        # In place of neat-python's stagnation, which expects a fitness that does not fall by design.
        self._reproduction = neat.reproduction.DefaultReproduction(breeding, ReporterSet(), _Crowding(size))
        self._genomes.innovation_tracker = self._reproduction.innovation_tracker
        self._species = DefaultSpeciesSet(
            SimpleNamespace(compatibility_threshold=compatibility), ReporterSet()
        )
        self._next_key = self._next_species = 1
        self._population: dict[int, Any] = {}
        self._parents: dict[int, tuple[int, ...]] = {}
        self._breed()

    def ask(self) -> list[Candidate[Taught]]:
        return [
            Candidate(
                key, genome.task(self._genomes), self._parents[key], self._species.genome_to_species[key]
            )
            for key, genome in self._population.items()
        ]

    def tell(self, fitness: Mapping[int, float]) -> None:
        check_fitness(fitness, self._population)
        fitness = {key: self._merit(self._population[key], value) for key, value in fitness.items()}
        # neat-python shares fitness out on a scale of at least 1, so the best is made 1.
        best = max(fitness.values(), default=0) or 1
        for key, value in fitness.items():
            self._population[key].fitness = value / best
        for species in self._species.species.values():
            species.members = {key: genome for key, genome in species.members.items() if key in fitness}
        self._species.species = {key: each for key, each in self._species.species.items() if each.members}
        self._generation += 1
        self._breed()

    def save(self) -> JsonObject:
        return {
            "generation": self._generation,
            "counters": [self._next_key, self._next_species, self._genomes.innovation_tracker.global_counter],
            "genomes": [[key, self._parents[key], genome.save()] for key, genome in self._population.items()],
            "species": [
                [key, each.representative.key, list(each.members)]
                for key, each in self._species.species.items()
            ],
        }

    def restore(self, state: JsonObject) -> None:
        self._generation = state["generation"]
        self._next_key, self._next_species, self._genomes.innovation_tracker.global_counter = state[
            "counters"
        ]
        self._population = {key: self._kind.restore(key, genes) for key, _, genes in state["genomes"]}
        self._parents = {key: tuple(parents) for key, parents, _ in state["genomes"]}
        self._species.species, self._species.genome_to_species = {}, {}
        for key, representative, members in state["species"]:
            species = self._species.species[key] = Species(key, self._generation)
            species.update(
                self._population[representative], {each: self._population[each] for each in members}
            )
            self._species.genome_to_species |= dict.fromkeys(members, key)

    def _merit(self, genome: Any, fitness: float) -> float:
        """What a genome breeds by."""
        return fitness

    def _breed(self) -> None:
        """Replace the population with its offspring or, where none is left, with new genomes."""
        reproduction = self._reproduction
        reproduction.genome_indexer = itertools.count(self._next_key)
        reproduction.ancestors = self._parents
        self._species.indexer = itertools.count(self._next_species)
        with self._own_randomness():
            if self._species.species:
                population = reproduction.reproduce(self._config, self._species, self._size, self._generation)
            else:
                reproduction.innovation_tracker.reset_generation()
                population = reproduction.create_new(self._kind, self._genomes, self._founders)
        self._population = dict(sorted(population.items()))
        self._parents = {key: tuple(dict.fromkeys(reproduction.ancestors[key])) for key in self._population}
        self._species.speciate(self._config, self._population, self._generation)
        self._next_key, self._next_species = next(reproduction.genome_indexer), next(self._species.indexer)

    @contextmanager
    def _own_randomness(self) -> Iterator[None]:
        """neat-python draws from the global `random`, which other libraries reseed, so it is lent ours."""
        self._genomes.random.seed(derive_seed(self._seed, "neat", self._generation))
        with _neat_lock:
            shared, neat.reproduction.random = neat.reproduction.random, self._genomes.random
            try:
                yield
            finally:
                neat.reproduction.random = shared


class NeatTeacher(Neat[DynamicsTask]):
    """NEAT on a task's equations."""

    def __init__(self, distribution: Distribution, size: int, seed: int) -> None:
        super().__init__(PolynomialGenome, GenomeConfig(distribution), size, seed, size, COMPATIBILITY)


class _Crowding:
    """Retires the weakest species when there are too many for each to breed."""

    def __init__(self, size: int) -> None:
        self._room = max(1, size // MEMBERS_PER_SPECIES)

    def update(self, species_set: Any, generation: int) -> list[tuple[int, Any, bool]]:
        ranked = sorted(species_set.species.values(), key=lambda each: (-max(each.get_fitnesses()), each.key))
        return [(each.key, each, place >= self._room) for place, each in enumerate(ranked)]
