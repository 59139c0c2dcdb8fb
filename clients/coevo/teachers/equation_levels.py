"""Dynamics tasks as levels that can be replayed and edited."""

from typing import Any

import numpy as np
from neat.innovation import InnovationTracker

from coevo.core.seeds import MAX_SEED
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask
from coevo.teachers.genome import FIRST_TERMS, GenomeConfig, PolynomialGenome


class EquationLevels:
    """`Levels` whose genes are NEAT's terms, and whose edits are its mutations."""

    def __init__(self, distribution: Distribution) -> None:
        self._config = GenomeConfig(distribution)

    def sample(self, random: np.random.Generator, simple: bool) -> list[Any]:
        genome = PolynomialGenome(0)
        terms = FIRST_TERMS if simple else self._config.distribution.terms
        genome.configure_new(self._prepared(genome, random), terms)
        return genome.save()

    def edit(self, genes: list[Any], random: np.random.Generator) -> list[Any]:
        genome = PolynomialGenome.restore(0, genes)
        genome.mutate(self._prepared(genome, random))
        return genome.save()

    def task(self, genes: list[Any]) -> DynamicsTask:
        return PolynomialGenome.restore(0, genes).task(self._config)

    def _prepared(self, genome: PolynomialGenome, random: np.random.Generator) -> GenomeConfig:
        """Without crossover, a marking need only be unique within its genome."""
        self._config.random.seed(int(random.integers(MAX_SEED)))
        self._config.innovation_tracker = InnovationTracker(max(genome.genes, default=0))
        return self._config
