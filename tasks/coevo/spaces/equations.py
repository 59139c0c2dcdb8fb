"""The space of dynamics tasks. As a NEAT genome, the inputs are the factors, and a term is a product node."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument
from coevo.dynamics.polynomial import MAX_TERMS, Term
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask
from coevo.spaces.base import Genes, Mating

FIRST_TERMS = 2
# An equation may grow to this many times the terms of a sampled one.
GROWTH = 2
# As large as sampled coefficients get. Without a bound, tasks grow hard by outrunning the integrator.
MAX_COEFFICIENT = 3.0
# How hard a task is rests on its terms and their signs, far more than on their sizes. So coefficients are
# multiplied, by factors whose logarithms have a spread in this range, and the terms change seldom.
SPREADS = (0.2, 1.0)
ADD_TERM_RATE = 0.2
REMOVE_TERM_RATE = 0.05
EDIT_FACTOR_RATE = 0.1
FLIP_SIGN_RATE = 0.05
# The fitter parent's share of a child. Near a half, the child of unrelated parents is distinct from both.
FITTER_SHARES = (0.4, 0.6)
# The mutations between a starting task and a sample around it.
SAMPLE_MUTATIONS = 2


@dataclass(frozen=True)
class EquationSpace(Mating):
    """Genes are terms, each as [equation, coefficient, factors]. An evolving reward is the last equation.

    With the definition of a task as its `start`, the space holds variations of that task's rates.
    """

    distribution: Distribution = field(default_factory=Distribution)
    start: str | None = None

    ability = "equations"
    family = "dynamics"
    solved_score = 0.8
    # Tasks so far apart are distinct.
    compatibility = 0.5

    def __post_init__(self) -> None:
        if self.origin and self.origin.shape != self.distribution.shape:
            raise InvalidArgument("the task to start from has another shape than the distribution")

    @staticmethod
    def around(task: DynamicsTask) -> dict[str, Any]:
        """The settings of the space that starts from a task."""
        terms = max(Distribution.terms, *map(len, task.rates))
        degree = max([Distribution.degree, *(len(term.factors) for rate in task.rates for term in rate)])
        reward, viability = task.reward, task.viability is not None
        timing = task.dt, task.steps, task.integrator
        distribution = Distribution(
            task.shape, terms, degree, reward.treatment, reward.hitmap, viability, *timing
        )
        return {"distribution": distribution, "start": task.definition}

    @cached_property
    def origin(self) -> DynamicsTask | None:
        try:
            return None if self.start is None else DynamicsTask.from_definition(self.start)
        except ValueError, TypeError, LookupError, AttributeError:
            raise InvalidArgument("start must be the definition of a dynamics task") from None

    def sample(self, random: np.random.Generator) -> Genes:
        if not self.origin:
            return self._draw(random, self.distribution.terms)
        genes = self.simplest(random)
        for _ in range(SAMPLE_MUTATIONS):
            genes = self.mutate(genes, random)
        return genes

    def simplest(self, random: np.random.Generator) -> Genes:
        if not self.origin:
            return self._draw(random, min(FIRST_TERMS, self.distribution.terms))
        ones = [self.origin.shape.factors] * self.distribution.degree
        return [
            [equation, coefficient, [*factors, *ones[len(factors) :]]]
            for equation, rate in enumerate(self.origin.rates)
            for coefficient, factors in rate
        ]

    def mutate(self, genes: Genes, random: np.random.Generator) -> Genes:
        spread = random.uniform(*SPREADS)
        genes = [
            [equation, self._bounded(equation, coefficient * random.lognormal(0, spread)), factors]
            for equation, coefficient, factors in genes
        ]
        if genes and random.random() < FLIP_SIGN_RATE:
            genes[random.integers(len(genes))][1] *= -1
        if genes and random.random() < EDIT_FACTOR_RATE:
            self._redraw_factor(genes[random.integers(len(genes))], random)
        sizes = Counter(gene[0] for gene in genes)
        spare = [place for place, gene in enumerate(genes) if sizes[gene[0]] > 1]
        if spare and random.random() < REMOVE_TERM_RATE:
            del genes[random.choice(spare)]
        roomy = [equation for equation in range(len(self._scales)) if sizes[equation] < self._most_terms]
        if roomy and random.random() < ADD_TERM_RATE:
            genes.append(self._new_term(int(random.choice(roomy)), random))
        return genes

    def crossover(self, fitter: Genes, other: Genes, random: np.random.Generator) -> Genes:
        """Each equation is the largest terms of a weighted sum of the parents', at a size between theirs.

        A term's equation and factors are its innovation number, so like terms merge. The parents' equations
        are first brought to one size, or the faster one would drown the other.
        """
        share = random.uniform(*FITTER_SHARES)
        terms: dict[tuple[int, ...], float] = defaultdict(float)
        for genes, weight in ((fitter, share), (other, 1 - share)):
            sizes = self._sizes(genes)
            for equation, coefficient, factors in genes:
                terms[equation, *factors] += weight * coefficient / float(sizes[equation] or 1)
        child = []
        for equation in range(len(self._scales)):
            own: Genes = [
                [equation, value, factors] for (row, *factors), value in terms.items() if row == equation
            ]
            child += sorted(own, key=lambda gene: -abs(gene[1]))[: self._most_terms]
        wanted, sizes = share * self._sizes(fitter) + (1 - share) * self._sizes(other), self._sizes(child)
        return [
            [equation, self._bounded(equation, float(value * wanted[equation] / (sizes[equation] or 1))), own]
            for equation, value, own in child
        ]

    def distances(self, genes: Genes, others: Sequence[Genes]) -> Doubles:
        """Those between the tasks' rates, so that a species is a kind of task, however it is written."""
        from coevo.dynamics.distance import distances

        return distances(self._field(genes), list(map(self._field, others)))

    def task(self, genes: Genes) -> DynamicsTask:
        polynomials: list[list[Term]] = [[] for _ in range(self.distribution.shape.states + 1)]
        for equation, coefficient, factors in genes:
            polynomials[equation].append(Term(coefficient, tuple(factors)))
        *rates, reward = map(tuple, polynomials)
        return (
            replace(self.origin, rates=tuple(rates))
            if self.origin
            else self.distribution.build(tuple(rates), reward)
        )

    def _field(self, genes: Genes) -> Doubles:
        return self._remembered_field(tuple([(row, value, tuple(factors)) for row, value, factors in genes]))

    @cached_property
    def _remembered_field(self) -> Callable[[Any], Doubles]:
        from coevo.dynamics.distance import field_of

        return lru_cache(4096)(lambda genes: field_of(self.task(genes)))

    def _sizes(self, genes: Genes) -> Doubles:
        """The root mean square of each equation."""
        return np.asarray(np.sqrt(np.square(self._field(genes)).mean(axis=1)))

    @property
    def _most_terms(self) -> int:
        return min(GROWTH * self.distribution.terms, MAX_TERMS)

    @cached_property
    def _scales(self) -> list[float]:
        """For each equation that evolves, the size of a coefficient. A starting task's may double."""
        if not self.origin:
            return [1.0] * (self.distribution.shape.states + (self.distribution.treatment == "polynomial"))
        largest = (max((abs(term.coefficient) for term in rate), default=0) for rate in self.origin.rates)
        return [2 * each / MAX_COEFFICIENT or 1.0 for each in largest]

    def _bounded(self, equation: int, coefficient: float) -> float:
        """Rounded, so that a printed equation is the task itself."""
        scale = self._scales[equation]
        bounded = min(max(coefficient, -MAX_COEFFICIENT * scale), MAX_COEFFICIENT * scale)
        return round(bounded, 3 - min(0, math.floor(math.log10(scale))))

    def _draw(self, random: np.random.Generator, terms: int) -> Genes:
        return [
            self._new_term(equation, random) for equation in range(len(self._scales)) for _ in range(terms)
        ]

    def _new_term(self, equation: int, random: np.random.Generator) -> Genes:
        factors = sorted(self._draw_factor(equation, random) for _ in range(self.distribution.degree))
        return [equation, self._bounded(equation, self._scales[equation] * random.normal()), factors]

    def _draw_factor(self, equation: int, random: np.random.Generator) -> int:
        """An index into the factors and the constant 1. A reward depends on the state alone."""
        shape = self.distribution.shape
        return int(random.integers(shape.actions if equation == shape.states else 0, shape.factors + 1))

    def _redraw_factor(self, gene: Genes, random: np.random.Generator) -> None:
        """A change from or to the constant 1 adds or removes a factor."""
        factors = list(gene[2])
        factors[random.integers(len(factors))] = self._draw_factor(gene[0], random)
        gene[2] = sorted(factors)
