"""Progress as a function of a course's sizes."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import nnls

from coevo.core.arrays import Doubles
from coevo.teachers.points import Pick

POWERS = (2, 4, 8)


def regress(labels: Sequence[tuple[Pick, float]]) -> Callable[[Doubles], Doubles]:
    """Each size adds to the distance that is lost, and never takes from it.

    With so few terms, noisy labels still rank the easy courses, which a free polynomial shuffles.
    """
    points, progress = np.array([pick.point for pick, _ in labels]), np.array([each for _, each in labels])
    weights, _ = nnls(_terms(points), 1 - progress)
    return lambda points: 1 - _terms(points) @ weights


def _terms(points: Doubles) -> Doubles:
    return np.hstack([np.ones((len(points), 1)), *(points**power for power in POWERS)])
