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
        [-0.85, -1.315, 1.818, -0.384, 0.03, -0.208, -3.049, 0.628, 1.064, 0.536, -0.442, -1.465],
        [0.737, -0.616, 0.008, -0.123, 0.036, 0.184, -0.27, -0.103, 0.261, 0.071, -0.041, -0.301],
        [0.7, -0.046, 0.201, -0.104, 0.027, 0.206, -0.367, 0.137, 0.238, 0.058, -0.034, -0.309],
    ]
)
# For each figure, the logarithm of its error: a constant, and the weights of log generations and log runs.
_ERRORS = np.array([[-0.128, -0.046, -0.089], [-2.102, -0.106, -0.154], [-1.948, -0.09, -0.141]])


@dataclass(frozen=True)
class Forecast:
    """The expected `tic`, median `gain` and median held-out `score`, with the standard error of each.

    That of TIC is of its logarithm.
    """

    tic: float
    gain: float
    score: float
    errors: tuple[float, float, float]

    def chance_of_depth(self, gain_floor: float = DEEP_GAIN) -> float:
        """The chance that all three figures pass, were their errors logistic and independent."""
        margins = np.array([math.log(DEEP_TIC / self.tic), self.gain - gain_floor, self.score - DEEP_SCORE])
        return float(np.prod(0.5 + 0.5 * np.tanh(0.9 * margins / self.errors)))


def forecast(curves: Doubles) -> Forecast:
    """From curves (runs, generations) of fresh searches, in scores."""
    log_tic, gain, score = (_WEIGHTS @ features(curves)).tolist()
    runs, generations = curves.shape
    errors = np.exp(_ERRORS @ [1, math.log(min(generations, FULL_GENERATIONS)), math.log(min(runs, 10))])
    return Forecast(math.exp(min(0, log_tic)), gain, score, tuple(errors.tolist()))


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
