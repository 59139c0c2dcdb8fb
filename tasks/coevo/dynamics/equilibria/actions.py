"""The actions at which equilibria are sought, and a task's rates with an action put in."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from flint import fmpq

from coevo.dynamics.polynomial import Shape
from coevo.dynamics.task import DynamicsTask

LEVELS = (-1.0, -0.5, 0.0, 0.5, 1.0)

# Exact coefficients, by the indices of a term's factors among the observations (sin C, cos C, B).
Rate = dict[tuple[int, ...], fmpq]


def treatment_actions(shape: Shape) -> list[tuple[float, ...]]:
    """Every combination of the five levels for one or two action variables; 25 combinations for more.

    In those 25, each variable takes each level five times, and any two of the first six take every pair.
    """
    if shape.actions == 1:
        return [(level,) for level in LEVELS]
    return [
        (
            LEVELS[i],
            *(LEVELS[(j + k * i + k // 5 * i**2 + k // 25 * i**3) % 5] for k in range(shape.actions - 1)),
        )
        for i, j in itertools.product(range(5), repeat=2)
    ]


def rates_at(task: DynamicsTask, action: Sequence[float]) -> list[Rate]:
    values = [_rational(value) for value in action]
    rates = []
    for polynomial in task.rates:
        merged: Rate = defaultdict(fmpq)
        for coefficient, factors in polynomial:
            product = _rational(coefficient)
            for index in factors:
                if index < len(values):
                    product *= values[index]
            merged[tuple(index - len(values) for index in factors if index >= len(values))] += product
        rates.append({factors: value for factors, value in merged.items() if value})
    return rates


def _rational(value: float) -> fmpq:
    """The decimal that a float prints as."""
    return fmpq(*Decimal(str(value)).as_integer_ratio())
