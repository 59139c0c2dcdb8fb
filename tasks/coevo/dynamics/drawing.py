"""Drawing an endless task inside a kernel, in the canonical form that a `DynamicsTask` would give it."""

import math

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.core.draws import draw, uniform
from coevo.core.episodes import Longs
from coevo.core.jit import inlined, kernel, shared
from coevo.core.tiles import Pointer, address, shifted
from coevo.dynamics.endless import SPLITS, EndlessTasks

# A recipe's numbers. POLYNOMIALS is 0 for a batch of listed tasks, and CONTEXT is a degree or 0.
POLYNOMIALS, TERMS, DEGREE, TRIAL, CONTEXT = range(5)
_CYCLIC, _BOUNDED, _ACTIONS, _SPLIT, _SEED, _PADDED, _LOG_FASTEST, RECIPE = range(5, 13)


def recipe_of(tasks: EndlessTasks | None, trial: int = 0, context: int = 0) -> Doubles:
    recipe = np.zeros(RECIPE)
    recipe[TRIAL], recipe[CONTEXT] = trial, context
    if tasks:
        source, shape = tasks.distribution, tasks.distribution.shape
        recipe[:TRIAL] = tasks.polynomials, source.terms, source.degree
        recipe[_CYCLIC:_SPLIT] = shape.cyclic, shape.bounded, shape.actions
        recipe[_SPLIT:] = SPLITS.index(tasks.split), tasks.seed, tasks.padded, math.log(tasks.fastest)
    return recipe


@inlined
def task_number(recipe: Pointer, seed: int) -> int:
    """What fixes the task of an episode with this seed. Its remainder by 4 is its split."""
    return draw(draw(seed, 1) ^ int(recipe[_SEED]), 0) // 4 * 4 + int(recipe[_SPLIT])


@inlined
def is_used(recipe: Pointer, number: int, variable: int) -> bool:
    """Whether a task has this state variable, or is only padded with it."""
    cyclic = int(recipe[_CYCLIC])
    if variable < cyclic:
        return variable < _used(recipe, number, _CYCLIC)
    return variable - cyclic < _used(recipe, number, _BOUNDED)


@shared
def draw_terms(recipe: Pointer, number: int, rows: Pointer) -> None:
    """Each term's coefficient and then its factors. A polynomial's spare terms have the coefficient 0."""
    terms, width = int(recipe[TERMS]), 1 + int(recipe[DEGREE])
    states = int(recipe[_CYCLIC] + recipe[_BOUNDED])
    one = states + int(recipe[_CYCLIC] + recipe[_ACTIONS])
    for polynomial in range(int(recipe[POLYNOMIALS])):
        own, seed, count = shifted(rows, polynomial * terms * width), draw(number, RECIPE + polynomial), 0
        is_rate = polynomial < states
        speed = math.exp(uniform(seed, 0, 0.0, recipe[_LOG_FASTEST])) if is_rate else 1.0
        for term in range(terms if not is_rate or is_used(recipe, number, polynomial) else 0):
            new, first = shifted(own, count * width), 1 + term * (1 + width)
            radius = math.sqrt(-2 * math.log(1 - uniform(seed, first, 0.0, 1.0)))
            new[0] = speed * radius * math.cos(uniform(seed, first + 1, 0.0, math.tau))
            for place in range(1, width):
                _insert_factor(new, place, _factor(recipe, number, draw(seed, first + 1 + place), is_rate))
            count += _insert_term(own, count, width, one)
        for row in range(count * width, terms * width):
            own[row] = one if row % width else 0


@kernel
def terms_of(recipe: Doubles, number: int, rows: Floats) -> None:
    draw_terms(address(recipe), number, address(rows))


@kernel
def task_numbers(recipe: Doubles, first: int, count: int) -> Longs:
    numbers = np.empty(count, np.int64)
    for place in range(count):
        numbers[place] = task_number(address(recipe), first + place)
    return numbers


@inlined
def _used(recipe: Pointer, number: int, kind: int) -> int:
    most = int(recipe[kind])
    return 1 + draw(number, kind) % most if recipe[_PADDED] and most else most


@inlined
def _factor(recipe: Pointer, number: int, bits: int, may_act: bool) -> int:
    """An even choice among the task's own factors and the constant 1."""
    actions = _used(recipe, number, _ACTIONS) if may_act else 0
    cyclic, bounded = _used(recipe, number, _CYCLIC), _used(recipe, number, _BOUNDED)
    choice, first = (bits >> 21) * (actions + 2 * cyclic + bounded + 1) >> 32, 0
    for used, kind in ((actions, _ACTIONS), (cyclic, _CYCLIC), (cyclic, _CYCLIC), (bounded, _BOUNDED)):
        if choice < used:
            return first + choice
        choice, first = choice - used, first + int(recipe[kind])
    return first


@inlined
def _insert_factor(term: Pointer, place: int, factor: int) -> None:
    while place > 1 and term[place - 1] > factor:
        term[place] = term[place - 1]
        place -= 1
    term[place] = factor


@inlined
def _insert_term(terms: Pointer, count: int, width: int, one: int) -> int:
    """Sort the term after the first `count` in among them. Gives 1, or 0 if it merged with a like term."""
    key, place = _key(shifted(terms, count * width), width, one), 0
    while place < count and _key(shifted(terms, place * width), width, one) < key:
        place += 1
    if place < count and _key(shifted(terms, place * width), width, one) == key:
        terms[place * width] += terms[count * width]
        return 0
    for row in range(count * width - 1, place * width - 1, -1):
        terms[row], terms[row + width] = terms[row + width], terms[row]
    return 1


@inlined
def _key(term: Pointer, width: int, one: int) -> int:
    """Orders terms as tuples of their factors are, where the constant is no factor."""
    key = 0
    for place in range(1, width):
        key = key * (one + 1) + (int(term[place]) + 1 if term[place] < one else 0)
    return key
