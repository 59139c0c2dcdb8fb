"""A task's context: the coefficient of every possible term, in each rate and then in the reward."""

import itertools
import math

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.jit import inlined
from coevo.core.tiles import Pointer
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.simulator import Simulator

# Tasks of a lower degree are described at this one, so that one agent can read them all.
LEAST_DEGREE = 3
MAX_CONTEXT = 10_000


def degree_of(simulator: Simulator) -> int:
    terms = (term for rate in (*simulator.task.rates, simulator.reward.rate) for term in rate)
    return max([LEAST_DEGREE, *(len(term.factors) for term in terms)])


def context_size(shape: Shape, degree: int) -> int:
    size = (shape.states + 1) * math.comb(shape.factors + degree, degree)
    check_count(
        "the length of the context, which grows with the variables and the degree,", size, 1, MAX_CONTEXT
    )
    return size


def monomials(shape: Shape, degree: int = LEAST_DEGREE) -> list[tuple[int, ...]]:
    """The factors of the term at each place of one polynomial's part. The last index is the constant."""
    every = itertools.combinations_with_replacement(range(shape.factors + 1), degree)
    return sorted(every, key=lambda factors: factors[::-1])


def context_of(simulator: Simulator, degree: int = LEAST_DEGREE) -> Floats:
    task, reward = simulator.task, simulator.reward
    task.need_polynomials("a context")
    if reward.bumps is not None or reward.table is not None:
        raise InvalidArgument(
            f"a context holds polynomials, and the reward {task.reward.treatment} is not one"
        )
    if degree_of(simulator) > degree:
        raise InvalidArgument(f"this context holds terms of up to {degree} factors, but {task.id} has more")
    context = np.zeros(context_size(task.shape, degree), np.float32).reshape(task.shape.states + 1, -1)
    for row, polynomial in zip(context, (*task.rates, reward.rate), strict=True):
        for coefficient, factors in polynomial:
            row[place_of(np.array(factors), len(factors), task.shape.factors, degree)] = coefficient
    return context.ravel()


@inlined
def place_of(factors: Pointer, count: int, one: int, degree: int) -> int:
    """A term's place among the `monomials`, from `count` factors in rising order."""
    place = 0
    for order in range(degree):
        factor, earlier = int(factors[order]) if order < count else one, 1
        for taken in range(order + 1):
            earlier = earlier * (factor + taken) // (taken + 1)
        place += earlier
    return place
