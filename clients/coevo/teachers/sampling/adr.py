"""Automatic domain randomisation (OpenAI et al., 2019): bounds that widen with success."""

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_count, check_number
from coevo.records.content import JsonObject
from coevo.spaces.base import Box
from coevo.teachers.sampling.base import SamplingTeacher

PINNED = 0.5
# A bound moves out above the first mean score on it, and in under the second.
WIDEN, NARROW = 0.7, 0.3


class AdrTeacher(SamplingTeacher):
    """Draws evenly between bounds, and pins one coordinate of every other point to one of its bounds.

    After `window` results there, the bound moves by `step`. The bounds begin at the easy point, or in the
    middle if there is none. Where only some coordinates have an easy value, the others begin wide open.
    """

    def __init__(self, space: Box, size: int, seed: int, step: float, window: int) -> None:
        super().__init__(space, size, seed)
        check_number("step", step, 0.001, 1)
        check_count("window", window, 1, 10_000)
        self._step, self._window = step, window
        unknown = np.isnan(space.easy)
        ends = [[0.5], [0.5]] if unknown.all() else [[0.0], [1.0]]
        # Each array has a row for the lower bounds, and one for the upper.
        self._first = np.where(unknown, ends, space.easy)
        self._bounds = self._first.copy()
        self._totals, self._counts = np.zeros((2, *self._bounds.shape))

    def draw(self, random: np.random.Generator, count: int) -> Doubles:
        low, high = self._bounds
        points = low + (high - low) * self.space.sample_points(random, count)
        # A bound that began at the box's side has nowhere to go.
        movable = np.argwhere(self._first != [[0], [1]])
        if len(movable):
            rows = np.flatnonzero(random.random(count) < PINNED)
            sides, columns = random.choice(movable, len(rows)).T
            points[rows, columns] = self._bounds[sides, columns]
        return np.asarray(points)

    def observe(self, points: Doubles, scores: Doubles, random: np.random.Generator) -> None:
        # A late result on a bound that has moved since says nothing of the new one.
        pinned = np.abs(points[:, None] - self._bounds) < 1e-6
        self._counts += pinned.sum(axis=0)
        self._totals += np.tensordot(np.nan_to_num(scores), pinned, 1)
        means, judged = self._totals / np.maximum(self._counts, 1), self._counts >= self._window
        outward = judged * self._step * ((means >= WIDEN) * 1.0 - (means <= NARROW))
        self._bounds[0] = (self._bounds[0] - outward[0]).clip(0, self._first[0])
        self._bounds[1] = (self._bounds[1] + outward[1]).clip(self._first[1], 1)
        self._totals[judged] = self._counts[judged] = 0

    def save(self) -> JsonObject:
        return super().save() | {"arrays": np.array([self._bounds, self._totals, self._counts]).tolist()}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        self._bounds, self._totals, self._counts = np.array(state["arrays"])
