"""One parameter, and how a coordinate from 0 to 1 stands for each of its values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument, check_count, check_number, quote
from coevo.core.tables import read_table
from coevo.parameters.task import Value, check_parameter_name, check_value

MAX_CHOICES = 1000
MAX_SIZE = 1e15
# Coordinates are kept as float32, which holds so many digits of a range.
DIGITS = 6


@dataclass(frozen=True)
class Parameter:
    """A real or an `integer` from `low` to `high`, or else one of some `choices`.

    With `log`, each factor of ten gets an equal share. `easy` is a value at which the learner can begin.
    """

    name: str
    low: float | None = None
    high: float | None = None
    log: bool = False
    integer: bool = False
    choices: tuple[Value, ...] | None = None
    easy: Value | None = None

    def __post_init__(self) -> None:
        check_parameter_name(self.name)
        for flag in ("log", "integer"):
            if not isinstance(value := getattr(self, flag), bool):
                raise InvalidArgument(f"{flag} of {self.name} must be true or false, not {quote(value)}")
        if self.choices is None:
            self._check_range()
        else:
            self._check_choices()

    @staticmethod
    def from_table(name: str, content: object) -> Parameter:
        if not isinstance(content, Mapping):
            raise InvalidArgument(
                f"the parameter {quote(name)} needs a table such as {{ low = 0, high = 1 }} or "
                f'{{ choices = ["a", "b"] }}, not {quote(content)}'
            )
        place = f"in the parameter {quote(name)}"
        keys = [each.name for each in fields(Parameter) if each.name != "name"]
        plain = {key: each.item() if isinstance(each, np.generic) else each for key, each in content.items()}
        return Parameter(name, **read_table(plain, place, {place: keys}))

    def to_table(self) -> dict[str, Any]:
        """What `from_table` reads, without the defaults."""
        table = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "name"}
        unset = [flag for flag in ("log", "integer") if not table[flag]]
        return {key: value for key, value in table.items() if value is not None and key not in unset}

    def values(self, coordinates: Doubles) -> list[Value]:
        """Every integer and every choice has a stretch of the coordinate."""
        if self.choices:
            places = np.minimum(coordinates * len(self.choices), len(self.choices) - 1).astype(int)
            return [self.choices[place] for place in places.tolist()]
        assert self.low is not None and self.high is not None  # noqa: PT018
        start, end = self._ends()
        numbers = start + coordinates * (end - start)
        if self.log:
            numbers = np.exp(numbers)
        if self.integer:
            return list(np.floor(numbers).clip(self.low, self.high).astype(np.int64).tolist())
        # A stored coordinate is not exact, and an easy value of -3 should not arrive as -3.0000001.
        width = numbers * min(1, end - start) if self.log else np.full_like(numbers, end - start)
        scale = 10.0 ** (DIGITS - 1 - np.floor(np.log10(np.maximum(width, 1e-290))))
        rounded = np.where(coordinates >= 1, self.high, np.round(numbers * scale) / scale)
        return list((np.where(coordinates <= 0, self.low, rounded).clip(self.low, self.high) + 0.0).tolist())

    def coordinate(self, value: Value) -> float:
        """The middle of a value's stretch."""
        if self.choices:
            return (self.choices.index(value) + 0.5) / len(self.choices)
        start, end = self._ends()
        number = float(value) + 0.5 * self.integer
        return ((math.log(number) if self.log else number) - start) / (end - start) if end > start else 0.5

    def _ends(self) -> tuple[float, float]:
        assert self.low is not None and self.high is not None  # noqa: PT018
        low, high = self.low, self.high + self.integer
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def _check_range(self) -> None:
        if self.low is None or self.high is None:
            raise InvalidArgument(f"the parameter {self.name} needs both low and high, or else choices")
        for key in ("low", "high", "easy"):
            if (value := getattr(self, key)) is None:
                continue
            limits = (self.low, self.high) if key == "easy" else (-MAX_SIZE, MAX_SIZE)
            check_number(f"{key} of {self.name}", value, *limits)
            if self.integer and value != int(value):
                raise InvalidArgument(f"{key} of the integer {self.name} must be a whole number, not {value}")
            object.__setattr__(self, key, int(value) if self.integer else float(value))
            if key == "high" and self.low > self.high:
                raise InvalidArgument(f"low of {self.name} ({self.low}) is above its high ({self.high})")
        if self.log and self.low <= 0:
            raise InvalidArgument(f"low of {self.name} must be above 0 on a log scale, not {self.low}")

    def _check_choices(self) -> None:
        if (self.low, self.high, self.log, self.integer) != (None, None, False, False):
            raise InvalidArgument(f"the parameter {self.name} has either choices or a range, not both")
        if isinstance(self.choices, str) or not isinstance(self.choices, Sequence):
            raise InvalidArgument(f"the choices of {self.name} must be a list, not {quote(self.choices)}")
        check_count(f"the number of choices of {self.name}", len(self.choices), 1, MAX_CHOICES)
        for choice in self.choices:
            check_value(f"each choice of {self.name}", choice)
        if len(set(self.choices)) < len(self.choices):
            raise InvalidArgument(f"the parameter {self.name} lists a choice twice")
        if self.easy is not None and self.easy not in self.choices:
            raise InvalidArgument(f"easy of {self.name} must be one of its choices, not {quote(self.easy)}")
        object.__setattr__(self, "choices", tuple(self.choices))
