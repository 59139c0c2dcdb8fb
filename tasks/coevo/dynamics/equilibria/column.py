"""Exact points on a vertical line x = a, where a is a root, and the signs of polynomials at them."""

from collections.abc import Callable
from functools import reduce

from flint import acb_poly, arb, fmpq, fmpz_mpoly, fmpz_poly

from coevo.dynamics.equilibria.roots import Root, doublings

# A polynomial in x and y: item k is the coefficient of y^k. Zero is the empty list.
Rows = list[fmpz_poly]
# Below this precision, refining an interval is cheaper than an exact test with coefficients longer than this.
_DOUBTFUL_BITS, _SHORT = 256, 12


def as_rows(polynomial: fmpz_mpoly) -> Rows:
    if polynomial.is_zero():
        return []
    width, height = polynomial.degrees()
    table = [[0] * (width + 1) for _ in range(height + 1)]
    for (x_power, y_power), coefficient in zip(polynomial.monoms(), polynomial.coeffs(), strict=True):
        table[y_power][x_power] = int(coefficient)
    return [fmpz_poly(row) for row in table]


def content(rows: Rows) -> fmpz_poly:
    """The factor that depends on x alone."""
    return reduce(fmpz_poly.gcd, rows, fmpz_poly())


def primitive(rows: Rows) -> Rows:
    common = content(rows)
    return [row // common for row in rows]


def level(y: fmpq) -> Rows:
    """A polynomial that is zero at this height, and positive above it."""
    return [fmpz_poly([-y.p]), fmpz_poly([y.q])]


def along(rows: Rows, y: fmpq) -> fmpz_poly:
    """A positive multiple of the polynomial on a horizontal line."""
    total, scale = fmpz_poly(), y.q**0
    for row in reversed(rows):
        total, scale = total * y.p + row * scale, scale * y.q
    return total


class Algebra:
    """Polynomials in y over the roots of one irreducible polynomial in x.

    Results are right up to a factor that is not zero there. `spend` is told the bits of every product.
    """

    def __init__(self, modulus: fmpz_poly, spend: Callable[[int], None]) -> None:
        self.modulus, self.spend = modulus, spend
        self._known: list[tuple[Rows, Rows, Rows]] = []

    def trimmed(self, rows: Rows) -> Rows:
        """Without the leading coefficients that vanish."""
        length = len(rows)
        while length and (rows[length - 1] % self.modulus).is_zero():
            length -= 1
        return rows[:length]

    def gcd(self, first: Rows, second: Rows) -> Rows:
        for one, other, result in self._known:
            if (one, other) == (first, second):
                return result
        one, other = self.trimmed(first), self.trimmed(second)
        while len(other) > 1:
            one, other = other, primitive(self.trimmed(self._divide(one, other)[1]))
        self._known.append((first, second, other or one))
        return other or one

    def without(self, rows: Rows, other: Rows) -> Rows:
        """The first polynomial, divided by what it shares with the other."""
        common = self.gcd(rows, other)
        if len(common) in (1, len(rows)):
            return rows if len(common) == 1 else [fmpz_poly([1])]
        tops = self._divide(rows, common)[0]
        return primitive([top * common[-1] ** power for power, top in enumerate(reversed(tops))])

    def _divide(self, dividend: Rows, divisor: Rows) -> tuple[Rows, Rows]:
        """Long division that scales by the leading coefficient: the top of each step, and the remainder."""
        tops: Rows = []
        *lower, lead = divisor
        while len(dividend) >= len(divisor):
            *dividend, top = dividend
            self.spend((len(top) + len(lead)) * (top.height_bits() + lead.height_bits()) * len(dividend))
            tops.append(top)
            dividend = [row * lead for row in dividend]
            for power, row in enumerate(lower, len(dividend) - len(lower)):
                dividend[power] -= top * row
        return tops, dividend


class Column:
    def __init__(self, x: Root, algebra: Algebra) -> None:
        self.x, self.algebra = x, algebra

    def spot(self, y: fmpq) -> Spot:
        return Spot(self, level(y), 0, 0, arb(y))

    def zeros(self, rows: Rows) -> list[Spot]:
        """Where a polynomial that is not zero on the whole line vanishes, from the bottom up."""
        rows = self.algebra.trimmed(rows)
        if len(rows) > 2:
            rows = self.algebra.without(rows, [row * power for power, row in enumerate(rows)][1:])
        precisions = doublings()
        while (heights := self.heights(rows, bits := next(precisions))) is None:
            pass
        return [Spot(self, rows, index, bits, height) for index, height in enumerate(heights)]

    def heights(self, simple: Rows, bits: int) -> list[arb] | None:
        """The real roots of a polynomial with no multiple ones, if this precision tells them apart."""
        x = self.x.ball(bits)
        coefficients = [row(x) for row in simple]
        if coefficients[-1].contains(0):
            return None
        if len(simple) <= 2:
            return [-constant / coefficients[-1] for constant in coefficients[:-1]]
        try:
            roots = acb_poly(coefficients).roots(tol=arb((1, -bits // 2)), maxprec=4 * bits)
        except ValueError:
            return None
        # A root is real if its mirror image can be no other root.
        near = [root for root in roots if root.imag.contains(0)]
        if any(sum(root.conjugate().overlaps(other) for other in roots) > 1 for root in near):
            return None
        return sorted((root.real for root in near), key=arb.mid)


class Spot:
    """Real root number `index`, on a column, of a polynomial with no multiple roots there."""

    def __init__(self, column: Column, rows: Rows, index: int, bits: int, height: arb) -> None:
        self.column, self.rows, self.index = column, rows, index
        self._bits, self._height = bits, height

    def ball(self, bits: int) -> arb:
        if bits > self._bits and (heights := self.column.heights(self.rows, bits)):
            self._bits, self._height = bits, heights[self.index]
        return self._height

    def position(self) -> tuple[float, float]:
        """Both coordinates, to the precision of a float."""
        precisions = doublings()
        while not (y := self.ball(bits := next(precisions))).rad() < 1e-18:
            pass
        x = self.column.x.ball(bits)
        return float(x), 0.0 if y.contains(0) else float(y)

    def sign(self, polynomial: Rows) -> int:
        """Intervals prove the value not zero, or prove this no root that the polynomial lacks."""
        precisions, unshared = doublings(), None
        while True:
            bits = next(precisions)
            x, y = self.column.x.ball(bits), self.ball(bits)
            value = _value(polynomial, x, y)
            if not value.contains(0):
                return 1 if value > 0 else -1
            if bits < _DOUBTFUL_BITS and max(map(len, self.rows)) > _SHORT:
                continue
            unshared = unshared or self.column.algebra.without(self.rows, polynomial)
            if len(unshared) == 1 or not _value(unshared, x, y).contains(0):
                return 0


def _value(rows: Rows, x: arb, y: arb) -> arb:
    total = arb()
    for row in reversed(rows):
        total = total * y + row(x)
    return total
