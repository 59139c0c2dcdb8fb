"""What makes a task good. Adding an entry to `CRITERIA` makes one available to `evolve`."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.tic import time_in_convergence

SCORE_FLOOR = 0.2
GAIN_FLOOR = 0.45
FULL_GENERATIONS = 100
LATE_CLIMB = 0.25  # The share of what short searches leave that a full one goes on to gain.


@dataclass(frozen=True)
class Outcome:
    """How learners did on a task that is not trivial, in scores.

    `score` is that of the task's own agents after training. `probes` holds the curves (runs, generations) of
    short searches from scratch, for a criterion that asks for them, and `gain_floor` is the gain that the
    run wants of a full search.
    """

    score: float
    probes: Doubles = field(default_factory=lambda: np.empty((0, 0)))
    gain_floor: float = GAIN_FLOOR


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
    """A low TIC with a floor on gain, both as full searches would show them, estimated from short ones.

    The TIC of a few generations says nothing of a full search's. What does is the share of the climb to the
    reference that they make. The probes' own TIC and gain take over as they approach the full length.
    """
    if outcome.score < SCORE_FLOOR:
        return None
    probes = outcome.probes
    first, last = float(probes[:, 0].mean()), float(np.median(probes[:, -1]))
    reach = min(1.0, (last + max(outcome.score, float(probes.max()))) / 2)
    if reach <= first:
        return 0.0
    tic, end = ((reach - first) / (1 - first)) ** 3, reach + LATE_CLIMB * (1 - reach)
    if len(probes) > 1:
        trust = min(1.0, probes.shape[1] / FULL_GENERATIONS)
        tic += trust * ((time_in_convergence(probes) or 1.0) - tic)
        end += trust * (last - end)
    return (1 - tic) * float(np.clip((end - first) / outcome.gain_floor, 0, 1))


CRITERIA = {
    "tic": Criterion(slow_convergence, needs_probes=True),
    "difficulty": Criterion(difficulty),
    "regret": Criterion(regret),
}
