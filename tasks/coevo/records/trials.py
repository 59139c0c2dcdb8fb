"""Trials: single episodes in a user's own environment, which a learner asks for and then reports."""

from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Doubles, Floats
from coevo.core.episodes import Longs
from coevo.core.errors import InvalidArgument, check_count, quote
from coevo.parameters.task import Value
from coevo.records.reports import MAX_FIGURE

CURRICULUM = "curriculum"
# A trial's id is its round times this, plus its place among that round's trials. Held-out ones have round 0.
ROUND_TRIALS = 10**9
MAX_ROUNDS = 9 * 10**6
# The most trials in one call, and the most points on offer.
MAX_TRIALS = 10_000
MAX_EPISODE_STEPS = 10**12

# A trial's id, its return unless it was rejected, and its steps.
Report = tuple[int, float | None, int]


class Told(NamedTuple):
    """How many of some results were new, the run's total, and its round on offer."""

    recorded: int
    total: int
    round: int


@dataclass(frozen=True, slots=True)
class Trial:
    """The `parameters` of one episode of the curriculum `run`, and a `seed` for its randomness."""

    run: str
    id: int
    seed: int
    parameters: dict[str, Value]


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    """A trial as its learner reported it. It has no `episode_return` if its task could not be built."""

    run: str
    id: int
    round: int
    held_out: bool
    parameters: dict[str, Value]
    episode_return: float | None
    steps: int
    # The server never sees these episodes.
    reported: bool = True


@dataclass(frozen=True, eq=False)
class TrialLog:
    """Consecutive results of a run, in the order in which they were told, and its `total` of results.

    A return is NaN where the task could not be built. `points` has each trial's coordinates.
    """

    ids: Longs
    returns: Doubles
    steps: Longs
    points: Floats
    total: int

    @staticmethod
    def empty(dimensions: int) -> TrialLog:
        none = np.empty(0, np.int64)
        return TrialLog(none, np.empty(0), none, np.empty((0, dimensions), np.float32), 0)

    def only(self, rows: NDArray[np.bool_] | slice) -> TrialLog:
        return TrialLog(self.ids[rows], self.returns[rows], self.steps[rows], self.points[rows], self.total)

    def extended(self, later: TrialLog) -> TrialLog:
        names = ("ids", "returns", "steps", "points")
        joined = {name: np.concatenate([getattr(self, name), getattr(later, name)]) for name in names}
        return TrialLog(**joined, total=later.total)

    @property
    def rounds(self) -> Longs:
        return self.ids // ROUND_TRIALS

    @property
    def places(self) -> Longs:
        return self.ids % ROUND_TRIALS


def checked_report(id: int, episode_return: object, steps: object) -> Report:
    """Refuse a return that is no finite number, and a length that is no count. True and false are 1 and 0."""
    # The scalars of NumPy, torch and JAX, and their arrays of one number, all have `item`.
    with suppress(ValueError, RuntimeError, AttributeError):
        episode_return = episode_return if type(episode_return) is float else episode_return.item()  # type: ignore[attr-defined]
    if not isinstance(episode_return, float | Real) or not abs(episode_return) <= MAX_FIGURE:  # type: ignore[operator]
        raise InvalidArgument(
            f"the return of trial {id} must be a finite number of at most {MAX_FIGURE:g} in size, "
            f"not {quote(episode_return)}"
        )
    if type(steps) is not int or not 0 <= steps <= MAX_EPISODE_STEPS:
        check_count(f"the steps of trial {id}", steps, 0, MAX_EPISODE_STEPS)
    return id, float(episode_return), int(steps)  # type: ignore[call-overload]


def scores_of(returns: Doubles, low: float, high: float) -> Doubles:
    """Returns on a scale from 0 to 1. Where the ends are equal, nothing has been achieved yet."""
    return np.asarray(((returns - low) / (high - low or np.inf)).clip(0, 1))


def trial_seeds(run_seed: int, ids: Longs) -> Longs:
    """Under 2^31, which any simulator takes. This is the output function of SplitMix64."""
    mixed = ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(run_seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(33)).astype(np.int64)
