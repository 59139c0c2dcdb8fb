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
        [-1.972, 0.35, 1.794, -0.783, 0.072, 0.277, -2.071, 0.252, 0.237, 0.695, -0.422, -1.669],
        [0.811, -0.465, -0.073, -0.092, 0.027, 0.049, -0.101, -0.224, 0.053, 0.018, -0.023, -0.192],
        [0.726, 0.093, 0.185, -0.082, 0.027, 0.129, -0.272, 0.042, 0.061, 0.01, -0.029, -0.229],
    ]
)
# For each figure, the logarithm of its error: a constant, and the weights of log generations and log runs.
_ERRORS = np.array([[-0.1, -0.033, -0.122], [-2.377, -0.082, -0.083], [-2.123, -0.084, -0.082]])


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

        That of TIC counts twice. On measured tasks, this chose lower TICs and as many deep tasks.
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
