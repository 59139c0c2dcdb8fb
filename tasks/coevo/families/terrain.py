"""The families of the bike and the walker."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.episodes import Batch, Longs, mean_in_order
from coevo.core.errors import check_choice
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED, generator
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.starts import EVALUATION_EPISODES
from coevo.families.base import Load, PopulationScores, RowScorer, SimulatedFamily, Starts, TerrainSimulator
from coevo.terrain import taskfile
from coevo.terrain.builtin import BUILTIN
from coevo.terrain.course import Course, Profile
from coevo.terrain.task import TerrainTask

if TYPE_CHECKING:
    from coevo.terrain.scene import Scene

# A step of physics takes about as long as so many of a policy's multiply-adds.
_PHYSICS_WORK = {"bike": 5_000, "walker": 20_000}
# A batch's work is counted in polynomial terms, which are slower than those.
_WORK_PER_TERM = 10


class _Scenic(Protocol):
    def scene(self, slot: int) -> Scene: ...


class TerrainFamily(SimulatedFamily[TerrainTask, TerrainSimulator]):
    genome = "terrain"
    start_kind = "seeds"
    devices = ("cpu",)

    from_definition = staticmethod(TerrainTask.from_definition)
    format = staticmethod(taskfile.format_task)

    def __init__(self, body: str) -> None:
        self.name, self.default_task = body, BUILTIN[body]

    def from_table(self, parsed: dict[str, Any]) -> TerrainTask:
        return taskfile.task_from_table({"family": self.name, **parsed})

    def summary(self, task: TerrainTask) -> str:
        course, plain = task.course, vars(Course())
        if isinstance(course, Profile):
            return f"{len(course.points):,} points over {course.points[-1][0] - course.points[0][0]:g} m"
        sizes = (
            f"{name} {'-'.join(f'{end:.3g}' for end in dict.fromkeys(np.ravel(size)))}"
            for name, size in vars(course).items()
            if name not in ("cells", "seed") and size != plain[name]
        )
        return ", ".join([f"{course.cells:,} cells", *sizes])

    def details(self, task: TerrainTask) -> dict[str, object]:
        return {part: getattr(task, part) for part in ("course", "reward", "variation", "steps")}

    def step_seconds(self, task: TerrainTask) -> float:
        from coevo.terrain.state import DT

        return DT

    def search_starts(self, task: TerrainTask, count: int) -> Longs:
        return np.arange(count, dtype=np.int64)

    def evaluation_starts(self, task: TerrainTask, seed: int | None = None) -> Longs:
        return generator(task.id if seed is None else seed, "held-out").integers(
            MAX_SEED, size=EVALUATION_EPISODES
        )

    def step_work(self, task: TerrainTask) -> int:
        return _PHYSICS_WORK[task.body]

    def slot_cost(self, simulator: TerrainSimulator) -> tuple[int, int]:
        task = simulator.task
        return self.step_work(task) // _WORK_PER_TERM, task.observations + task.actions

    def simulator(self, task: TerrainTask, reward: ResolvedReward | None = None) -> TerrainSimulator:
        return TerrainSimulator(task)

    def score(
        self, simulator: TerrainSimulator, population: Population, starts: Starts, device: str = "cpu"
    ) -> PopulationScores:
        from coevo.terrain.scoring import score

        check_choice(f"device for the {self.name}:", device, self.devices)
        episodes = score(simulator.task, population, starts)
        return PopulationScores(**vars(episodes), mean_returns=mean_in_order(episodes.returns))

    def row_scorer(self, simulator: TerrainSimulator, layers: tuple[int, ...], starts: Starts) -> RowScorer:
        def score(weights: Floats, rows: Ints, chosen: NDArray[np.intp] | None) -> tuple[Doubles, int]:
            seeds = starts if chosen is None else starts[chosen]
            scores = self.score(simulator, Population(layers, weights[rows]), seeds)
            return scores.returns, int(scores.lengths.sum(dtype=np.int64))

        return score

    def behaviours(self, simulator: TerrainSimulator, population: Population, starts: Starts) -> None:
        return None

    def scene(self, batch: Batch, slot: int) -> Scene:
        return cast(_Scenic, batch).scene(slot)

    def picture(self, task: TerrainTask, batch: Batch, slot: int) -> NDArray[np.uint8]:
        from coevo.terrain.frames import frame

        return frame(self.scene(batch, slot))

    def _batch(self, load: Load[TerrainSimulator], task_ids: Sequence[str], *options: Any) -> Batch:
        from coevo.terrain.episodes import TerrainBatch

        return TerrainBatch(partial(_tasks_of, load), task_ids, *options)


def _tasks_of(load: Load[TerrainSimulator], task_ids: Sequence[str]) -> list[TerrainTask]:
    return [each.task for each in load(task_ids)]
