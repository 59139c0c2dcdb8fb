"""ALP-GMM (Portelas et al., 2019): more tasks where the agent's results are changing most."""

import warnings
from collections.abc import Sequence

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_count, check_number, missing_extra
from coevo.records.content import JsonObject
from coevo.spaces.base import Box, inside
from coevo.teachers.sampling.base import SamplingTeacher

try:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture
except ImportError as error:
    raise missing_extra("the teacher alp-gmm", "sklearn") from error

COMPONENTS = range(2, 11)
MEMORY = 10_000


class AlpGmmTeacher(SamplingTeacher):
    """A task's learning progress is the absolute change in fitness from the nearest earlier task.

    After every `window` tasks, Gaussians are fitted to these and their progress. Each is then drawn from
    in proportion to its mean progress, except for the share `explore` of random tasks.
    """

    def __init__(self, space: Box, size: int, seed: int, window: int = 250, explore: float = 0.2) -> None:
        super().__init__(space, size, seed)
        check_count("window", window, 20, MEMORY)
        check_number("explore", explore, 0, 1)
        self._window, self._explore = window, explore
        self._columns = columns = space.dimensions + 1
        # Rows of a point and its fitness; and of a point and its progress, since the last fit.
        self._history, self._recent = np.zeros((2, 0, columns))
        self._means, self._covariances = np.zeros((0, columns)), np.zeros((0, columns, columns))

    def draw(self, random: np.random.Generator, count: int) -> Doubles:
        points, progress = self.space.sample_points(random, count), self._means[:, -1].clip(min=0)
        if progress.any():
            chosen = random.choice(len(progress), count, p=progress / progress.sum())
            normal = random.normal(size=(count, self._columns, 1))
            noise = np.linalg.cholesky(self._covariances)[chosen] @ normal
            drawn = inside((self._means[chosen] + noise[..., 0])[:, :-1])
            points = np.where(random.random((count, 1)) < self._explore, points, drawn)
        return points

    def observe(self, points: Doubles, scores: Doubles, random: np.random.Generator) -> None:
        rows = np.column_stack([points, [round(score, 4) for score in np.nan_to_num(scores).tolist()]])
        if len(self._history):
            known = self._history[:, :-1]
            nearest = (np.square(known).sum(axis=1) - 2 * rows[:, :-1] @ known.T).argmin(axis=1)
            progress = np.abs(rows[:, -1] - self._history[nearest, -1])
            self._recent = np.vstack([self._recent, np.column_stack([rows[:, :-1], progress])])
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
        self._history, self._recent, self._means = (
            np.reshape(each, (-1, self._columns)) for each in saved[:3]
        )
        self._covariances = np.reshape(saved[3], (-1, self._columns, self._columns))

    def _fit(self, seed: int) -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixtures = [
                GaussianMixture(count, tol=0.01, init_params="k-means++", reg_covar=1e-3, random_state=seed)
                for count in COMPONENTS
            ]
            best = min(mixtures, key=lambda mixture: mixture.fit(self._recent).aic(self._recent))
        self._means, self._covariances = best.means_, best.covariances_
