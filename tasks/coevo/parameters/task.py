"""A point of a space of parameters, as a task."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

from coevo.core.errors import MAX_NAME, InvalidArgument, check_count, check_task_name, quote

FAMILY = "parameters"
MAX_PARAMETERS = 256
# Whole numbers up to this size stay exact in any language.
MAX_WHOLE = 2**53 - 1

Value = bool | int | float | str


def check_parameter_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise InvalidArgument(
            f"a parameter's name must be 1 to {MAX_NAME} printable characters, not {quote(name)}"
        )


def check_value(what: str, value: object) -> None:
    """Refuse anything but a finite number, a short text, or true or false."""
    match value:
        case str() if len(value) <= MAX_NAME:
            return
        case int() if abs(value) <= MAX_WHOLE:
            return
        case float() if math.isfinite(value):
            return
    raise InvalidArgument(
        f"{what} must be a finite number, true, false or a text of up to {MAX_NAME} characters, "
        f"not {quote(value)}"
    )


def format_values(values: Mapping[str, Value]) -> str:
    """Rounded, on one line."""
    return ", ".join(
        f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in values.items()
    )


@dataclass(frozen=True)
class ParameterTask:
    """The `values` of the parameters of the space that is named `space`. `name` is no part of the id."""

    space: str
    values: Mapping[str, Value] = field(hash=False)
    name: str = field(default="", compare=False)

    family = FAMILY

    def __post_init__(self) -> None:
        check_task_name(self.space)
        check_task_name(self.name)
        if not isinstance(self.values, Mapping):
            raise InvalidArgument(f"a task's values must be a table of names, not {quote(self.values)}")
        check_count("the number of parameters", len(self.values), 1, MAX_PARAMETERS)
        for name, value in self.values.items():
            check_parameter_name(name)
            check_value(f"the value of {name}", value)

    @cached_property
    def definition(self) -> str:
        """The canonical JSON that is hashed and stored."""
        content = {"family": FAMILY, "space": self.space, "values": dict(self.values)}
        return json.dumps(content, sort_keys=True, separators=(",", ":"))

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.definition.encode()).hexdigest()[:32]

    @staticmethod
    def from_definition(definition: str, name: str = "") -> ParameterTask:
        content = json.loads(definition)
        return ParameterTask(content["space"], content["values"], name)

    def refuse_simulation(self) -> NoReturn:
        raise InvalidArgument(
            f"{self.id} holds the parameters of your own environment, which coevo cannot simulate or draw"
        )

    # Only the environment knows these.
    observations = actions = steps = property(refuse_simulation)
