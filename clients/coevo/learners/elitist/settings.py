"""What an elitist search is given and what it gives back, on any device and in the loop."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument, check_count, check_number
from coevo.core.forecast import DEEP_GAIN
from coevo.core.policy import DEFAULT_HIDDEN, Population, parameter_count
from coevo.core.seeds import generator
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import SEARCH_EPISODES
from coevo.families.base import AnySimulator, Task
from coevo.learners.base import Learner, LearnerSettings, RunContext
from coevo.records.candidates import CURVES
from coevo.spaces.base import Space

MAX_POLICIES_TRIED = 10**8
# An episode on terrain costs hundreds of those of a dynamics task.
TERRAIN_EPISODES = 4


@dataclass(frozen=True)
class SearchSettings:
    """The defaults are Leite and Izquierdo's, but for `mutation`: noise as a share of the initial scales."""

    population: int = 200
    elites: int = 20
    generations: int = 100
    episodes: int = SEARCH_EPISODES
    hidden: tuple[int, ...] = DEFAULT_HIDDEN
    mutation: float = 0.5

    def __post_init__(self) -> None:
        check_count("the population", self.population, 2, 100_000)
        check_count("elites", self.elites, 1, self.population - 1)
        check_count("generations", self.generations, 1, MAX_POLICIES_TRIED // self.population)
        check_count("episodes", self.episodes, 1, MAX_POLICIES_TRIED // self.population)
        check_number("mutation", self.mutation, 0, 100)
        parameter_count(self.layers(Shape()))

    @property
    def race(self) -> bool:
        return False

    def layers(self, shape: Shape | Task) -> tuple[int, ...]:
        return (shape.observations, *self.hidden, shape.actions)

    def steps(self, episode_steps: int) -> int:
        """The steps that one search simulates without racing. Elites are not scored again."""
        policies = self.population + (self.generations - 1) * (self.population - self.elites)
        return policies * self.episodes * episode_steps


@dataclass(frozen=True)
class RacedSettings(SearchSettings):
    """With `race`, children that cannot become elites stop early. A race runs on the CPU."""

    race: bool = True


def usual_elites(population: int) -> int:
    """A tenth, as in the paper."""
    return max(1, population // 10)


class Draws(NamedTuple):
    """A search's randomness by generation: keys for the noise, and the rank of each child's parent."""

    keys: NDArray[np.uint32]
    parents: NDArray[np.int32]


@dataclass(frozen=True)
class SearchJob[Searched: AnySimulator = Simulator]:
    """`inherited` policies take the first places of the first generation; the rest are fresh."""

    simulator: Searched
    seed: int
    inherited: Population | None = None

    def check(self, settings: SearchSettings) -> None:
        layers = settings.layers(self.simulator.task)
        if self.inherited and (self.inherited.layers != layers or len(self.inherited) > settings.population):
            raise InvalidArgument(
                f"this search can inherit up to {settings.population} policies with the layers {layers}, "
                f"not {len(self.inherited)} with {self.inherited.layers}"
            )

    def draws(self, settings: SearchSettings) -> Draws:
        """A longer search with the same seed begins as a shorter one does."""
        children = settings.population - settings.elites
        return Draws(
            generator(self.seed, "noise").integers(2**32, size=(settings.generations, 2), dtype=np.uint32),
            generator(self.seed, "parents").integers(
                settings.elites, size=(settings.generations, children), dtype=np.int32
            ),
        )


@dataclass(frozen=True)
class SearchResult:
    """The best mean return of each generation, the last elites from the best down, and the steps simulated.

    `champions`, if that was asked for, holds the best policy of each of the curve's `champion_generations`.
    """

    curve: Doubles
    elites: Population
    steps: int
    champions: Population | None = None

    @property
    def champion(self) -> Population:
        return self.elites[0]


@dataclass(frozen=True)
class ElitistSettings(LearnerSettings):
    """`agents` is the search that trains each task's own agents in each round.

    A criterion may ask for up to `probes` fresh searches of the kind `probe`, and a gain of `gain_floor`.
    """

    agents: SearchSettings = SearchSettings(population=48, elites=4, generations=6)
    probe: SearchSettings = RacedSettings()
    probes: int = 1
    gain_floor: float = DEEP_GAIN

    name = "elitist"

    def __post_init__(self) -> None:
        check_count("probes", self.probes, 1, 100)
        check_number("the floor on gain", self.gain_floor, 0.01, 1)

    @staticmethod
    def defaults(family: str) -> dict[str, Any]:
        return {"criterion": "tic"} if family == "dynamics" else {"agents.episodes": TERRAIN_EPISODES}

    def provides(self, family: str) -> set[str]:
        return {CURVES} if family == "dynamics" else set()

    def make(self, space: Space, tasks: int, seed: int, context: RunContext) -> Learner:
        from coevo.learners.elitist.learner import ElitistLearner

        return ElitistLearner(self, space, tasks, seed, context)
