"""Running policies and judging curves. Nothing here touches the store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Doubles, Floats
from coevo.core.devices import device_name
from coevo.core.episodes import EndedEpisodes, mean_in_order
from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.core.scale import Baselines, Scale
from coevo.core.tic import time_in_convergence
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import MAX_EPISODES, SEARCH_EPISODES, search_starts
from coevo.families.base import AnySimulator, PopulationScores, Starts, Task
from coevo.families.catalog import family_of, simulation_of
from coevo.records.content import content_id
from coevo.records.reports import AssessmentReport
from coevo.records.results import Assessment, Evaluation
from coevo.server.shares import SMALL_WORK, wait_turn
from coevo.storage.store import Evaluated, Judged

# Multiply-adds in one call: some minutes on one core, or 7,000 generations of the default search.
MAX_WORK = 10**13
# The share of a task's scale by which a champion may miss its curve's end. Other hardware rounds otherwise.
CONFIRMATION_TOLERANCE = 1e-3
# What an evaluation keeps of each episode.
RESULTS = ("returns", "progress", "causes")


def admit_work(jobs: Iterable[tuple[Task, Population, int]]) -> None:
    """Refuse a call whose (task, population, episodes of each policy) are too much in all.

    A large one waits for its turn.
    """
    episodes = work = 0
    for task, population, count in jobs:
        episodes += len(population) * count
        step_work = population.weights.shape[1] + simulation_of(task).step_work(task)
        work += len(population) * count * task.steps * step_work
    if episodes > MAX_EPISODES or work > MAX_WORK:
        raise InvalidArgument(
            f"one call may run {MAX_EPISODES:,} episodes and {MAX_WORK:.0e} multiply-adds, but this one asks "
            f"for {episodes:,} and {work:.1e}; split it into smaller calls"
        )
    if work > SMALL_WORK:
        wait_turn()


@dataclass(frozen=True)
class Origin:
    """Whom an evaluation belongs to. `run_key` stands for the run in ids. A contest has a `starts_seed`."""

    learner: str
    run: str | None = None
    round: int | None = None
    run_key: str | None = None
    training_steps: int | None = None
    starts_seed: int | None = None


def evaluation_of(
    task: Task,
    baselines: Baselines | None,
    results: Mapping[str, NDArray[Any]],
    replay: Population | Floats,
    device: str,
    origin: Origin,
) -> Evaluated:
    """The record of the `RESULTS` from the held-out starts, which a policy or streamed actions earned."""
    policy_id = replay.id if isinstance(replay, Population) else None
    mean_return = _mean(results["returns"])
    score = baselines.evaluation.score(mean_return) if baselines else _mean(results["progress"])
    spread = results["returns" if baselines else "progress"].std(ddof=1)
    gap = abs(baselines.evaluation.gap) if baselines else 1
    # The same policy gets no second draw of a contest's starts. A stream's actions answer to its own.
    content = policy_id or (replay if origin.starts_seed is None else [replay, origin.starts_seed])
    evaluation = Evaluation(
        **{name: value for name, value in vars(origin).items() if name != "run_key"},
        **results,  # type: ignore[arg-type]
        id=_id(baselines, task.id, content, origin.learner, device, origin.run_key, origin.round),
        task_id=task.id,
        family=task.family,
        treatment=family_of(task).treatment(task),
        policy_id=policy_id,
        device=device,
        mean_return=mean_return,
        score=score,
        standard_error=None if score is None else float(spread / gap / len(results["returns"]) ** 0.5),
        scale_version=baselines.version if baselines else None,
    )
    return evaluation, replay


def results_of(episodes: PopulationScores | EndedEpisodes) -> dict[str, NDArray[Any]]:
    """Those of the `RESULTS` that the episodes' family gives."""
    return {name: values for name in RESULTS if (values := getattr(episodes, name)) is not None}


def _id(baselines: Baselines | None, *parts: object) -> str:
    """The same content on another scale is another record. Ids on the first scale do not name it."""
    return (
        content_id(*parts, baselines.version) if baselines and baselines.version > 1 else content_id(*parts)
    )


def _mean(values: Doubles) -> float:
    return float(mean_in_order(values[None])[0])


@dataclass(frozen=True)
class Judge:
    """A family that cannot use `device` is scored on the CPU."""

    device: str

    def score(self, simulator: AnySimulator, population: Population, starts: Starts) -> PopulationScores:
        return simulation_of(simulator.task).score(
            simulator, population, starts, self._device(simulator.task)
        )

    def evaluate(
        self, simulator: AnySimulator, baselines: Baselines | None, policies: Population, origin: Origin
    ) -> list[Evaluated]:
        """Each policy with its evaluation."""
        task, device = simulator.task, device_name(self._device(simulator.task))
        starts = simulation_of(task).evaluation_starts(task, origin.starts_seed)
        results = results_of(self.score(simulator, policies, starts))
        rows = (dict(zip(results, row, strict=True)) for row in zip(*results.values(), strict=True))
        return [
            evaluation_of(task, baselines, row, policies[index], device, origin)
            for index, row in enumerate(rows)
        ]

    def assess(
        self,
        simulator: AnySimulator,
        baselines: Baselines | None,
        report: AssessmentReport,
        run_key: str | None,
    ) -> Judged:
        """A report's assessment, and its champions with their evaluations."""
        task = simulator.task
        scale = _search_scale(simulator, baselines, report.episodes) if baselines else None
        gap = scale.gap if scale else 0.0
        evaluated = []
        if report.champions:
            origin = Origin(report.learner, report.run, None, run_key, report.steps // len(report.champions))
            evaluated = self.evaluate(simulator, baselines, report.champions, origin)
        final_scores = [each.score for each, _ in evaluated if each.score is not None]
        rise = float(np.median(report.curves[:, -1] - report.curves[:, 0]))
        assessment = Assessment(
            **{name: value for name, value in vars(report).items() if name != "champions"},
            id=_id(baselines, report if run_key == report.run else replace(report, run=run_key)),
            family=task.family,
            treatment=family_of(task).treatment(task),
            tic=time_in_convergence(report.curves),
            gain=rise / gap if scale and not scale.trivial else None,
            final_score=median(final_scores) if final_scores else None,
            trivial=bool(scale and scale.trivial),
            confirmed=self._confirm(simulator, gap, report),
            evaluation_ids=tuple(each.id for each, _ in evaluated),
            scale_version=baselines.version if baselines else None,
        )
        return assessment, evaluated

    def _device(self, task: Task) -> str:
        return self.device if self.device in simulation_of(task).devices else "cpu"

    def _confirm(self, simulator: AnySimulator, gap: float, report: AssessmentReport) -> bool | None:
        if report.champions is None or report.episodes is None:
            return None
        starts = simulation_of(simulator.task).search_starts(simulator.task, report.episodes)
        scores, tolerance = self.score(simulator, report.champions, starts), CONFIRMATION_TOLERANCE * abs(gap)
        # The relative part allows for float32 rounding where a trivial task's scale is next to nothing.
        return np.allclose(report.curves[:, -1], scores.mean_returns, rtol=1e-6, atol=tolerance)


def _search_scale(simulator: AnySimulator, baselines: Baselines, episodes: int | None) -> Scale:
    if episodes in (None, SEARCH_EPISODES):
        return baselines.search
    from coevo.dynamics.baselines import compute_scale

    assert isinstance(simulator, Simulator)
    return compute_scale(simulator, search_starts(simulator.task, episodes))
