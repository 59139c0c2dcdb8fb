"""Endless tasks: a distribution's tasks, drawn inside a batch's kernel."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coevo.core.errors import InvalidArgument, check_choice, check_count, check_number, quote
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask

SPLITS = ("train", "validation", "test")
MAX_TERMS, MAX_DEGREE, MAX_FACTORS, MAX_FASTEST = 16, 6, 32, 100
_NAME = re.compile(r"(train|validation|test)-([0-9a-f]{1,14})")


@dataclass(frozen=True)
class EndlessTasks:
    """A new task of the `distribution` for every episode. No task is in two splits.

    Each rate is multiplied by a speed of its own, from 1 to `fastest` and even in its logarithm. With
    `padded`, a task uses only the first few of each kind of variable, and the others rest at 0.

    Examples:
        >>> tasks = coevo.dynamics.EndlessTasks(split="test", fastest=4)
        >>> tasks.task(tasks.names(1)[0]).shape
        Shape(cyclic=1, bounded=1, actions=1)
    """

    distribution: Distribution = Distribution()
    split: str = "train"
    fastest: float = 1.0
    padded: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        source = self.distribution
        if not isinstance(source, Distribution):
            raise InvalidArgument(
                f"endless tasks come from a Distribution of equations, not from {quote(source)}; "
                "a terrain task without a seed already has a new course in every episode"
            )
        if source.treatment not in ("uniform", "polynomial"):
            raise InvalidArgument(
                f"the reward {source.treatment} takes too long to compute for every episode, "
                'so endless tasks need the treatment "uniform" or "polynomial"'
            )
        if self.padded and source.viability:
            raise InvalidArgument(
                "padded tasks may lack the last bounded variable, so they have no viability"
            )
        check_choice("split", self.split, SPLITS)
        check_count("the terms of endless tasks", source.terms, 1, MAX_TERMS)
        check_count("the degree of endless tasks", source.degree, 1, MAX_DEGREE)
        check_count("the actions and observations of endless tasks", source.shape.factors, 2, MAX_FACTORS)
        check_number("fastest", self.fastest, 1, MAX_FASTEST)
        check_count("the seed", self.seed, 0, MAX_SEED)

    @property
    def template(self) -> DynamicsTask:
        """All that the tasks share: one without rates."""
        return self.distribution.build(((),) * self.distribution.shape.states)

    @property
    def polynomials(self) -> int:
        """How many a task draws: its rates, and perhaps its reward."""
        return self.distribution.shape.states + (self.distribution.treatment == "polynomial")

    def names(self, count: int, first: int = 0) -> list[str]:
        """The names of the tasks that episodes with the seeds from `first` on begin with."""
        from coevo.dynamics.drawing import recipe_of, task_numbers

        check_count("the number of tasks", count, 0, 10**7)
        check_count("the first seed", first, 0, MAX_SEED - count)
        return self.named(task_numbers(recipe_of(self), first, count))

    def named(self, numbers: Any) -> list[str]:
        return [f"{self.split}-{number:x}" for number in numbers.tolist()]

    def task(self, name: str) -> DynamicsTask:
        """The task behind an episode's `task_id`. It steps to the same bits as that episode did."""
        from coevo.dynamics.drawing import recipe_of, terms_of

        match = _NAME.fullmatch(name) if isinstance(name, str) else None
        if not match or int(match[2], 16) % 4 != SPLITS.index(match[1]):
            raise InvalidArgument(f"{quote(name)} is not the name of an endless task")
        source = self.distribution
        rows = np.empty((self.polynomials, source.terms, 1 + source.degree), np.float32)
        terms_of(recipe_of(self), int(match[2], 16), rows)
        drawn: Any = [
            tuple((term[0], map(int, term[1:])) for term in each if term[0]) for each in rows.tolist()
        ]
        states = source.shape.states
        return replace(source.build(tuple(drawn[:states]), *drawn[states:]), name=name)
