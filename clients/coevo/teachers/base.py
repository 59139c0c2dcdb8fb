"""What a teacher is."""

from collections.abc import Container, Mapping, Sequence
from typing import Protocol

from coevo.core.errors import InvalidArgument, check_number, quote
from coevo.records.candidates import Candidate
from coevo.records.content import JsonObject

__all__ = ["Candidate", "Teacher", "check_fitness"]


class Teacher(Protocol):
    """A teacher is made from a space, a number of tasks for each generation, a seed and its own settings."""

    def ask(self) -> Sequence[Candidate]:
        """This generation's tasks. Asking again gives the same ones. Parents come from earlier ones."""

    def tell(self, fitness: Mapping[int, float]) -> None:
        """End the generation, with a fitness from 0 up by key. A candidate that is left out is pruned."""

    def save(self) -> JsonObject:
        """The state between generations, as plain data."""

    def restore(self, state: JsonObject) -> None:
        """Continue from a saved state, exactly as the teacher that saved it would."""


def check_fitness(fitness: Mapping[int, float], keys: Container[int]) -> None:
    """Refuse NaN, which would win every comparison, and keys that were not asked for."""
    for key, value in fitness.items():
        if key not in keys:
            raise InvalidArgument(f"no candidate of this round has the key {quote(key)}")
        check_number("a fitness", value, 0, 1e30)
