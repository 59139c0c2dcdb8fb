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
        [-1.549, 0.604, 0.936, -0.926, 0.045, -0.271, -1.169, -0.244, -0.353, 0.766, -0.371, -1.73],
        [0.749, -0.453, 0.035, -0.058, 0.034, 0.088, -0.181, -0.208, 0.167, 0.014, -0.026, -0.248],
        [0.69, 0.131, 0.213, -0.076, 0.031, 0.144, -0.273, 0.018, 0.123, 0.024, -0.031, -0.278],
    ]
)
# For each figure, the logarithm of its error: a constant, and the weights of log generations and log runs.
_ERRORS = np.array([[-0.087, -0.031, -0.085], [-2.237, -0.091, -0.122], [-2.058, -0.085, -0.082]])


@dataclass(frozen=True)
class Forecast:
    """The expected `tic`, median `gain` and median held-out `score`, with the standard error of each.

    That of TIC is of its logarithm.
    """

    tic: float
    gain: float
    score: float
    errors: tuple[float, float, float]

    def promise(self, gain_floor: float = DEEP_GAIN) -> float:
        """The product of the chances that each figure is that of a deep task.

        That of TIC counts twice. On measured tasks, this chose lower TICs and about as many deep tasks.
        """
        margins = np.array([math.log(DEEP_TIC / self.tic), self.gain - gain_floor, self.score - DEEP_SCORE])
        # A logistic curve that is close to the normal distribution's.
        tic, gain, score = 0.5 + 0.5 * np.tanh(0.9 * margins / self.errors)
        return float(tic**2 * gain * score)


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
