"""ALP-GMM (Portelas et al., 2019): more courses where the agent's results are changing most."""

import warnings
from collections.abc import Sequence

import numpy as np

from coevo.core.errors import check_count, check_number, missing_extra
from coevo.records.content import JsonObject
from coevo.teachers.courses import SIDES, CourseSpace, inside, sample_points
from coevo.teachers.points import Pick, PointTeacher, picks_at

try:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture
except ImportError as error:
    raise missing_extra("the teacher alp-gmm", "sklearn") from error

COMPONENTS = range(2, 11)
MEMORY = 10_000


class AlpGmmTeacher(PointTeacher):
    """A course's learning progress is the absolute change in fitness from the nearest earlier course.

    After every `window` courses, Gaussians are fitted to these and their progress. Each is then drawn from
    in proportion to its mean progress, except for the share `explore` of random courses.
    """

    def __init__(
        self, space: CourseSpace, size: int, seed: int, window: int = 250, explore: float = 0.2
    ) -> None:
        super().__init__(space, size, seed)
        check_count("window", window, 20, MEMORY)
        check_number("explore", explore, 0, 1)
        self._window, self._explore = window, explore
        # Rows of a point and its fitness; and of a point and its progress, since the last fit.
        self._history, self._recent = np.zeros((2, 0, SIDES + 1))
        self._means, self._covariances = np.zeros((0, SIDES + 1)), np.zeros((0, SIDES + 1, SIDES + 1))

    def pick(self, random: np.random.Generator) -> list[Pick]:
        points, progress = sample_points(random, self.size), self._means[:, -1].clip(min=0)
        if progress.any():
            chosen = random.choice(len(progress), self.size, p=progress / progress.sum())
            noise = np.linalg.cholesky(self._covariances)[chosen] @ random.normal(
                size=(self.size, SIDES + 1, 1)
            )
            drawn = inside((self._means[chosen] + noise[..., 0])[:, :SIDES])
            points = np.where(random.random((self.size, 1)) < self._explore, points, drawn)
        return picks_at(points)

    def learn(self, results: list[tuple[Pick, float]], random: np.random.Generator) -> None:
        rows = np.array([[*pick.point, round(fitness, 4)] for pick, fitness in results]).reshape(
            -1, SIDES + 1
        )
        if len(self._history):
            known = self._history[:, :SIDES]
            nearest = (np.square(known).sum(axis=1) - 2 * rows[:, :SIDES] @ known.T).argmin(axis=1)
            progress = np.abs(rows[:, -1] - self._history[nearest, -1])
            self._recent = np.vstack([self._recent, np.column_stack([rows[:, :SIDES], progress])])
        self._history = np.vstack([self._history, rows])[-MEMORY:]
        if len(self._recent) >= self._window:
            self._fit(int(random.integers(2**32)))
            self._recent = self._recent[:0]

    def save(self) -> JsonObject:
        arrays = (self._history, self._recent, self._means, self._covariances)
        return super().save() | {"arrays": [array.tolist() for array in arrays]}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        saved: Sequence[list[float]] = state["arrays"]
        self._history, self._recent, self._means = (np.reshape(each, (-1, SIDES + 1)) for each in saved[:3])
        self._covariances = np.reshape(saved[3], (-1, SIDES + 1, SIDES + 1))

    def _fit(self, seed: int) -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixtures = [
                GaussianMixture(count, tol=0.01, init_params="k-means++", reg_covar=1e-3, random_state=seed)
                for count in COMPONENTS
            ]
            best = min(mixtures, key=lambda mixture: mixture.fit(self._recent).aic(self._recent))
        self._means, self._covariances = best.means_, best.covariances_
