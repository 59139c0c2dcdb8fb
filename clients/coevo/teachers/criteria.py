"""The one table of criteria, which say what makes a task good."""

from collections.abc import Callable
from dataclasses import dataclass

from coevo.core.forecast import forecast
from coevo.records.candidates import ADVANTAGES, CURVES, VARIETY, Outcome

__all__ = ["CRITERIA", "Criterion", "Outcome"]

SCORE_FLOOR = 0.2


@dataclass(frozen=True)
class Criterion:
    """`fitness` gives a value from 0 up, or None to prune the task. `needs` is what it asks beyond scores.

    A task can count as novel from the fitness `notable` up.
    """

    fitness: Callable[[Outcome], float | None]
    needs: str | None = None
    notable: float = 0.0


def difficulty(outcome: Outcome) -> float | None:
    """The curriculum paper's rule: the worse the agents do the fitter, unless they fall under the floor."""
    return regret(outcome) if outcome.score >= SCORE_FLOOR else None


def regret(outcome: Outcome) -> float:
    """What the reference controller earns and the agents do not."""
    return max(0.0, 1 - outcome.best_score)


def depth(outcome: Outcome) -> float:
    """How likely full searches are to show a low TIC, a large gain and a good score, by the probes."""
    return forecast(outcome.curves).promise(outcome.gain_floor)


CRITERIA = {
    "tic": Criterion(depth, CURVES, notable=0.08),
    "difficulty": Criterion(difficulty, notable=0.5),
    "regret": Criterion(regret, notable=0.5),
    # A wall just past the floor wins `difficulty`. It stops all episodes at one place, so it loses these two.
    "spread": Criterion(lambda outcome: float(outcome.episode_scores.std()), VARIETY),
    "learnability": Criterion(lambda outcome: outcome.success_rate * (1 - outcome.success_rate), VARIETY),
    "advantage": Criterion(lambda outcome: outcome.positive_value_loss, ADVANTAGES),
    "progress": Criterion(lambda outcome: max(0.0, outcome.score)),
}
