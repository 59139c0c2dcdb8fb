"""What makes a task good. Adding an entry to `CRITERIA` makes one available to `evolve`."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from coevo.core.arrays import Doubles

SCORE_FLOOR = 0.2
GAIN_FLOOR = 0.6


@dataclass(frozen=True)
class Outcome:
    """How learners did on a task that is not trivial, in scores.

    `score` is that of the task's own agents after training. `probes` holds the curves (runs, generations) of
    short searches from scratch, for a criterion that asks for them.
    """

    score: float
    probes: Doubles = field(default_factory=lambda: np.empty((0, 0)))


@dataclass(frozen=True)
class Criterion:
    """`fitness` gives a value from 0 up, or None to prune the task."""

    fitness: Callable[[Outcome], float | None]
    needs_probes: bool = False


def difficulty(outcome: Outcome) -> float | None:
    """The curriculum paper's rule: the worse the agents do the fitter, unless they fall under the floor."""
    return regret(outcome) if outcome.score >= SCORE_FLOOR else None


def regret(outcome: Outcome) -> float:
    """What the reference controller earns and the agents do not."""
    return max(0.0, 1 - outcome.score)


def slow_convergence(outcome: Outcome) -> float | None:
    if outcome.score < SCORE_FLOOR:
        return None
    probes = outcome.probes
    first, last, best = probes[:, 0].mean(), np.median(probes[:, -1]), max(outcome.score, probes.max())
    if best <= first:
        return 0.0
    gain = (last + best) / 2 - first
    closeness = np.clip((probes[:, probes.shape[1] // 2 :].mean() - first) / (best - first), 0, 1)
    return float(np.clip(gain / GAIN_FLOOR, 0, 1) ** 2 * (1.2 - closeness))


CRITERIA = {
    "tic": Criterion(slow_convergence, needs_probes=True),
    "difficulty": Criterion(difficulty),
    "regret": Criterion(regret),
}
