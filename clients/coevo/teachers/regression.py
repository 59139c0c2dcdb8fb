"""Progress as a smooth function of a course's sizes."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures

from coevo.core.arrays import Doubles
from coevo.teachers.points import Pick

DEGREE = 3


def regress(labels: Sequence[tuple[Pick, float]]) -> Callable[[Doubles], Doubles]:
    """A cubic ridge regression of the labels on their points."""
    terms = PolynomialFeatures(DEGREE).fit_transform
    points, progress = np.array([pick.point for pick, _ in labels]), [each for _, each in labels]
    model = Ridge(alpha=3).fit(terms(2 * points - 1), progress)
    return lambda points: np.asarray(model.predict(terms(2 * points - 1)))
