"""Running policies and judging curves. Nothing here touches the store."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.core.devices import device_name
from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.core.scale import Baselines, Scale
from coevo.core.tic import time_in_convergence
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import MAX_EPISODES, SEARCH_EPISODES, evaluation_starts, search_starts
from coevo.dynamics.task import DynamicsTask
from coevo.records.content import content_id
from coevo.records.reports import AssessmentReport
from coevo.records.results import Assessment, Evaluation, PopulationScores
from coevo.storage.store import Evaluated

# Multiply-adds in one call: some minutes on one core, or 7,000 generations of the default search.
MAX_WORK = 10**13
# The share of a task's scale by which a champion may miss its curve's end. Other hardware rounds otherwise.
CONFIRMATION_TOLERANCE = 1e-3

_STEP_OVERHEAD = 100


def step_work(task: DynamicsTask) -> int:
    """Roughly the multiply-adds of one step's polynomials, with its fixed costs."""
    return _STEP_OVERHEAD + sum(
        1 + len(term.factors) for rate in (*task.rates, task.reward.rate) for term in rate
    )


def check_work(jobs: Iterable[tuple[DynamicsTask, Population, int]]) -> None:
    """Refuse a call whose (task, population, episodes of each policy) are too much in all."""
    episodes = work = 0
    for task, population, count in jobs:
        episodes += len(population) * count
        work += len(population) * count * task.steps * (population.weights.shape[1] + step_work(task))
    if episodes > MAX_EPISODES or work > MAX_WORK:
        raise InvalidArgument(
            f"one call may run {MAX_EPISODES:,} episodes and {MAX_WORK:.0e} multiply-adds, but this one asks "
            f"for {episodes:,} and {work:.1e}; split it into smaller calls"
        )


@dataclass(frozen=True)
class Origin:
    """Whom an evaluation belongs to."""

    learner: str
    run: str | None = None
    round: int | None = None


def evaluation_of(
    task: DynamicsTask,
    scale: Scale,
    returns: Doubles,
    replay: Population | Floats,
    device: str,
    origin: Origin,
) -> Evaluated:
    """The record of these returns from the held-out starts, which a policy or streamed actions earned."""
    from coevo.dynamics.scoring import mean_in_order

    policy_id = replay.id if isinstance(replay, Population) else None
    mean_return = float(mean_in_order(returns[None])[0])
    evaluation = Evaluation(
        **vars(origin),
        id=content_id(task.id, policy_id or replay, origin.learner, device, origin.run, origin.round),
        task_id=task.id,
        treatment=task.reward.treatment,
        policy_id=policy_id,
        device=device,
        returns=returns,
        mean_return=mean_return,
        score=scale.score(mean_return),
    )
    return evaluation, replay


@dataclass(frozen=True)
class Judge:
    """Kernels are imported where they are first used, because numba is slow to load."""

    device: str

    def score(self, simulator: Simulator, population: Population, starts: Floats) -> PopulationScores:
        from coevo.dynamics.scoring import score

        episodes = score(simulator, population, starts, self.device)
        return PopulationScores(episodes.returns, episodes.lengths, episodes.mean_returns)

    def evaluate(
        self, simulator: Simulator, baselines: Baselines, policies: Population, origin: Origin
    ) -> list[Evaluated]:
        """Each policy with its evaluation."""
        task, device = simulator.task, device_name(self.device)
        scores = self.score(simulator, policies, evaluation_starts(task))
        return [
            evaluation_of(task, baselines.evaluation, returns, policies[index], device, origin)
            for index, returns in enumerate(scores.returns)
        ]

    def assess(
        self, simulator: Simulator, baselines: Baselines, report: AssessmentReport
    ) -> tuple[Assessment, list[Evaluated]]:
        """A report's assessment, and its champions with their evaluations."""
        scale = _search_scale(simulator, baselines, report.episodes)
        evaluated = []
        if report.champions:
            evaluated = self.evaluate(
                simulator, baselines, report.champions, Origin(report.learner, report.run)
            )
        final_scores = [each.score for each, _ in evaluated if each.score is not None]
        rise = float(np.median(report.curves[:, -1] - report.curves[:, 0]))
        assessment = Assessment(
            **{name: value for name, value in vars(report).items() if name != "champions"},
            id=content_id(report),
            treatment=simulator.task.reward.treatment,
            tic=time_in_convergence(report.curves),
            gain=None if scale.trivial else rise / (scale.reference_return - scale.random_return),
            final_score=median(final_scores) if final_scores else None,
            trivial=scale.trivial,
            confirmed=self._confirm(simulator, scale, report),
            evaluation_ids=tuple(each.id for each, _ in evaluated),
        )
        return assessment, evaluated

    def _confirm(self, simulator: Simulator, scale: Scale, report: AssessmentReport) -> bool | None:
        if report.champions is None or report.episodes is None:
            return None
        scores = self.score(simulator, report.champions, search_starts(simulator.task, report.episodes))
        tolerance = CONFIRMATION_TOLERANCE * abs(scale.reference_return - scale.random_return)
        # The relative part allows for float32 rounding where a trivial task's scale is next to nothing.
        return np.allclose(report.curves[:, -1], scores.mean_returns, rtol=1e-6, atol=tolerance)


def _search_scale(simulator: Simulator, baselines: Baselines, episodes: int | None) -> Scale:
    if episodes in (None, SEARCH_EPISODES):
        return baselines.search
    from coevo.dynamics.baselines import compute_scale

    return compute_scale(simulator, search_starts(simulator.task, episodes))
