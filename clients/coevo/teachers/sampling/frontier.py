"""The default teacher of parameters: tasks on the edge of what the learner can do, and some behind it."""

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.records.content import JsonObject
from coevo.spaces.base import Box
from coevo.teachers.sampling.base import SamplingTeacher, pack, unpack

# The latest results that are kept. One's weight falls by e over this share of all so far, or over this many.
MEMORY, AGEING, SHORTEST_AGE = 512, 0.08, 32
# The candidates that are judged for each draw, and the share of them that are samples of the whole box.
POOL, SAMPLED = 384, 0.25
# The others lie so far from a solved point, and have up to this share of their coordinates drawn anew.
SHORTEST_STEP, LONGEST_STEP, REDRAWN = 0.03, 0.5, 0.15
# Results nearer than this count alike in an estimate.
BLUR = 0.04
# How much a task that is always solved is worth, beside one that is solved half of the time.
REHEARSAL = 0.02
# The share of draws that take no account of the results, and the noise that keeps the others apart.
EXPLORATION, JITTER = 0.05, 0.01
# Until something scores, draws spread from the easy point, and reach the whole box after so many results.
OPENING = 256
# A coordinate's relevance is judged over so many stretches, and is never under this share of the mean.
BINS, LEAST_RELEVANCE = 4, 0.05


class FrontierTeacher(SamplingTeacher):
    """Estimates each candidate's success p from the results near it, and draws by the square of p(1 - p).

    Success is the square of the score, so that a task which always earns half marks does not pass for an
    edge. Distances go by the coordinates that matter to the results, so idle ones cost little. Solved tasks
    keep a small share of the draws. If the learner forgets them, their p falls and their share grows.
    """

    def __init__(self, space: Box, size: int, seed: int) -> None:
        super().__init__(space, size, seed)
        # Rows of a point and its success, from the oldest.
        self._memory = np.empty((0, space.dimensions + 1), np.float32)
        self._seen = 0

    def draw(self, random: np.random.Generator, count: int) -> Doubles:
        points, success = self._memory[:, :-1], np.nan_to_num(self._memory[:, -1])
        if not success.any():
            return self._opening(random, count)
        ages = np.arange(len(points), dtype=np.float32)[::-1]
        recency = np.exp(-ages / max(SHORTEST_AGE, AGEING * self._seen))
        scales = _relevance(points, success)
        merit = recency * np.square(success / success.max(), dtype=np.float64)
        parents = points[random.choice(len(points), POOL, p=merit / merit.sum())]
        pool = self._vary(random, parents, scales)
        worth = self._worth((pool * scales).astype(np.float32), points * scales, recency)
        drawn = pool[random.choice(POOL, count, p=worth / worth.sum())]
        drawn = (drawn + random.normal(0, JITTER, drawn.shape)).clip(0, 1)
        exploring = random.random((count, 1)) < EXPLORATION
        return np.where(exploring, self.space.sample_points(random, count), drawn)

    def observe(self, points: Doubles, scores: Doubles, random: np.random.Generator) -> None:
        rows = np.column_stack([points, np.square(scores.clip(0, 1))]).astype(np.float32)
        self._memory = np.vstack([self._memory, rows])[-MEMORY:]
        self._seen += len(rows)

    def save(self) -> JsonObject:
        return super().save() | {"memory": pack(self._memory), "seen": self._seen}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        self._memory, self._seen = unpack(state["memory"], self._memory.shape[1]), state["seen"]

    def _opening(self, random: np.random.Generator, count: int) -> Doubles:
        anywhere, easy = self.space.sample_points(random, count), self.space.easy
        reach = np.square(random.random((count, 1))) * min(1, 0.2 + self._seen / OPENING)
        # The hint may be wrong, so some draws soon ignore it.
        reach[random.random(count) < min(0.5, self._seen / OPENING)] = 1
        return np.where(np.isnan(easy), anywhere, easy + reach * (anywhere - easy))

    def _vary(self, random: np.random.Generator, parents: Floats, scales: Floats) -> Doubles:
        steps = SHORTEST_STEP * (LONGEST_STEP / SHORTEST_STEP) ** random.random((POOL, 1))
        moved = parents + steps * random.normal(size=parents.shape) / (scales * len(scales) ** 0.5)
        # A step out of the box stops halfway to the side, or draws would pile up there.
        moved = np.where((moved < 0) | (moved > 1), (parents + moved.clip(0, 1)) / 2, moved)
        redrawn = random.random(parents.shape) < REDRAWN * random.random((POOL, 1))
        redrawn[: int(SAMPLED * POOL)] = True
        return np.where(redrawn, self.space.sample_points(random, POOL), moved)

    def _worth(self, candidates: Floats, known: Floats, recency: Floats) -> Doubles:
        """Results weigh by a power of their distance, which needs no bandwidth to suit the dimensions."""
        weights = candidates @ (-2 * known.T)
        weights += np.square(known).sum(axis=1)
        weights += np.square(candidates).sum(axis=1, keepdims=True) + BLUR**2
        nearest = weights.min(axis=1, keepdims=True)
        np.divide(nearest, weights, out=weights)
        # Far results count for nothing anyway, and their powers would be slow subnormal numbers.
        np.maximum(weights, 0.01, out=weights)
        for _ in range(3):
            np.square(weights, out=weights)
        success = self._memory[:, -1]
        columns = np.column_stack([np.ones_like(success), ~np.isnan(success), np.nan_to_num(success)])
        total, built, solved = (weights @ (columns * recency[:, None])).T.astype(np.float64) + 1e-30
        chance = np.minimum(solved / built, 1)
        learnability = np.square(4 * chance * (1 - chance)) + REHEARSAL * np.square(chance)
        # The distance to the nearest result keeps draws from crowding where the pool does.
        return np.asarray(learnability * np.square(built / total) * np.sqrt(nearest[:, 0]) + 1e-300)


def _relevance(points: Floats, success: Floats) -> Floats:
    """A scale for each coordinate, from the variance of success that it explains. Their squares sum to 1."""
    dimensions = points.shape[1]
    cells = (np.minimum(points * BINS, BINS - 1).astype(int) + BINS * np.arange(dimensions)).ravel()
    counts = np.bincount(cells, minlength=BINS * dimensions)
    totals = np.bincount(cells, np.repeat(success - success.mean(), dimensions), BINS * dimensions)
    explained = (np.square(totals) / (counts + BINS)).reshape(dimensions, BINS).sum(axis=1) + 1e-30
    shares = LEAST_RELEVANCE + explained / explained.mean()
    return np.asarray(np.sqrt(shares / shares.sum()), np.float32)
