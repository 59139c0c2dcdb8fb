"""The family of differential equations: polynomial ones, and users' own systems."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.devices import DEVICES
from coevo.core.episodes import Batch
from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.dynamics import starts as states
from coevo.dynamics import taskfile
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.equations import format_equation
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.systems.files import system_tables
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import Load, PopulationScores, RowScorer, SimulatedFamily, Starts
from coevo.parameters.task import format_values

_STEP_OVERHEAD = 100


def equations(task: DynamicsTask, digits: int | None = None) -> dict[str, str]:
    """The rate of each state variable, by the variable's name."""
    if task.system:
        return {each.name: each.rate for each in task.system.states}
    rates = zip(task.shape.state_names, task.rates, strict=True)
    return {name: format_equation(rate, task.shape, digits) for name, rate in rates}


class DynamicsFamily(SimulatedFamily[DynamicsTask, Simulator]):
    name = genome = "dynamics"
    default_task = PENDULUM
    start_kind = "states"
    calibrated = True
    devices = DEVICES

    from_definition = staticmethod(DynamicsTask.from_definition)
    from_table = staticmethod(taskfile.task_from_table)
    format = staticmethod(taskfile.format_task)
    search_starts = staticmethod(states.search_starts)
    evaluation_starts = staticmethod(states.evaluation_starts)

    def summary(self, task: DynamicsTask) -> str:
        if task.system and task.system.varied and not task.name:
            return format_values({each.name: each.value for each in task.system.varied})
        return "; ".join(f"{name}' = {rate}" for name, rate in equations(task, digits=3).items())

    def details(self, task: DynamicsTask) -> dict[str, object]:
        reward, shape = task.reward, task.shape
        if task.system:
            timing = {"dt": task.dt, "steps": task.steps, "integrator": task.integrator}
            return {"shape": shape, **system_tables(task.system), **timing}
        return {
            "shape": shape,
            "dynamics": equations(task),
            "treatment": reward.treatment,
            "reward_rate": format_equation(reward.rate, shape) if reward.treatment == "polynomial" else None,
            "hitmap": reward.hitmap,
            "dt": task.dt,
            "steps": task.steps,
            "integrator": task.integrator,
            "viability": None if task.viability is None else f"B{task.viability + 1}",
        }

    def treatment(self, task: DynamicsTask) -> str | None:
        return None if task.system else task.reward.treatment

    def ranges(self, task: DynamicsTask) -> tuple[Floats, Floats]:
        return np.array(task.observation_ranges, np.float32).T, np.array(task.action_ranges, np.float32).T

    def observation_sizes(self, task: DynamicsTask) -> tuple[float, ...]:
        return task.observation_sizes if task.system else ()

    def step_seconds(self, task: DynamicsTask) -> float:
        return task.dt

    def step_work(self, task: DynamicsTask) -> int:
        if task.system:
            return _STEP_OVERHEAD + len(Simulator(task, ResolvedReward()).words)
        terms = (term for rate in (*task.rates, task.reward.rate) for term in rate)
        return _STEP_OVERHEAD + sum(1 + len(term.factors) for term in terms)

    def slot_cost(self, simulator: Simulator) -> tuple[int, int]:
        shape, reward = simulator.task.shape, simulator.reward
        bumps = 0 if reward.bumps is None else 4 * reward.bumps.size
        corners = 0 if reward.table is None else shape.states * 2**shape.states
        return self.step_work(simulator.task) + 4 * shape.factors + bumps + corners, shape.factors

    def simulator(self, task: DynamicsTask, reward: ResolvedReward | None = None) -> Simulator:
        if reward:
            return Simulator(task, reward)
        from coevo.dynamics.rewards import simulator_for

        return simulator_for(task)

    def score(
        self, simulator: Simulator, population: Population, starts: Starts, device: str = "cpu"
    ) -> PopulationScores:
        from coevo.dynamics.scoring import score

        episodes = score(simulator, population, starts, device)
        return PopulationScores(
            episodes.returns, episodes.lengths, episodes.mean_returns, None, episodes.causes
        )

    def row_scorer(self, simulator: Simulator, layers: tuple[int, ...], starts: Starts) -> RowScorer:
        from coevo.dynamics.scoring import Scorer

        scorer = Scorer(simulator, layers, states.checked_starts(simulator.task, starts))

        def score(weights: Floats, rows: Ints, chosen: NDArray[np.intp] | None) -> tuple[Doubles, int]:
            episodes = scorer.score(weights, rows, chosen=chosen)
            # The kernel runs polynomials on past an early end.
            whole = episodes.returns.size * simulator.task.steps
            return episodes.returns, int(episodes.lengths.sum()) if simulator.task.system else whole

        return score

    def behaviours(self, simulator: Simulator, population: Population, starts: Starts) -> Doubles:
        from coevo.dynamics.behaviour import behaviours

        return behaviours(simulator, population, starts)

    def scene(self, batch: Batch, slot: int) -> NoReturn:
        raise InvalidArgument("only terrain has scenes; a dynamics task's observation holds its whole state")

    def picture(self, task: DynamicsTask, batch: Batch, slot: int) -> NDArray[np.uint8]:
        from coevo.families.dials import draw

        return draw(
            task.shape,
            (
                batch.observations[slot, : task.observations] / np.array(task.observation_sizes, np.float32)
            ).clip(-1, 1),
        )

    def _batch(self, load: Load[Simulator], task_ids: Sequence[str], *options: Any) -> Batch:
        from coevo.dynamics.episodes import DynamicsBatch

        return DynamicsBatch(load, task_ids, *options)
