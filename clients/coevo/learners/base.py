"""What a learner is, and what the loop tells it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from coevo.core.arrays import Doubles, Floats
from coevo.core.episodes import EndedEpisodes
from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.core.scale import Baselines, Scale
from coevo.families.base import AnySimulator, PopulationScores, Task
from coevo.families.catalog import calibrated, simulators_for
from coevo.records.candidates import Candidate, Outcome
from coevo.records.content import JsonObject
from coevo.records.results import Evaluation
from coevo.spaces.base import Space

if TYPE_CHECKING:
    from coevo.client import Client

Arrays = dict[str, Floats]


@dataclass
class RunContext:
    """Where a run takes place. None of this changes its results.

    A run on terrain with a local learner needs no `client` until a round is recorded, so any worker may play
    one. `waiting` hears a round's number, and how many of its tasks still need a remote learner.
    """

    run: str = ""
    client: Client | None = None
    device: str = "cpu"
    executor: Executor | None = None
    last_round: int | None = None
    waiting: Callable[[int, int], None] | None = None

    @property
    def connected(self) -> Client:
        assert self.client, "this run needs its server"
        return self.client

    def simulators(self, tasks: Sequence[Task]) -> Sequence[AnySimulator]:
        """Only a reward has to be asked of the server."""
        return self.connected.simulators(tasks) if calibrated(tasks) else simulators_for(tasks, lambda _: [])

    def refuse_hardware(self, learner: str) -> None:
        if self.device != "cpu" or self.executor:
            raise InvalidArgument(f"the learner {learner} takes neither a device nor a cluster")


@dataclass(frozen=True)
class Lesson:
    """One generation's candidates, none of them trivial, with the baselines of those that have any.

    `needs` is what the criterion asks beyond scores. Its `fitness` shows a learner which tasks are worth more
    effort. `spent` counts the run's steps so far, of its `budget`.
    """

    round: int
    candidates: Sequence[Candidate]
    baselines: Mapping[str, Baselines]
    needs: str | None
    spent: int
    budget: int | None
    fitness: Callable[[Outcome], float | None] = lambda outcome: None


class Learner(ABC):
    """Attempts candidates, and says how it went."""

    @abstractmethod
    def attempt(self, lesson: Lesson) -> tuple[dict[int, Outcome], int]:
        """The outcomes by key, of the candidates on which an episode ended, and the steps simulated."""

    def end_round(self) -> JsonObject:
        """The learner's own statistics of the round."""
        return {}

    def examinations(self) -> list[tuple[Task, Population]]:
        """What the server is to evaluate after a round, besides the policies of the outcomes."""
        return []

    def save(self) -> tuple[JsonObject, Arrays]:
        """The state between rounds, as plain data and named arrays."""
        return {}, {}

    def restore(self, state: JsonObject, arrays: Arrays) -> None:  # noqa: B027 (a learner may have no state)
        """Continue from a saved state."""


@dataclass(frozen=True)
class LearnerSettings(ABC):
    """A kind of learner. Its fields are stored among a run's settings, so it loads nothing heavy."""

    name: ClassVar[str]
    # One shared agent trains under a budget of steps. Otherwise a round is one generation.
    shared: ClassVar[bool] = False
    # It asks the planner itself, so a run needs no server for baselines, and has far more steps.
    plans: ClassVar[bool] = False
    run_kind: ClassVar[str] = "evolve"

    @staticmethod
    @abstractmethod
    def defaults(family: str) -> dict[str, Any]:
        """The settings of a run, this learner's among them, that suit a family."""

    @staticmethod
    def defaults_for_budget(family: str, steps: int) -> dict[str, Any]:
        """Those of a shared learner's defaults that follow from its budget."""
        return {}

    @abstractmethod
    def provides(self, family: str) -> set[str]:
        """What its outcomes hold beyond scores, in the terms of `coevo.records.candidates`."""

    @abstractmethod
    def make(self, space: Space, tasks: int, seed: int, context: RunContext) -> Learner:
        """The learner for so many tasks in a generation. It refuses hardware that it cannot use."""


def episode_scores(episodes: Evaluation | EndedEpisodes | PopulationScores, scale: Scale | None) -> Doubles:
    """Returns on a task's scale or, where its family has none, the share of the distance."""
    scores = scale.scores(episodes.returns) if scale else episodes.progress
    assert scores is not None
    return scores
