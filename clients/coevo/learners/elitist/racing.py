"""Racing: a child stops running as soon as it can no longer expect to become an elite."""

from itertools import pairwise

import numpy as np

from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.tiles import DEPTH
from coevo.families.base import RowScorer

# Children that run every start in each generation, to show on which starts children lose the most.
SCOUTS = 12
# The weight that older losses keep from one generation to the next.
MEMORY = 0.7
# A child is judged after so many tiles of starts. Whole tiles keep the kernel's vectors full.
_TILES = (1, 2, 4, 6)


class Race:
    """Runs each generation's children on the most telling starts first.

    A child is dropped if it would not become an elite even with the elites' best return on each start that it
    has yet to run. `returns` holds every policy's returns by start, and -inf for one that was dropped.
    """

    def __init__(self, score: RowScorer, returns: Doubles) -> None:
        self._score, self._returns = score, returns
        starts = returns.shape[1]
        self._losses = np.zeros(starts)
        self._stages = list(
            pairwise([0, *(DEPTH * each for each in _TILES if DEPTH * each < starts), starts])
        )

    def run(self, weights: Floats, elites: Ints, children: Ints, parents: Ints) -> int:
        """Fill in the children's returns, and give the steps simulated. Elites come from the best down."""
        returns, scouts = self._returns, max(1, min(SCOUTS, len(children) // 8))
        returns[children[:scouts]], steps = self._score(weights, children[:scouts], None)
        losses = returns[parents[:scouts]] - returns[children[:scouts]]
        self._losses = MEMORY * self._losses + losses.mean(axis=0)
        order, running = np.argsort(-self._losses, kind="stable"), children[scouts:]
        returns[running], bar = returns[elites].max(axis=0), returns[elites[-1]].sum()
        for first, end in self._stages:
            hopeful = returns[running].sum(axis=1) > bar if first else np.ones(len(running), bool)
            returns[running[~hopeful]], running = -np.inf, running[hopeful]
            if not len(running):
                break
            returns[running[:, None], order[first:end]], simulated = self._score(
                weights, running, order[first:end]
            )
            steps += simulated
        return steps
