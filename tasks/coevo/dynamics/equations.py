"""Equations as people write them, to and from polynomials. Text is parsed, never evaluated."""

import ast
import re
import warnings
from collections import Counter, defaultdict
from decimal import Decimal
from fractions import Fraction

from coevo.core.errors import InvalidArgument, quote
from coevo.dynamics.polynomial import MAX_DEGREE, MAX_TERMS, Polynomial, Shape, canonical

MAX_LENGTH = 200_000
MAX_PRODUCTS = 200_000
MAX_BITS = 4096

_Expansion = dict[tuple[int, ...], Fraction]
# "^" would be XOR, which binds looser than minus. The rest is what pasting from a paper brings.
SPELLINGS = str.maketrans(
    {"^": "**", "\u2212": "-", "\u2013": "-", "\u00d7": "*", "\u00b7": "*", "\u00b2": "**2", "\u00b3": "**3"}
)
_TOO_LARGE = "it is too large or too deeply nested to expand"


def highest_action(text: str) -> int:
    """The highest action number that an equation names, or 0."""
    return max(map(int, re.findall(r"\ba(\d{1,6})\b", text, re.IGNORECASE)), default=0)


def parse_equation(text: str, shape: Shape) -> Polynomial:
    """The canonical polynomial of an equation's right-hand side, such as `8*B1 - cos(C1)^2`."""
    try:
        if len(text) > MAX_LENGTH:
            raise InvalidArgument(f"it is longer than {MAX_LENGTH:,} characters")
        source = " ".join(text.translate(SPELLINGS).lower().split())
        if stray := re.search(r"[^a-z0-9_.+\-*/() ]", source):
            hint = "; write decimals with a point" if stray[0] == "," else ""
            raise InvalidArgument(f"{stray[0]!r} has no meaning here{hint}")
        expansion = _Expander(source, shape).expand(_syntax_tree(source))
        return canonical(((value, factors) for factors, value in expansion.items()), shape)
    except (InvalidArgument, RecursionError, MemoryError) as error:
        cause = error if isinstance(error, InvalidArgument) else _TOO_LARGE
        raise InvalidArgument(f"cannot read the equation {quote(text)}: {cause}") from None


def format_equation(polynomial: Polynomial, shape: Shape, digits: int | None = None) -> str:
    """Text that parses back to the same polynomial or, with `digits`, a shorter form for display."""
    names, text = shape.factor_names, ""
    for coefficient, factors in polynomial:
        size = (
            repr(abs(coefficient)).removesuffix(".0") if digits is None else f"{abs(coefficient):.{digits}g}"
        )
        parts = [] if size == "1" and factors else [size]
        parts += [
            names[index] + (f"^{power}" if power > 1 else "") for index, power in Counter(factors).items()
        ]
        sign = (" - " if coefficient < 0 else " + ") if text else ("-" if coefficient < 0 else "")
        text += sign + "*".join(parts)
    return text or "0"


def _syntax_tree(source: str) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            return ast.parse(source, mode="eval").body
    except SyntaxError:
        raise InvalidArgument(
            "check that brackets match, and that an operator stands between factors, as in 2*B1*sin(C1)"
        ) from None


