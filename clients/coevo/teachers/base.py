"""What a teacher is."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol

from typing_extensions import TypeVar

from coevo.core.errors import InvalidArgument, check_number, quote
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import Task
from coevo.records.content import JsonObject

Taught = TypeVar("Taught", bound=Task, default=DynamicsTask, covariant=True)


@dataclass(frozen=True)
class Candidate(Generic[Taught]):
    """A proposed task. Its `key` is unique within a run, even where two genomes decode to one task.

    Without `train`, an agent that is shared by all tasks only plays it, and learns nothing there.
    """

    key: int
    task: Taught
    parents: tuple[int, ...] = ()
    species: int = 0
    train: bool = True


class Teacher(Protocol[Taught]):
    """A teacher is made from a distribution, a number of tasks per round, and a seed."""

    def ask(self) -> Sequence[Candidate[Taught]]:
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
