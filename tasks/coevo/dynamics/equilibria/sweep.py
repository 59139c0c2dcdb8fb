"""The exact set at rest on one chart, by a cylindrical decomposition.

The set changes its form only at finitely many x, which are roots of resultants. Each such column is solved
exactly. In a strip between two of them the set is a stack of arcs, so one line across it stands for all.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import compress, pairwise

from flint import arb, fmpq, fmpz, fmpz_mpoly, fmpz_poly

from coevo.dynamics.equilibria.chart import PLANE, Axis, Chart
from coevo.dynamics.equilibria.column import Algebra, Column, Rows, Spot, along, as_rows, content, level
from coevo.dynamics.equilibria.pieces import Arc, Branch, Graph, Position, Segment
from coevo.dynamics.equilibria.result import Kind
from coevo.dynamics.equilibria.roots import Root, between, doublings, real_roots

BOTTOM, TOP = fmpq(-1), fmpq(1)
_ABOVE_BOTTOM, _ABOVE_TOP = level(BOTTOM), level(TOP)
_ZERO, _ONE = PLANE.constant(0), PLANE.constant(1)


@dataclass
class Slice:
    """A column's candidates from edge to edge, which of them rest, and which gaps between them do."""

    spots: list[Spot]
    resting: list[bool]
    gaps: list[bool]

    @cached_property
    def cuts(self) -> list[fmpq]:
        return [between(low, high) for low, high in pairwise(self.spots)]


