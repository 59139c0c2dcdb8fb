"""Exact points on a vertical line x = a, where a is a root, and the signs of polynomials at them."""

from functools import reduce

from flint import acb_poly, arb, fmpq, fmpz_mpoly, fmpz_poly

from coevo.dynamics.equilibria.roots import Root, doublings

# A polynomial in x and y: item k is the coefficient of y^k. Zero is the empty list.
Rows = list[fmpz_poly]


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


class Column:
    """Polynomials in y on the line. Results are right up to a constant factor that is not zero."""

    def __init__(self, x: Root) -> None:
        self.x = x

    def trimmed(self, rows: Rows) -> Rows:
        """Without the leading coefficients that vanish on the line."""
        length = len(rows)
        while length and (rows[length - 1] % self.x.polynomial).is_zero():
            length -= 1
        return rows[:length]

    def gcd(self, first: Rows, second: Rows) -> Rows:
        first, second = self.trimmed(first), self.trimmed(second)
        while len(second) > 1:
            first, second = second, primitive(self.trimmed(_divide(first, second)[1]))
        return second or first

    def without(self, rows: Rows, other: Rows) -> Rows:
        """The first polynomial, divided by what it shares with the other."""
        common = self.gcd(rows, other)
        return rows if len(common) == 1 else primitive(_divide(rows, common)[0])

    def spot(self, y: fmpq) -> "Spot":
        return Spot(self, level(y), 0, 0, arb(y))

    def zeros(self, rows: Rows) -> list["Spot"]:
        """Where a polynomial that is not zero on the whole line vanishes, from the bottom up."""
        rows = self.trimmed(rows)
        if len(rows) > 2:
            rows = self.without(rows, [row * power for power, row in enumerate(rows)][1:])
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
        """Intervals prove a value to be other than zero. A zero is proved by the roots that are not shared."""
        precisions, unshared = doublings(), None
        while True:
            bits = next(precisions)
            x, y = self.column.x.ball(bits), self.ball(bits)
            value = _value(polynomial, x, y)
            if not value.contains(0):
                return 1 if value > 0 else -1
            unshared = unshared or self.column.without(self.rows, polynomial)
            if len(unshared) == 1 or not _value(unshared, x, y).contains(0):
                return 0


def _value(rows: Rows, x: arb, y: arb) -> arb:
    total = arb()
    for row in reversed(rows):
        total = total * y + row(x)
    return total


def _divide(dividend: Rows, divisor: Rows) -> tuple[Rows, Rows]:
    """Quotient and remainder in y, both scaled by a power of the divisor's leading coefficient."""
    quotient: Rows = []
    *lower, lead = divisor
    while len(dividend) >= len(divisor):
        top = dividend[-1]
        quotient = [top, *(row * lead for row in quotient)]
        dividend = [row * lead for row in dividend[:-1]]
        for power, row in enumerate(lower, len(dividend) - len(lower)):
            dividend[power] -= top * row
    return quotient, dividend
