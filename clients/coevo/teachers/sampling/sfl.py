"""Sampling for learnability (Rutherford et al., 2024): tasks that are sometimes solved, and sometimes not."""

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_count
from coevo.records.content import JsonObject
from coevo.spaces.base import Box
from coevo.teachers.sampling.base import SamplingTeacher, pack, unpack

# The points whose results are remembered, for each one in the buffer.
REMEMBERED = 8


class SflTeacher(SamplingTeacher):
    """Half of the points are from a `buffer` of those whose mean score p has the highest p(1 - p).

    The others are new samples, each given `repeats` times. A mean is over about twice as many latest results.
    """

    def __init__(self, space: Box, size: int, seed: int, buffer: int, repeats: int) -> None:
        super().__init__(space, size, seed)
        check_count("buffer", buffer, 1, 1000)
        check_count("repeats", repeats, 1, 100)
        self._buffer, self._repeats = buffer, repeats
        # Rows of a point, its mean score and the weight of that, from the one played longest ago.
        self._known = np.empty((0, space.dimensions + 2), np.float32)

    def draw(self, random: np.random.Generator, count: int) -> Doubles:
        points = np.repeat(self.space.sample_points(random, count), self._repeats, axis=0)[:count]
        learnability = self._known[:, -2] * (1 - self._known[:, -2])
        best = np.argsort(-learnability, kind="stable")[: min(self._buffer, np.count_nonzero(learnability))]
        if len(best):
            replayed = np.arange(count) // self._repeats % 2 == 1
            points[replayed] = self._known[random.choice(best, replayed.sum()), :-2]
        return points

    def observe(self, points: Doubles, scores: Doubles, random: np.random.Generator) -> None:
        known = {row[:-2].tobytes(): row for row in self._known}
        for point, score in zip(points.astype(np.float32), np.nan_to_num(scores).clip(0, 1), strict=True):
            row = known.pop(point.tobytes(), np.append(point, np.zeros(2, np.float32)))
            row[-1] = min(row[-1] + 1, 2 * self._repeats)
            row[-2] += (score - row[-2]) / row[-1]
            known[point.tobytes()] = row
        rows = np.array(list(known.values()), np.float32).reshape(-1, self._known.shape[1])
        self._known = rows[-REMEMBERED * self._buffer :]

    def save(self) -> JsonObject:
        return super().save() | {"known": pack(self._known)}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        self._known = unpack(state["known"], self._known.shape[1])