class _Expander:
    """Multiplies a syntax tree out with exact fractions, within a budget of work."""

    def __init__(self, source: str, shape: Shape) -> None:
        self.source = source
        self.names = shape.factor_names
        self.indices = {name.lower(): index for index, name in enumerate(self.names)}
        self.products = 0

    def expand(self, node: ast.expr) -> _Expansion:
        match node:
            case ast.Constant(value=int() | float()):
                return {(): self._number(node)}
            case ast.Name(id=name):
                return self._factor(name)
            case ast.Call(func=ast.Name(id="sin" | "cos" as wave), args=[ast.Name(id=angle)], keywords=[]):
                return self._factor(f"{wave}({angle})")
            case ast.UnaryOp(op=ast.UAdd() | ast.USub()):
                return self._product({(): Fraction(_sign(node.op))}, self.expand(node.operand))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._sum(node)
            case ast.BinOp(op=ast.Mult()):
                return self._product(self.expand(node.left), self.expand(node.right))
            case ast.BinOp(op=ast.Div()):
                divisor = self._constant(node.right, "a divisor")
                if not divisor:
                    raise InvalidArgument("it divides by zero")
                return self._product(self.expand(node.left), {(): 1 / divisor})
            case ast.BinOp(op=ast.Pow()):
                return self._power(self.expand(node.left), self._constant(node.right, "a power"))
        raise InvalidArgument(
            f"{quote(self._text(node))} is not allowed; use + - * / ^ on numbers and on {self._known()}"
        )

    def _text(self, node: ast.expr) -> str:
        return self.source[node.col_offset : node.end_col_offset]

    def _known(self) -> str:
        return ", ".join(self.names[:16]) + (", ..." if len(self.names) > 16 else "")

    def _number(self, node: ast.expr) -> Fraction:
        text = self._text(node)
        if not re.fullmatch(r"[\d._]{1,400}(e[+-]?\d{1,3})?", text):
            raise InvalidArgument(f"{quote(text)} is not a decimal number of ordinary size")
        return Fraction(Decimal(text))

    def _factor(self, name: str) -> _Expansion:
        if name in self.indices:
            return {(self.indices[name],): Fraction(1)}
        shown = re.sub(r"\b[abc]\d+", lambda variable: variable[0].upper(), name)
        if f"sin({name})" in self.indices:
            raise InvalidArgument(f"{shown} is cyclic, so it can appear only as sin({shown}) or cos({shown})")
        raise InvalidArgument(f"unknown variable {quote(shown)}; this task has {self._known()}")

    def _constant(self, node: ast.expr, role: str) -> Fraction:
        expansion = self.expand(node)
        if any(factors and value for factors, value in expansion.items()):
            raise InvalidArgument(f"{role} must be a number, not {quote(self._text(node))}")
        return expansion.get((), Fraction())

    def _sum(self, node: ast.expr) -> _Expansion:
        # A long sum leans left; a loop keeps it off the call stack.
        parts = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            parts.append((_sign(node.op), node.right))
            node = node.left
        total: _Expansion = defaultdict(Fraction)
        for sign, part in [*parts, (1, node)]:
            for factors, value in self.expand(part).items():
                self._add(total, factors, sign * value)
        return total

    def _product(self, left: _Expansion, right: _Expansion) -> _Expansion:
        total: _Expansion = defaultdict(Fraction)
        for left_factors, left_value in left.items():
            for right_factors, right_value in right.items():
                self._add(total, tuple(sorted(left_factors + right_factors)), left_value * right_value)
        return total

    def _power(self, base: _Expansion, exponent: Fraction) -> _Expansion:
        if exponent.denominator == 1 and exponent < 0 and set(base) == {()} and base[()]:
            base, exponent = {(): 1 / base[()]}, -exponent
        if exponent.denominator != 1 or not 0 <= exponent <= MAX_DEGREE:
            raise InvalidArgument(f"a power must be a whole number from 0 to {MAX_DEGREE}")
        result: _Expansion = {(): Fraction(1)}
        for _ in range(int(exponent)):
            result = self._product(result, base)
        return result

    def _add(self, total: _Expansion, factors: tuple[int, ...], value: Fraction) -> None:
        total[factors] = value = total[factors] + value
        self.products += 1
        if len(factors) > MAX_DEGREE or len(total) > MAX_TERMS:
            raise InvalidArgument(f"it has more than {MAX_TERMS:,} terms, or a degree above {MAX_DEGREE}")
        bits = max(value.numerator.bit_length(), value.denominator.bit_length())
        if self.products > MAX_PRODUCTS or bits > MAX_BITS:
            raise InvalidArgument(_TOO_LARGE)


def _sign(operator: ast.AST) -> int:
    return -1 if isinstance(operator, ast.Sub | ast.USub) else 1
