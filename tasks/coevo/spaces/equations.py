"""The space of dynamics tasks. As a NEAT genome, the inputs are the factors, and a term is a product node."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from coevo.dynamics.polynomial import Term
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask
from coevo.spaces.base import Genes, Mating

FIRST_TERMS = 2
# As large as sampled coefficients get. Without a bound, tasks grow hard by outrunning the integrator.
MAX_COEFFICIENT = 3.0
PERTURB_RATE = 0.6
PERTURB_SCALE = 0.25
ADD_TERM_RATE = 0.4
REMOVE_TERM_RATE = 0.15
EDIT_FACTOR_RATE = 0.4

# Coefficients by equation and factors. That pair serves as a term's innovation number, so like terms
# align even where two lines of descent found them apart.
_Terms = dict[tuple[int, tuple[int, ...]], float]


@dataclass(frozen=True)
class EquationSpace(Mating):
    """Genes are terms, each as [equation, coefficient, factors]. An evolving reward is the last equation."""

    distribution: Distribution = field(default_factory=Distribution)

    ability = "equations"
    family = "dynamics"
    solved_score = 0.8
    compatibility = 0.6

    def sample(self, random: np.random.Generator) -> Genes:
        return self._draw(random, self.distribution.terms)

    def simplest(self, random: np.random.Generator) -> Genes:
        return self._draw(random, min(FIRST_TERMS, self.distribution.terms))

    def mutate(self, genes: Genes, random: np.random.Generator) -> Genes:
        genes = [
            [equation, _bounded(random.normal(coefficient, PERTURB_SCALE)), factors]
            if random.random() < PERTURB_RATE
            else [equation, coefficient, factors]
            for equation, coefficient, factors in genes
        ]
        if random.random() < EDIT_FACTOR_RATE:
            self._redraw_factor(genes[random.integers(len(genes))], random)
        sizes = Counter(gene[0] for gene in genes)
        spare = [place for place, gene in enumerate(genes) if sizes[gene[0]] > 1]
        if spare and random.random() < REMOVE_TERM_RATE:
            del genes[random.choice(spare)]
        roomy = [equation for equation in self._equations if sizes[equation] < self.distribution.terms]
        if roomy and random.random() < ADD_TERM_RATE:
            genes.append(self._new_term(int(random.choice(roomy)), random))
        return genes

    def crossover(self, fitter: Genes, other: Genes, random: np.random.Generator) -> Genes:
        """A term that both have takes its coefficient from either, and the others come from the fitter."""
        theirs = _terms(other)
        return [
            [equation, theirs.get((equation, factors), ours) if random.random() < 0.5 else ours, [*factors]]
            for (equation, factors), ours in _terms(fitter).items()
        ]

    def distance(self, first: Genes, second: Genes) -> float:
        """From 0 to 1: a term that one genome lacks counts in full, and a shared one by how it differs."""
        ours, theirs = _terms(first), _terms(second)
        alike = sum(1 - min(1, abs(ours[term] - theirs[term])) / 2 for term in ours if term in theirs)
        return 1 - alike / len(ours | theirs)

    def task(self, genes: Genes) -> DynamicsTask:
        polynomials: list[list[Term]] = [[] for _ in range(self.distribution.shape.states + 1)]
        for equation, coefficient, factors in genes:
            polynomials[equation].append(Term(coefficient, tuple(factors)))
        *rates, reward = map(tuple, polynomials)
        return self.distribution.build(tuple(rates), reward)

    @property
    def _equations(self) -> range:
        return range(self.distribution.shape.states + (self.distribution.treatment == "polynomial"))

    def _draw(self, random: np.random.Generator, terms: int) -> Genes:
        return [self._new_term(equation, random) for equation in self._equations for _ in range(terms)]

    def _new_term(self, equation: int, random: np.random.Generator) -> Genes:
        factors = sorted(self._draw_factor(equation, random) for _ in range(self.distribution.degree))
        return [equation, _bounded(random.normal()), factors]

    def _draw_factor(self, equation: int, random: np.random.Generator) -> int:
        """An index into the factors and the constant 1. A reward depends on the state alone."""
        shape = self.distribution.shape
        return int(random.integers(shape.actions if equation == shape.states else 0, shape.factors + 1))

    def _redraw_factor(self, gene: Genes, random: np.random.Generator) -> None:
        """A change from or to the constant 1 adds or removes a factor."""
        factors = list(gene[2])
        factors[random.integers(len(factors))] = self._draw_factor(gene[0], random)
        gene[2] = sorted(factors)


def _terms(genes: Genes) -> _Terms:
    terms: _Terms = {}
    for equation, coefficient, factors in genes:
        term = equation, tuple(factors)
        terms[term] = _bounded(terms.get(term, 0) + coefficient)
    return terms


def _bounded(coefficient: float) -> float:
    """Three decimals, so that a printed equation is the task itself."""
    return round(max(-MAX_COEFFICIENT, min(MAX_COEFFICIENT, float(coefficient))), 3)
