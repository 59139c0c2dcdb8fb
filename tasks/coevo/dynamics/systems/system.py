"""A system's variables, parameters and expressions, checked and in one spelling."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice, check_count, check_number, quote
from coevo.dynamics.polynomial import MAX_VARIABLES, Shape
from coevo.dynamics.systems.expressions import NAME, RESERVED, Tree, parse_expression
from coevo.parameters.task import MAX_PARAMETERS

# A state or a reward of a greater size has overflowed.
MAX_SIZE = 1e15
MAX_DEFINITIONS = 1000
MAX_CHARACTERS = 200_000
MAX_NAME = 60

Range = tuple[float, float]

_parsed = lru_cache(256)(parse_expression)


def _check_name(name: object) -> None:
    if (
        not isinstance(name, str)
        or not NAME.fullmatch(name)
        or not name.isidentifier()
        or len(name) > MAX_NAME
    ):
        raise InvalidArgument(
            f"{quote(name)} cannot be a name: begin with a letter, and use up to {MAX_NAME} letters, digits "
            "and underscores"
        )
    if name.lower() in RESERVED or "\u03c0" in name:
        raise InvalidArgument(f"{quote(name)} cannot be a name, since it has a meaning of its own")


def _set_range(owner: Any, field: str, limits: Range | None = None) -> None:
    what, ends = f"{field} of {owner.name}", getattr(owner, field)
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise InvalidArgument(f"{what} must be a pair [low, high], not {quote(ends)}")
    for end in ends:
        check_number(what, end, *(limits or (-MAX_SIZE, MAX_SIZE)))
    if ends[0] > ends[1] or (ends[0] == ends[1] and field == "range"):
        raise InvalidArgument(f"{what} must run from low to high, not {quote(ends)}")
    object.__setattr__(owner, field, (ends[0] + 0.0, ends[1] + 0.0))


def _check_flag(owner: Any, field: str) -> None:
    if not isinstance(value := getattr(owner, field), bool):
        raise InvalidArgument(f"{field} of {owner.name} must be true or false, not {quote(value)}")


@dataclass(frozen=True)
class StateVariable:
    """An `angle` wraps to [-pi, pi), and a `range` clips. The `start` is drawn evenly."""

    name: str
    rate: str
    angle: bool = False
    range: Range | None = None
    start: Range = (0.0, 0.0)

    def __post_init__(self) -> None:
        _check_name(self.name)
        _check_flag(self, "angle")
        if self.range is not None:
            _set_range(self, "range")
            if self.angle:
                raise InvalidArgument(f"{self.name} wraps as an angle, so it takes no range")
        _set_range(self, "start", self.range)

    @property
    def span(self) -> Range:
        """Where it can be, or else where it starts."""
        return (-math.pi, math.pi) if self.angle else self.range or self.start


@dataclass(frozen=True)
class ActionVariable:
    name: str
    range: Range = (-1.0, 1.0)

    def __post_init__(self) -> None:
        _check_name(self.name)
        _set_range(self, "range")


@dataclass(frozen=True)
class SystemParameter:
    """A constant. A teacher may vary one that has a `range`, by factors if it is `log`."""

    name: str
    value: float
    range: Range | None = None
    log: bool = False

    def __post_init__(self) -> None:
        _check_name(self.name)
        _check_flag(self, "log")
        if self.range is not None:
            _set_range(self, "range")
        if self.log and (self.range is None or self.range[0] <= 0):
            raise InvalidArgument(f"on a log scale, {self.name} needs a low above 0, and a high")
        check_number(f"the value of {self.name}", self.value, *(self.range or (-1e30, 1e30)))
        object.__setattr__(self, "value", self.value + 0.0)


@dataclass(frozen=True)
class Definition:
    name: str
    expression: str

    def __post_init__(self) -> None:
        _check_name(self.name)


@dataclass(frozen=True)
class System:
    """`states` are put with the angles first, and `definitions` each after those that it uses.

    A step earns dt times `reward_rate` at the state before it. Where `terminate` holds after it, it also
    earns `end_reward` there, and the episode ends.
    """

    states: tuple[StateVariable, ...]
    actions: tuple[ActionVariable, ...]
    parameters: tuple[SystemParameter, ...] = ()
    definitions: tuple[Definition, ...] = ()
    reward_rate: str = "0"
    end_reward: str = "0"
    terminate: str = "0"

    def __post_init__(self) -> None:
        self._check_sizes()
        states = sorted(self.states, key=lambda each: not each.angle)
        written = {each.name: self._read(each.expression, f"[let] {each.name}") for each in self.definitions}
        uses = {name: sorted({*written[name].names()} & written.keys()) for name in sorted(written)}
        try:
            order = list(TopologicalSorter(uses).static_order())
        except CycleError as error:
            circle = " uses ".join(error.args[1][::-1])
            raise InvalidArgument(f"[let] is circular: {circle[:300]}") from None
        acting = {each.name for each in self.actions}
        for name in order:
            if not acting.isdisjoint(written[name].names()):
                acting.add(name)
        terminate = self._read(self.terminate, "[episode] terminate")
        if used := acting & {*terminate.names()}:
            raise InvalidArgument(f"[episode] terminate must follow from the state, but {min(used)} does not")
        canonical = {
            "states": tuple(
                replace(each, rate=self._read(each.rate, f"[dynamics] {each.name}").text()) for each in states
            ),
            "actions": tuple(self.actions),
            "parameters": tuple(sorted(self.parameters, key=lambda each: each.name)),
            "definitions": tuple(Definition(name, written[name].text()) for name in order),
            "reward_rate": self._read(self.reward_rate, "[reward] rate").text(),
            "end_reward": self._read(self.end_reward, "[reward] end").text(),
            "terminate": terminate.text(),
        }
        for field, value in canonical.items():
            object.__setattr__(self, field, value)

    @staticmethod
    def from_fields(fields: Mapping[str, Any]) -> System:
        """The inverse of `dataclasses.asdict`."""
        kinds: dict[str, type] = {"states": StateVariable, "actions": ActionVariable}
        kinds |= {"parameters": SystemParameter, "definitions": Definition}
        lists = {name: tuple(kind(**each) for each in fields[name]) for name, kind in kinds.items()}
        return System(**{**fields, **lists})

    @property
    def shape(self) -> Shape:
        angles = sum(each.angle for each in self.states)
        return Shape(angles, len(self.states) - angles, len(self.actions))

    @property
    def varied(self) -> list[SystemParameter]:
        return [each for each in self.parameters if each.range]

    def tree(self, expression: str) -> Tree:
        return _parsed(expression, self._names)

    def with_values(self, values: Mapping[str, Any]) -> System:
        for name in values:
            check_choice("parameter", name, (each.name for each in self.parameters))
        changed = (replace(each, value=values.get(each.name, each.value)) for each in self.parameters)
        return replace(self, parameters=tuple(changed))

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self._declared())

    def _declared(self) -> list[str]:
        parts = self.states, self.actions, self.parameters, self.definitions
        return [each.name for part in parts for each in part]

    def _read(self, expression: object, place: str) -> Tree:
        if isinstance(expression, bool) or not isinstance(expression, str | int | float):
            raise InvalidArgument(f"{place} must be an expression in quotes, not {quote(expression)}")
        try:
            return self.tree(str(expression))
        except InvalidArgument as error:
            raise InvalidArgument(f"{place}: {error}") from None

    def _check_sizes(self) -> None:
        check_count("the number of state variables", len(self.states), 1, MAX_VARIABLES)
        check_count("the number of actions", len(self.actions), 1, MAX_VARIABLES)
        check_count("the number of parameters", len(self.parameters), 0, MAX_PARAMETERS)
        check_count("the number of definitions under [let]", len(self.definitions), 0, MAX_DEFINITIONS)
        texts = [*(each.rate for each in self.states), *(each.expression for each in self.definitions)]
        check_count(
            "the characters of all expressions", sum(len(str(each)) for each in texts), 0, MAX_CHARACTERS
        )
        if len(self._names) < len(names := self._declared()):
            raise InvalidArgument(f"the name {max(names, key=names.count)} is declared twice")
