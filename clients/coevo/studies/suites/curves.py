"""Learning curves on one grid, so that those of any learners can be laid over one another."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from coevo.client.client import Policy
from coevo.core.arrays import Doubles, Floats
from coevo.core.episodes import play_out
from coevo.core.errors import InvalidArgument, check_count, quote
from coevo.core.policy import Population
from coevo.dynamics.episodes import DynamicsBatch
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
from coevo.records.reports import check_single

MAX_BUDGET = 10**11
# A curve has a value at the start, and after each of so many equal shares of the budget.
SHARES = 40

# The steps so far, and the policy after them.
Snapshot = tuple[int, Policy]
# What a learner gives for a task: its last policy, or snapshots as it trains.
Learned = Policy | Iterator[Snapshot]


def grid(budget: int) -> Doubles:
    return np.linspace(0, budget, SHARES + 1)


def on_grid(steps: ArrayLike, returns: Sequence[float], budget: int, random_return: float) -> Doubles:
    """The latest of the returns at each point. Until the first, a learner is taken to act at random.

    The curve ends with the last return, even if that came after the budget.
    """
    curve = np.array([random_return, *returns])[np.searchsorted(steps, grid(budget), "right")]
    curve[-1] = returns[-1]
    return curve


def checked_snapshots(snapshots: Iterable[Snapshot]) -> Iterator[Snapshot]:
    """There is at least one, and their steps never fall."""
    steps = None
    for each in snapshots:
        if not isinstance(each, tuple) or len(each) != 2:
            raise InvalidArgument(f"a learner must yield its steps so far and a policy, not {quote(each)}")
        check_count("the steps that a learner has taken so far", each[0], steps or 0, MAX_BUDGET)
        steps = int(each[0])
        yield steps, each[1]
    if steps is None:
        raise InvalidArgument("a learner yielded no policy")


def mean_return(simulator: Simulator, policy: Policy, starts: Floats) -> float:
    if isinstance(policy, Population):
        check_single("a learner's policy", policy)
        return float(score(simulator, policy, starts).mean_returns[0])
    if not callable(policy):
        raise InvalidArgument(f"a learner's policy must be a Population or a function, not {quote(policy)}")
    batch = DynamicsBatch(lambda ids: [simulator], [simulator.task.id], len(starts), "disabled")
    batch.reset(states=starts)
    return float(play_out(batch, policy).mean())