class Sweep:
    def __init__(self, chart: Chart, spend: Callable[[int], None]) -> None:
        self.chart, self.spend = chart, spend
        self._algebras: dict[tuple[fmpz, ...], Algebra] = {}
        self.planar = len(chart) == 2
        # Arcs inside the square lie where all rates are zero or, if only viability moves, where its rate is.
        equations = [axis.rate for axis in chart if not axis.viability]
        self.common = reduce(fmpz_mpoly.gcd, equations, _ZERO)
        carrier = self.common or next((axis.rate for axis in chart if axis.rate), _ONE)
        self.carrier = _simple_part(carrier) if self.planar and carrier.degrees()[1] else _ONE
        self.carrier_rows = as_rows(self.carrier)

    def add_to(self, graph: Graph) -> bool:
        """Add the points and arcs at rest, and say whether the whole chart is."""
        if not self.planar:
            return self._add_slice(graph, self._slice(Root.of(fmpq(0))))
        critical, has_arcs = self._critical()
        slices = [self._slice(x) for x in real_roots(critical)]
        whole = [self._add_slice(graph, piece) for piece in slices]
        if has_arcs:
            whole += [self._add_strip(graph, left, right) for left, right in pairwise(slices)]
        return has_arcs and all(whole)

    def _critical(self) -> tuple[list[fmpz_poly], bool]:
        """Polynomials whose roots include every x where the set changes, and whether strips may hold any."""
        across, upward = self.chart
        critical = [content(across.rows), content(upward.rows)]
        has_arcs = not self.carrier.is_constant() or across.viability or upward.viability
        if across.rate and upward.rate:
            shared = across.rate.gcd(upward.rate) if across.viability or upward.viability else self.common
            critical += self._resultant(across.rate / shared, upward.rate / shared)
        for y in (BOTTOM, TOP):
            on_edge = along(across.rows, y)
            critical += [on_edge, along(self.carrier_rows, y)]
            if on_edge.is_zero() or across.viability:
                has_arcs = True
                critical.append(along(upward.rows, y))
        if not self.carrier.is_constant():
            critical += self._resultant(self.carrier, self.carrier.derivative("y"))
        if has_arcs or across.centre is None:
            critical.append(fmpz_poly([-1, 0, 1]))
        return critical, has_arcs

    def _column(self, x: Root) -> Column:
        """Roots of one polynomial share their algebra."""
        algebra = self._algebras.setdefault(tuple(x.polynomial.coeffs()), Algebra(x.polynomial, self.spend))
        return Column(x, algebra)

    def _resultant(self, first: fmpz_mpoly, second: fmpz_mpoly) -> Rows:
        (width, height), (other_width, other_height) = first.degrees(), second.degrees()
        bits = max(value.bit_length() for value in first.coeffs() + second.coeffs())
        # Factoring it and isolating its roots cost more than its size, by about its degree.
        self.spend((width * other_height + other_width * height) ** 2 * (height + other_height) * bits)
        return as_rows(first.resultant(second, "y"))

    def _slice(self, x: Root) -> Slice:
        column, side = self._column(x), _side(x)
        strict = [axis.rows for axis, edge in self._edges(side, 0) if len(axis.resting_signs(edge)) == 1]
        boundary: Rows = reduce(column.algebra.gcd, strict, [])
        solid = not boundary
        if solid:
            rates = (axis.rate for axis in self.chart if column.algebra.trimmed(axis.rows))
            boundary = as_rows(reduce(fmpz_mpoly.__mul__, rates, self.carrier))
        inner = [
            spot for spot in column.zeros(boundary) if spot.sign(_ABOVE_BOTTOM) > 0 > spot.sign(_ABOVE_TOP)
        ]
        spots = [column.spot(BOTTOM), *inner, column.spot(TOP)]
        resting = [
            self._rests(spots[0], side, -1),
            *(len(strict) == len(self.chart) or self._rests(spot, side, 0) for spot in inner),
            self._rests(spots[-1], side, 1),
        ]
        gaps = [solid and self._rests(column.spot(between(*pair)), side, 0) for pair in pairwise(spots)]
        return Slice(spots, resting, gaps)

    def _edges(self, side: int, edge: int) -> list[tuple[Axis, int]]:
        return list(zip(self.chart, (side, edge)[-len(self.chart) :], strict=True))

    def _rests(self, spot: Spot, side: int, edge: int) -> bool:
        return all(spot.sign(axis.rows) in axis.resting_signs(at) for axis, at in self._edges(side, edge))

    def _add_slice(self, graph: Graph, piece: Slice) -> bool:
        if not self.chart[0].owns(_side(piece.spots[0].column.x)):
            return all(piece.gaps)
        for spot in self._owned(piece.spots, piece.resting):
            graph.add_point(self.chart, spot.position(), partial(self._classify, spot))
        for low, high in compress(pairwise(piece.spots), piece.gaps):
            graph.arcs.append(Segment(self.chart, low.position(), high.position()))
        return all(piece.gaps)

    def _add_strip(self, graph: Graph, left: Slice, right: Slice) -> bool:
        start, end = left.spots[0].column.x, right.spots[0].column.x
        middle = between(start, end)
        inside = self._slice(Root.of(middle))
        if not any(inside.resting):
            return False
        ends = zip(self._limits(left, middle, inside), self._limits(right, middle, inside), strict=True)
        arcs: list[Arc] = [Segment(self.chart, *pair) for pair in ends]
        if len(arcs) > 2 and any(row.degree() > 0 for row in self.carrier_rows):
            real = inside.spots[0].column.zeros(self.carrier_rows)
            below = sum(spot.sign(_ABOVE_BOTTOM) < 0 for spot in real)
            arcs[1:-1] = [
                Branch(self.chart, arc.start, arc.end, self.carrier_rows, rank, len(real))
                for rank, arc in enumerate(arcs[1:-1], below)
            ]
        graph.arcs += self._owned(arcs, inside.resting)
        graph.areas += compress(pairwise(arcs), inside.gaps)
        return all(inside.gaps)

    def _owned[Item](self, stack: list[Item], resting: list[bool]) -> Iterator[Item]:
        """The resting items of a stack that reaches from the bottom edge to the top one."""
        return compress(stack, [resting[0] and self.chart[-1].owns(-1), *resting[1:]])

    def _limits(self, piece: Slice, x: fmpq, inside: Slice) -> list[Position]:
        """Where the arcs through `inside`, the slice at x, meet the neighbouring critical slice."""
        bands = [0, len(piece.spots) - 1]
        if len(inside.spots) > 2:
            # Approach until no arc can cross a cut on the rest of the way.
            target, cuts = piece.spots[0].column.x, [along(self.carrier_rows, y) for y in piece.cuts]
            near, precisions = x, doublings()
            bits = next(precisions)
            while (ball := target.ball(bits)).overlaps(arb(near)) or any(
                cut(ball.union(arb(near))).contains(0) for cut in cuts
            ):
                bits = next(precisions)
                centre = target.ball(bits).mid().fmpq() if target.rational is None else target.rational
                near = centre + (x - centre) / 2 ** (bits // 8)
            spots = (inside if near == x else self._slice(Root.of(near))).spots[1:-1]
            bands[1:1] = [sum(spot.sign(level(y)) > 0 for y in piece.cuts) for spot in spots]
        return [piece.spots[band].position() for band in bands]

    def _classify(self, spot: Spot) -> tuple[Kind, bool]:
        """The class of an isolated resting point, and whether a wall holds it."""
        held = [
            axis for axis in self.chart if axis.centre is None and not axis.viability and spot.sign(axis.rows)
        ]
        free = [axis for axis in self.chart if axis not in held]
        if any(axis.viability for axis in free):
            return "non-hyperbolic", bool(held)
        if len(free) == 2:
            determinant = spot.sign(self._determinant)
            if determinant <= 0:
                return "saddle" if determinant else "non-hyperbolic", False
            growth = spot.sign(self._trace)
        else:
            growth = spot.sign(as_rows(free[0].slope())) if free else -1
        if growth > 0:
            return "saddle" if held else "unstable", bool(held)
        return "stable" if growth else "non-hyperbolic", bool(held)

    @cached_property
    def _determinant(self) -> Rows:
        f, g = (axis.rate for axis in self.chart)
        return as_rows(f.derivative("x") * g.derivative("y") - f.derivative("y") * g.derivative("x"))

    @cached_property
    def _trace(self) -> Rows:
        across, upward = self.chart
        return as_rows(across.slope() * upward.weight + upward.slope() * across.weight)


def _side(x: Root) -> int:
    return int(x.rational.p) if x.rational is not None and abs(x.rational) == 1 else 0


def _simple_part(polynomial: fmpz_mpoly) -> fmpz_mpoly:
    """Each factor once, but for those that are vertical lines or the upper and lower edges."""
    simple = polynomial / polynomial.gcd(polynomial.derivative("y"))
    return simple / simple.gcd(PLANE.gen(1) ** 2 - 1)
