"""Exact real roots of integer polynomials in [-1, 1]."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Protocol

from flint import arb, ctx, fmpq, fmpz_poly

FIRST_BITS = 64
_PLUS_ONE = fmpz_poly([1, 1])


class Real(Protocol):
    def ball(self, bits: int) -> arb:
        """An interval around the number, which shrinks to nothing as `bits` grows."""


class Root:
    """The one root of an irreducible polynomial between `start` and `start + 1`, in units of 2^-`bits`."""

    def __init__(self, polynomial: fmpz_poly, start: int = 0, bits: int = 0) -> None:
        self.polynomial = polynomial
        self.rational = fmpq(-polynomial[0], polynomial[1]) if polynomial.degree() == 1 else None
        self._start, self._bits = start, bits

    @staticmethod
    def of(value: fmpq) -> Root:
        return Root(fmpz_poly([-value.p, value.q]))

    def __lt__(self, other: Root) -> bool:
        return _apart(self, other)[0]

    def ball(self, bits: int) -> arb:
        if self.rational is not None:
            return arb(self.rational)
        if self._bits < bits:
            self._refine(bits)
        return arb((2 * self._start + 1, -self._bits - 1), (1, -self._bits - 1))

    def _refine(self, target: int) -> None:
        """Secant steps that double in ambition while they succeed, and bisection where they fail."""
        polynomial, start, bits, step = self.polynomial, self._start, self._bits, 2
        low, high = polynomial(fmpq(start, 1 << bits)), polynomial(fmpq(start + 1, 1 << bits))
        while bits < target:
            step = min(step, target - bits)
            guess, unit = (start << step) + int((low * (1 << step) / (low - high)).floor()), 1 << bits + step
            left, right = polynomial(fmpq(guess, unit)), polynomial(fmpq(guess + 1, unit))
            if (left > 0) != (right > 0):
                start, bits, low, high, step = guess, bits + step, left, right, 2 * step
                continue
            start, bits, step = 2 * start, bits + 1, max(2, step // 2)
            middle = polynomial(fmpq(start + 1, 1 << bits))
            if (middle > 0) == (low > 0):
                start, low = start + 1, middle
            else:
                high = middle
        self._start, self._bits = start, bits


def real_roots(polynomials: Iterable[fmpz_poly]) -> list[Root]:
    """The distinct roots in [-1, 1] of any of these, in order. A zero polynomial counts as having none."""
    factors: list[fmpz_poly] = []
    for polynomial in polynomials:
        if polynomial.degree() > 0:
            factors += [factor for factor, _ in polynomial.factor()[1] if factor not in factors]
    return sorted(root for factor in factors for root in _isolate(factor))


def between(low: Real, high: Real) -> fmpq:
    """A rational number strictly between two different numbers."""
    return _apart(low, high)[1]


def doublings() -> Iterator[int]:
    """Ever higher precisions, each in force for interval arithmetic until the next is asked for."""
    bits = FIRST_BITS
    while True:
        ctx.prec = 2 * bits
        yield bits
        bits *= 2


def _apart(first: Real, second: Real) -> tuple[bool, fmpq]:
    """Whether the first of two different numbers is the smaller, and a number between them."""
    precisions = doublings()
    while True:
        bits = next(precisions)
        one, other = first.ball(bits), second.ball(bits)
        middle = ((one + other) / 2).mid()
        if one < middle < other or other < middle < one:
            return one < middle, middle.fmpq()


def _isolate(irreducible: fmpz_poly) -> Iterator[Root]:
    """Bisect by Descartes' rule of signs. Past degree 1 no root is rational, so none lies on a cut."""
    degree = irreducible.degree()
    if degree == 1:
        if abs(irreducible[0]) <= abs(irreducible[1]):
            yield Root(irreducible)
        return
    pending = [(irreducible(fmpz_poly([-1, 1])), -1, 0), (irreducible, 0, 0)]
    while pending:
        stretched, start, bits = pending.pop()
        coefficients = stretched.coeffs()
        signs = [value > 0 for value in fmpz_poly(coefficients[::-1])(_PLUS_ONE).coeffs() if value]
        changes = sum(one != other for one, other in pairwise(signs))
        if changes == 1:
            yield Root(irreducible, start, bits)
        elif changes:
            left = fmpz_poly([value << degree - power for power, value in enumerate(coefficients)])
            pending += [(left, 2 * start, bits + 1), (left(_PLUS_ONE), 2 * start + 1, bits + 1)]
