"""What ten searches at the paper's settings would show on a task, estimated from fewer and shorter ones."""

import math
from dataclasses import dataclass

import numpy as np

from coevo.core.arrays import Doubles

FULL_GENERATIONS = 100
# A task is deep with at most this TIC, and at least this gain and this score on held-out starts.
DEEP_TIC, DEEP_GAIN, DEEP_SCORE = 0.15, 0.55, 0.7

# `benchmarks/forecast.py` fits these. Each row weighs the features of `features`, in their order.
_WEIGHTS = np.array(
    [
        [-1.186, -0.547, 0.458, -0.994, 0.177, 0.851, -2.085, 0.425, 0.451, 0.709, -0.529, -2.288],
        [0.861, -0.815, 0.102, -0.013, 0.037, 0.071, -0.406, -0.0, 0.371, 0.013, -0.035, -0.323],
        [0.73, -0.058, 0.298, -0.03, 0.028, 0.14, -0.51, 0.215, 0.34, 0.024, -0.033, -0.313],
    ]
)
# For each figure, the logarithm of its error: a constant, and the weights of log generations and log runs.
_ERRORS = np.array([[-0.092, -0.046, 0.0], [-2.071, -0.15, -0.187], [-2.033, -0.124, -0.08]])
# The chances of the three figures multiply to that of a deep task once a probe has so many generations.
# Before that, what would raise the gain would also raise TIC, and the product is up to twice too high.
_INDEPENDENT_FROM = 25


@dataclass(frozen=True)
class Forecast:
    """The expected `tic`, median `gain` and median held-out `score`, with the standard error of each.

    That of TIC is of its logarithm. `generations` is the length of the probes.
    """

    tic: float
    gain: float
    score: float
    errors: tuple[float, float, float]
    generations: int

    def promise(self, gain_floor: float = DEEP_GAIN) -> float:
        """The chance that the task is deep."""
        margins = np.array([math.log(DEEP_TIC / self.tic), self.gain - gain_floor, self.score - DEEP_SCORE])
        # A logistic curve that is close to the normal distribution's.
        chances = 0.5 + 0.5 * np.tanh(0.9 * margins / self.errors)
        return float(chances.prod()) * min(1, (1 + self.generations / _INDEPENDENT_FROM) / 2)


def forecast(curves: Doubles) -> Forecast:
    """From curves (runs, generations) of fresh searches, in scores."""
    log_tic, gain, score = (_WEIGHTS @ features(curves)).tolist()
    runs, generations = curves.shape
    errors = np.exp(_ERRORS @ [1, math.log(min(generations, FULL_GENERATIONS)), math.log(min(runs, 10))])
    return Forecast(math.exp(min(0, log_tic)), gain, score, tuple(errors.tolist()), generations)


def features(curves: Doubles) -> Doubles:
    """TIC is low where searches stay far from the reference, and yet keep rising or disagree.

    Each feature comes twice, the second time weighted by the share of a full search that has been seen.
    """
    curves = curves[:, :FULL_GENERATIONS].clip(-1, 1)
    generations = curves.shape[1]
    first, last = curves[:, 0].mean(), curves[:, -1].mean()
    climb = max(1 - first, 0.05)
    headroom = (1 - last) / climb
    unsettled = (
        last - curves[:, generations // 3].mean() + curves[:, generations // 2 :].std(axis=0).mean()
    ) / climb
    plain = np.array([1, first, last, math.log(headroom + 0.03), math.log(unsettled + 0.01), headroom])
    return np.concatenate([plain, plain * math.log(generations) / math.log(FULL_GENERATIONS)])
