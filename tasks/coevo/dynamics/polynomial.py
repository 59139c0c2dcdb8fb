"""A task's variables, and polynomials over them in canonical form."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeGuard

from coevo.core.errors import InvalidArgument, check_count

MAX_VARIABLES = 64
MAX_TERMS = 1000
MAX_DEGREE = 32
MAX_COEFFICIENT = 1e9


@dataclass(frozen=True)
class Shape:
    """How many variables of each kind a task has. A state lists the cyclic ones, then the bounded ones."""

    cyclic: int = 1
    bounded: int = 1
    actions: int = 1

    def __post_init__(self) -> None:
        check_count("the number of cyclic variables", self.cyclic, 0, MAX_VARIABLES)
        check_count("the number of bounded variables", self.bounded, 0, MAX_VARIABLES)
        check_count("the number of actions", self.actions, 1, MAX_VARIABLES)
        if not self.states:
            raise InvalidArgument("a task needs at least one cyclic or bounded variable")

    @property
    def states(self) -> int:
        return self.cyclic + self.bounded

    @property
    def observations(self) -> int:
        return 2 * self.cyclic + self.bounded

    @property
    def factors(self) -> int:
        """The number of distinct factors: the actions and the observations."""
        return self.actions + self.observations

    @property
    def state_names(self) -> list[str]:
        return _numbered("C", self.cyclic) + _numbered("B", self.bounded)

    @property
    def factor_names(self) -> list[str]:
        """What each factor index stands for: A, sin C, cos C, B."""
        waves = [f"{wave}({angle})" for wave in ("sin", "cos") for angle in _numbered("C", self.cyclic)]
        return _numbered("A", self.actions) + waves + _numbered("B", self.bounded)

    def state_of(self, factor: int) -> int:
        """The index of the state variable behind a factor that is not an action."""
        observation = factor - self.actions
        return observation if observation < self.cyclic else observation - self.cyclic

    def states_in(self, polynomial: Polynomial) -> set[int]:
        """The indices of the state variables that a polynomial reads."""
        factors = {factor for term in polynomial for factor in term.factors}
        return {self.state_of(factor) for factor in factors if factor >= self.actions}


class Term(NamedTuple):
    """A coefficient times the factors with these indices. A constant has no factors."""

    coefficient: float
    factors: tuple[int, ...]


Polynomial = tuple[Term, ...]


def canonical(terms: Iterable[tuple[float | Fraction, Iterable[int]]], shape: Shape) -> Polynomial:
    """Merge like terms exactly, round once, drop zeros and sort.

    The index `shape.factors` stands for the constant 1, as in the paper's genomes. A float counts as
    the decimal that it prints as, so that 0.57 - 0.85 is -0.28 here as in a task file.
    """
    if _is_canonical(terms, one := shape.factors):
        return terms
    alike: dict[tuple[int, ...], list[float | Fraction]] = defaultdict(list)
    for coefficient, factors in terms:
        indices = list(factors)
        for index in indices:
            if type(index) is not int or not 0 <= index <= one:
                check_count("a factor index", index, 0, one)
        key = tuple(sorted([int(index) for index in indices if index != one]))
        _check_coefficient(coefficient)
        alike[key].append(coefficient)
        if len(key) > MAX_DEGREE or len(alike) > MAX_TERMS:
            check_count("a term's degree", len(key), 0, MAX_DEGREE)
            check_count("the number of a polynomial's terms", len(alike), 0, MAX_TERMS)
    totals = ((_exact_sum(coefficients), key) for key, coefficients in sorted(alike.items()))
    return tuple(Term(total, key) for total, key in totals if total)


def _is_canonical(terms: object, one: int) -> TypeGuard[Polynomial]:
    """Most polynomials already are, and checking that is quicker than rebuilding them."""
    if type(terms) is not tuple or len(terms) > MAX_TERMS:
        return False
    last = None
    for term in terms:
        if type(term) is not Term:
            return False
        coefficient, factors = term
        if type(coefficient) is not float or not 0 < abs(coefficient) <= MAX_COEFFICIENT:
            return False
        if type(factors) is not tuple or len(factors) > MAX_DEGREE:
            return False
        least = 0
        for index in factors:
            if type(index) is not int or not least <= index < one:
                return False
            least = index
        if last is not None and factors <= last:
            return False
        last = factors
    return True


def _exact_sum(coefficients: list[float | Fraction]) -> float:
    if len(coefficients) == 1 and type(coefficients[0]) is float:
        return coefficients[0]
    total = sum(each if isinstance(each, Fraction) else Fraction(str(each)) for each in coefficients)
    _check_coefficient(total)
    return float(total)


def _check_coefficient(coefficient: float | Fraction) -> None:
    if not -MAX_COEFFICIENT <= coefficient <= MAX_COEFFICIENT:
        raise InvalidArgument(f"a coefficient must be a finite number within +-{MAX_COEFFICIENT:g}")


def _numbered(letter: str, count: int) -> list[str]:
    return [f"{letter}{number}" for number in range(1, count + 1)]
