"""A task's equations as a NEAT genome: the inputs are its factors, and each gene is a product node."""

from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from neat.innovation import InnovationTracker

from coevo.dynamics.polynomial import Term
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask
from coevo.teachers.markings import Genome

FIRST_TERMS = 2
# As large as sampled coefficients get. Without a bound, tasks grow hard by outrunning the integrator.
MAX_COEFFICIENT = 3.0
PERTURB_RATE = 0.6
PERTURB_SCALE = 0.25
ADD_TERM_RATE = 0.4
REMOVE_TERM_RATE = 0.15
EDIT_FACTOR_RATE = 0.4


class Gene(NamedTuple):
    """A term of equation number `equation`. An evolving reward comes after the state variables' rates."""

    equation: int
    coefficient: float
    factors: tuple[int, ...]


@dataclass
class GenomeConfig:
    """What genomes share. neat-python reads and sets `innovation_tracker` by this name."""

    distribution: Distribution
    random: Random = field(default_factory=Random)
    innovation_tracker: InnovationTracker = field(default_factory=InnovationTracker)

    @property
    def equations(self) -> int:
        return self.distribution.shape.states + (self.distribution.treatment == "polynomial")

    def draw_factor(self, equation: int) -> int:
        """An index into the factors and the constant 1. A reward depends on the state alone."""
        shape = self.distribution.shape
        return self.random.randint(shape.actions if equation == shape.states else 0, shape.factors)


class PolynomialGenome(Genome[Gene]):
    """Terms by historical marking, with the methods that neat-python calls."""

    def configure_new(self, config: GenomeConfig, terms: int = FIRST_TERMS) -> None:
        for equation in range(config.equations):
            for _ in range(min(terms, config.distribution.terms)):
                self._add_term(config, equation)

    def mutate(self, config: GenomeConfig) -> None:
        random = config.random
        for marking, gene in self.genes.items():
            if random.random() < PERTURB_RATE:
                self.genes[marking] = gene._replace(
                    coefficient=_bounded(random.gauss(gene.coefficient, PERTURB_SCALE))
                )
        if random.random() < EDIT_FACTOR_RATE:
            self._edit_factor(config)
        sizes = [
            sum(gene.equation == equation for gene in self.genes.values())
            for equation in range(config.equations)
        ]
        spare = [marking for marking, gene in self.genes.items() if sizes[gene.equation] > 1]
        if spare and random.random() < REMOVE_TERM_RATE:
            del self.genes[random.choice(spare)]
        roomy = [equation for equation, size in enumerate(sizes) if size < config.distribution.terms]
        if roomy and random.random() < ADD_TERM_RATE:
            self._add_term(config, random.choice(roomy))

    def distance(self, other: "PolynomialGenome", config: GenomeConfig) -> float:
        """From 0 to 1: a gene that one genome lacks counts in full, and a shared one by how it differs."""
        shared = [
            (gene, other.genes[marking]) for marking, gene in self.genes.items() if marking in other.genes
        ]
        alike = sum(
            1 - (min(1, abs(ours.coefficient - theirs.coefficient)) + (ours.factors != theirs.factors)) / 2
            for ours, theirs in shared
        )
        return 1 - alike / (len(self.genes) + len(other.genes) - len(shared))

    def task(self, config: GenomeConfig) -> DynamicsTask:
        states = config.distribution.shape.states
        polynomials = [
            tuple(
                Term(gene.coefficient, gene.factors)
                for gene in self.genes.values()
                if gene.equation == equation
            )
            for equation in range(states + 1)
        ]
        return config.distribution.build(tuple(polynomials[:states]), polynomials[states])

    @staticmethod
    def restore(key: int, saved: list[Any]) -> "PolynomialGenome":
        genome = PolynomialGenome(key)
        genome.genes = {
            marking: Gene(equation, value, tuple(factors)) for marking, equation, value, factors in saved
        }
        return genome

    def _add_term(self, config: GenomeConfig, equation: int) -> None:
        factors = tuple(sorted(config.draw_factor(equation) for _ in range(config.distribution.degree)))
        marking = config.innovation_tracker.get_innovation_number(equation, factors, "add_connection")
        self.genes[marking] = Gene(equation, _bounded(config.random.gauss(0, 1)), factors)

    def _edit_factor(self, config: GenomeConfig) -> None:
        """Redraw one factor. A change from or to the constant 1 adds or removes a factor."""
        marking = config.random.choice(list(self.genes))
        gene = self.genes[marking]
        factors = list(gene.factors)
        factors[config.random.randrange(len(factors))] = config.draw_factor(gene.equation)
        self.genes[marking] = gene._replace(factors=tuple(sorted(factors)))


def _bounded(coefficient: float) -> float:
    """Three decimals, so that a printed equation is the task itself."""
    return round(max(-MAX_COEFFICIENT, min(MAX_COEFFICIENT, coefficient)), 3)
