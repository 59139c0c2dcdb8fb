"""The one table of criteria, which say what makes a task good."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coevo.core.tic import time_in_convergence
from coevo.records.candidates import ADVANTAGES, CURVES, VARIETY, Outcome

__all__ = ["CRITERIA", "Criterion", "Outcome"]

SCORE_FLOOR = 0.2
FULL_GENERATIONS = 100
LATE_CLIMB = 0.25  # The share of what short searches leave that a full one goes on to gain.


@dataclass(frozen=True)
class Criterion:
    """`fitness` gives a value from 0 up, or None to prune the task. `needs` is what it asks beyond scores."""

    fitness: Callable[[Outcome], float | None]
    needs: str | None = None


def difficulty(outcome: Outcome) -> float | None:
    """The curriculum paper's rule: the worse the agents do the fitter, unless they fall under the floor."""
    return regret(outcome) if outcome.best_score >= SCORE_FLOOR else None


def regret(outcome: Outcome) -> float:
    """What the reference controller earns and the agents do not."""
    return max(0.0, 1 - outcome.best_score)


def slow_convergence(outcome: Outcome) -> float | None:
    """A low TIC with a floor on gain, both as full searches would show them, estimated from short ones.

    The TIC of a few generations says nothing of a full search's. What does is the share of the climb to the
    reference that they make. The probes' own TIC and gain take over as they approach the full length.
    """
    if outcome.score < SCORE_FLOOR:
        return None
    probes = outcome.curves
    first, last = float(probes[:, 0].mean()), float(np.median(probes[:, -1]))
    attained = min(1.0, (last + max(outcome.score, float(probes.max()))) / 2)
    if attained <= first:
        return 0.0
    tic, end = ((attained - first) / (1 - first)) ** 3, attained + LATE_CLIMB * (1 - attained)
    if len(probes) > 1:
        trust = min(1.0, probes.shape[1] / FULL_GENERATIONS)
        tic += trust * ((time_in_convergence(probes) or 1.0) - tic)
        end += trust * (last - end)
    return (1 - tic) * float(np.clip((end - first) / outcome.gain_floor, 0, 1))


CRITERIA = {
    "tic": Criterion(slow_convergence, CURVES),
    "difficulty": Criterion(difficulty),
    "regret": Criterion(regret),
    # A wall just past the floor wins `difficulty`. It stops all episodes at one place, so it loses these two.
    "spread": Criterion(lambda outcome: float(outcome.episode_scores.std()), VARIETY),
    "learnability": Criterion(lambda outcome: outcome.success_rate * (1 - outcome.success_rate), VARIETY),
    "advantage": Criterion(lambda outcome: outcome.positive_value_loss, ADVANTAGES),
    "progress": Criterion(lambda outcome: max(0.0, outcome.score)),
}
