"""What a task family provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.episodes import Batch, Longs
from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.task import DynamicsTask
from coevo.parameters.task import ParameterTask
from coevo.terrain.sampling import TerrainDistribution
from coevo.terrain.task import TerrainTask

if TYPE_CHECKING:
    from coevo.terrain.scene import Scene


@dataclass(frozen=True)
class TerrainSimulator:
    """A terrain task is ready to simulate as it is."""

    task: TerrainTask


Task = DynamicsTask | TerrainTask | ParameterTask
AnyDistribution = Distribution | TerrainDistribution
AnySimulator = Simulator | TerrainSimulator
# What episodes begin from, one to a row: states or seeds.
Starts = Floats | Longs
# From a matrix of weights, some of its rows, and some of the starts or all, to those episodes' returns as
# (rows, starts), and the steps simulated.
RowScorer = Callable[[Floats, Ints, NDArray[np.intp] | None], tuple[Doubles, int]]

# From the ids of tasks to their simulators.
type Load[OwnSimulator: AnySimulator] = Callable[[Sequence[str]], list[OwnSimulator]]


@dataclass(frozen=True, eq=False)
class PopulationScores:
    """Each episode's results, as (policies, episodes), and each policy's mean return.

    Only terrain has `progress`, the share of the distance reached. Terrain and systems have `causes`.
    """

    returns: Doubles
    lengths: Ints
    mean_returns: Doubles
    progress: Doubles | None = None
    causes: Ints | None = None


class Family[OwnTask: Task](ABC):
    """How a kind of task is stored, read and shown."""

    name: str
    # Its field in the message Task.
    genome: str
    # Whether its tasks have resolved rewards and baselines.
    calibrated = False

    @abstractmethod
    def from_definition(self, definition: str, name: str) -> OwnTask:
        """The task that a stored definition came from."""

    @abstractmethod
    def from_table(self, parsed: dict[str, Any]) -> OwnTask:
        """The task in a parsed file, apart from its key `family`."""

    @abstractmethod
    def format(self, task: OwnTask) -> str:
        """The text of a file that loads to the same id."""

    @abstractmethod
    def summary(self, task: OwnTask) -> str:
        """The genome, rounded, on one line."""

    @abstractmethod
    def details(self, task: OwnTask) -> dict[str, object]:
        """The exact genome and settings, for JSON."""

    def treatment(self, task: OwnTask) -> str | None:
        """The reward treatment, where the family has them."""
        return None

    def check(self, task: Task, user: str) -> OwnTask:
        """Refuse a task of another family, in the name of what was to use it."""
        if task.family != self.name:
            raise InvalidArgument(f"{user} is for {self.name} tasks, but {task.id} is a {task.family} task")
        return task  # type: ignore[return-value]


class SimulatedFamily[OwnTask: Task, OwnSimulator: AnySimulator](Family[OwnTask]):
    """A family with kernels. They are imported where they are first used, because numba is slow to load.

    Unless it is `calibrated`, a score is the mean progress.
    """

    default_task: OwnTask
    # "states" or "seeds": the argument of `Batch.reset` that takes its starts.
    start_kind: str
    devices: tuple[str, ...]

    def ranges(self, task: OwnTask) -> tuple[Floats, Floats]:
        """The lowest and the highest observations as two rows, and likewise the actions."""
        ends = np.array([[-1], [1]], np.float32)
        return ends * np.full(task.observations, np.finfo(np.float32).max), ends.repeat(task.actions, 1)

    def observation_sizes(self, task: OwnTask) -> tuple[float, ...]:
        """How large each observation is, where that is far from 1. A search scales its weights to suit."""
        return ()

    @abstractmethod
    def step_seconds(self, task: OwnTask) -> float:
        """The simulated time of one step."""

    @abstractmethod
    def search_starts(self, task: OwnTask, count: int) -> Starts:
        """The fixed starts of a search."""

    @abstractmethod
    def evaluation_starts(self, task: OwnTask, seed: int | None = None) -> Starts:
        """The held-out starts. Without a `seed` they are fixed, so asking again brings no luck."""

    @abstractmethod
    def step_work(self, task: OwnTask) -> int:
        """Roughly the multiply-adds of one step in scoring, without the policy's."""

    @abstractmethod
    def slot_cost(self, simulator: OwnSimulator) -> tuple[int, int]:
        """Roughly the work of one slot's step in a batch, and the values that it takes and gives."""

    @abstractmethod
    def simulator(self, task: OwnTask, reward: ResolvedReward | None = None) -> OwnSimulator:
        """The task, ready to simulate. A reward that it needs and is not given is computed here."""

    @abstractmethod
    def score(
        self, simulator: OwnSimulator, population: Population, starts: Starts, device: str = "cpu"
    ) -> PopulationScores:
        """One episode of every policy from every start, on one of `devices`."""

    @abstractmethod
    def row_scorer(self, simulator: OwnSimulator, layers: tuple[int, ...], starts: Starts) -> RowScorer:
        """Scoring on the CPU for a search, which keeps its policies in one matrix."""

    @abstractmethod
    def behaviours(self, simulator: OwnSimulator, population: Population, starts: Starts) -> Doubles | None:
        """A vector for each policy, where the family can tell innovation from fine-tuning."""

    @abstractmethod
    def scene(self, batch: Batch, slot: int) -> Scene:
        """What a slot's observation leaves out, and a picture needs."""

    @abstractmethod
    def picture(self, task: OwnTask, batch: Batch, slot: int) -> NDArray[np.uint8]:
        """A slot as an RGB image."""

    @abstractmethod
    def _batch(self, load: Load[OwnSimulator], task_ids: Sequence[str], *options: Any) -> Batch: ...

    def open_batch(
        self,
        load: Load[OwnSimulator],
        task_ids: Sequence[str],
        slots: int,
        autoreset: str = "disabled",
        seed: int = 0,
        max_episode_steps: int | None = None,
        *options: Any,
    ) -> Batch:
        """A batch that draws from these tasks. `load` gives each id's simulator.

        The batch can be copied and pickled if `load` can. Further `options` are the family's own.
        """
        load_own = partial(self._load_own, load)
        return self._batch(load_own, task_ids, slots, autoreset, seed, max_episode_steps, *options)

    def _load_own(self, load: Load[OwnSimulator], task_ids: Sequence[str]) -> list[OwnSimulator]:
        simulators = load(task_ids)
        for each in simulators:
            self.check(each.task, "this batch")
        return simulators
