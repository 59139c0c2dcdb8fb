"""What a teacher is."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Protocol

from coevo.core.errors import InvalidArgument, check_number, quote
from coevo.dynamics.task import DynamicsTask
from coevo.records.content import JsonObject


@dataclass(frozen=True)
class Candidate:
    """A proposed task. Its `key` is unique within a run, even where two genomes decode to one task."""

    key: int
    task: DynamicsTask
    parents: tuple[int, ...] = ()
    species: int = 0


class Teacher(Protocol):
    """A teacher is made from a distribution, a number of tasks per round, and a seed."""

    def ask(self) -> list[Candidate]:
        """This round's tasks. Asking again gives the same ones. Parents come from earlier rounds."""

    def tell(self, fitness: Mapping[int, float]) -> None:
        """End the round, with a fitness from 0 up by key. A candidate that is left out is pruned."""

    def save(self) -> JsonObject:
        """The state between rounds, as plain data."""

    def restore(self, state: JsonObject) -> None:
        """Continue from a saved state, exactly as the teacher that saved it would."""


def check_fitness(fitness: Mapping[int, float], keys: Container[int]) -> None:
    """Refuse NaN, which would win every comparison, and keys that were not asked for."""
    for key, value in fitness.items():
        if key not in keys:
            raise InvalidArgument(f"no candidate of this round has the key {quote(key)}")
        check_number("a fitness", value, 0, 1e30)
