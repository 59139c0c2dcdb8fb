"""Expressions as people write them, to trees. Text is parsed, and never evaluated as Python."""

import math
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple, NoReturn

from coevo.core.errors import InvalidArgument, check_choice, quote
from coevo.dynamics.equations import SPELLINGS

MAX_LENGTH = 20_000
MAX_DEPTH = 40
# The fewest and the most arguments of each function.
FUNCTIONS = dict.fromkeys(("sin", "cos", "tanh", "exp", "log", "sqrt", "abs"), (1, 1))
FUNCTIONS |= dict.fromkeys(("min", "max"), (2, MAX_LENGTH))
RESERVED = ("and", "or", "not", "pi", *FUNCTIONS)
NAME = re.compile(r"[^\W\d]\w*")

_TOKEN = re.compile(rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|{NAME.pattern}|\*\*|[<>=!]=|\S")
# Operators from the loosest to the tightest. Signs and powers bind tighter still.
_LEVELS = (("or",), ("and",), ("not",), ("<", "<=", ">", ">=", "==", "!="), ("+", "-"), ("*", "/"))
_NOT, _SUM = 2, 4
_MORE_SPELLINGS = str.maketrans({"\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u03c0": "pi"})


class Tree(NamedTuple):
    """A number, a name, or a function or operator with its `parts`.

    A run of operators of one level is one tree, whose `head` lists them. So depth comes only from brackets.
    """

    head: float | str | tuple[str, ...]
    parts: tuple[Tree, ...] = ()

    def names(self) -> Iterator[str]:
        if isinstance(self.head, str) and not self.parts and self.head != "pi":
            yield self.head
        for part in self.parts:
            yield from part.names()

    def terms(self) -> list[tuple[str, Tree]]:
        """The parts of a sum with their signs, or else the whole."""
        if isinstance(self.head, tuple) and self.head[0] in _LEVELS[_SUM]:
            return list(zip(("+", *self.head), self.parts, strict=True))
        return [("+", self)]

    def text(self, least_level: int = 0) -> str:
        """One spelling for each tree, with brackets only where they are needed."""
        head, parts, tightest = self.head, self.parts, len(_LEVELS)
        if isinstance(head, float):
            return repr(head).removesuffix(".0")
        if isinstance(head, tuple):
            level = next(level for level, operators in enumerate(_LEVELS) if head[0] in operators)
            rest = (f" {sign} {part.text(level + 1)}" for sign, part in zip(head, parts[1:], strict=True))
            text = parts[0].text(level + 1) + "".join(rest)
        elif head == "not":
            level, text = _NOT, f"not {parts[0].text(_NOT)}"
        elif head == "-":
            level, text = tightest, f"-{parts[0].text(tightest)}"
        elif head == "^":
            level, text = tightest, f"{parts[0].text(tightest + 1)}^{parts[1].text(tightest)}"
        else:
            return f"{head}({', '.join(part.text() for part in parts)})" if parts else head
        return text if level >= least_level else f"({text})"


def find_name(written: str, names: Collection[str]) -> str:
    """The name as it was declared. Letter case counts only where two names differ in nothing else."""
    if written in names:
        return written
    if len(alike := [name for name in names if name.lower() == written.lower()]) != 1:
        check_choice("name", written, sorted(names))
    return alike[0]


def parse_expression(text: str, names: Collection[str]) -> Tree:
    """Raises `InvalidArgument`, which quotes the text at the place of the fault."""
    if len(text) > MAX_LENGTH:
        raise InvalidArgument(f"an expression may have at most {MAX_LENGTH:,} characters")
    parser = _Parser(text.translate(SPELLINGS).translate(_MORE_SPELLINGS), names)
    tree = parser.level(0, 0)
    if parser.token:
        hint = "write decimals with a point" if parser.token == "," else "an operator is missing, as in 2*x"
        parser.refuse("this bracket closes nothing" if parser.token == ")" else hint)
    return tree


class _Parser:
    def __init__(self, source: str, names: Collection[str]) -> None:
        self._source, self._names, self._matches = source, names, _TOKEN.finditer(source)
        self.token, self._start = "", 0
        self._take()

    def level(self, level: int, depth: int) -> Tree:
        if depth > MAX_DEPTH:
            self.refuse(f"an expression may be nested at most {MAX_DEPTH} deep")
        if level == len(_LEVELS):
            return self._signed(depth)
        if level == _NOT and self.token == "not":
            return Tree(self._take(), (self.level(level, depth + 1),))
        operators, parts = [], [self.level(level + 1, depth)]
        while level != _NOT and self.token in _LEVELS[level]:
            operators.append(self._take())
            parts.append(self.level(level + 1, depth))
        return Tree(tuple(operators), tuple(parts)) if operators else parts[0]

    def refuse(self, cause: object) -> NoReturn:
        rest = self._source[self._start : self._start + 20].strip()
        raise InvalidArgument(f"{f'at {quote(rest)}' if rest else 'at the end'}: {cause}")

    def _signed(self, depth: int) -> Tree:
        if self.token in ("+", "-"):
            sign, operand = self._take(), self.level(len(_LEVELS), depth + 1)
            return Tree(sign, (operand,)) if sign == "-" else operand
        base = self._operand(depth)
        if self.token != "**":
            return base
        self._take()
        return Tree("^", (base, self.level(len(_LEVELS), depth + 1)))

    def _operand(self, depth: int) -> Tree:
        if self.token == "(":
            return self._bracketed(depth, 1, 1, "brackets hold one expression; write decimals with a point")[
                0
            ]
        if self.token in FUNCTIONS:
            fewest, most = FUNCTIONS[function := self._take()]
            usage = f"{function} takes {'one argument' if most == 1 else 'two or more arguments'} in brackets"
            return Tree(function, self._bracketed(depth, fewest, most, usage))
        if re.match(r"\.?[0-9]", self.token):
            if not math.isfinite(float(self.token)):
                self.refuse("this number is too large")
            return Tree(float(self._take()))
        if self.token == "pi":
            return Tree(self._take())
        if not NAME.fullmatch(self.token) or self.token in RESERVED:
            self.refuse("a number, a name or a bracket is needed")
        try:
            if (
                self._source[self._start + len(self.token) :].startswith("(")
                and self.token not in self._names
            ):
                check_choice("function", self.token, FUNCTIONS)
            name = find_name(self.token, self._names)
        except InvalidArgument as error:
            self.refuse(str(error)[:300])
        self._take()
        return Tree(name)

    def _bracketed(self, depth: int, fewest: int, most: int, usage: str) -> tuple[Tree, ...]:
        parts: list[Tree] = []
        while self.token == ("," if parts else "("):
            self._take()
            parts.append(self.level(0, depth + 1))
        if not fewest <= len(parts) <= most:
            self.refuse(usage)
        if self.token != ")":
            self.refuse("a closing bracket or an operator is missing")
        self._take()
        return tuple(parts)

    def _take(self) -> str:
        taken, match = self.token, next(self._matches, None)
        self.token, self._start = (match[0], match.start()) if match else ("", len(self._source))
        if self.token.lower() in RESERVED:
            self.token = self.token.lower()
        return taken
