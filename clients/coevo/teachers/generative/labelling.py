"""The curriculum paper's first step: label sampled courses with the agent, and group them by thirds."""

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Doubles
from coevo.core.errors import check_count, check_number
from coevo.core.seeds import MAX_SEED
from coevo.records.content import JsonObject
from coevo.spaces.base import Box
from coevo.teachers.points import Pick, PointTeacher

CLASSES = ("easy", "medium", "hard")
FIRST_LABELS = 100
WINDOW = 2000
RAMP = 6

Classes = NDArray[np.intp]


def thirds(progress: Doubles) -> Classes:
    """Each course's index in `CLASSES`, by its rank among these. Of equals, the earlier counts as easier."""
    return np.argsort(np.argsort(-progress, kind="stable")) * len(CLASSES) // len(progress)


class LabellingTeacher(PointTeacher):
    """Each round, the agent plays `labels` sampled courses. It trains on those of the wanted classes.

    Fitness must be the agent's progress. Over the first rounds the wanted classes move from all easy to the
    shares `medium` and `hard`. A candidate's species is its class, from 1, or 0 if it is only labelled.
    """

    def __init__(
        self,
        space: Box,
        size: int,
        seed: int,
        labels: int = 16,
        medium: float = 0.4,
        hard: float = 0.4,
    ) -> None:
        super().__init__(space, size, seed)
        check_count("labels", labels, 1, 500)
        check_number("medium", medium, 0, 1)
        check_number("hard", hard, 0, 1 - medium + 1e-9)
        self._samples, self._shares = labels, np.array([medium, hard])
        self.labels: list[tuple[Pick, float]] = []

    def generate(self, classes: Classes, random: np.random.Generator) -> list[Pick]:
        """A course of each class. Here these are the latest labelled ones, with new ground."""
        sampled = [label for label in self.labels if not label[0].train][-max(FIRST_LABELS, 3 * self.size) :]
        chosen = choose(classes, np.array([progress for _, progress in sampled]), random)
        return [Pick(sampled[place][0].point) for place in chosen]

    def pick(self, random: np.random.Generator) -> list[Pick]:
        ready = sum(not pick.train for pick, _ in self.labels) >= len(CLASSES)
        picks = sample_picks(self.space, random, self._samples if ready else FIRST_LABELS)
        if ready:
            harder = self._shares * min(1, (self.generation - 1) / RAMP)
            classes = np.searchsorted(1 - harder.sum() + np.array([0, harder[0]]), random.random(self.size))
            for wanted, pick in zip(classes.tolist(), self.generate(classes, random), strict=True):
                picks.append(pick._replace(species=wanted + 1, train=True))
        return picks

    def learn(self, results: list[tuple[Pick, float]], random: np.random.Generator) -> None:
        self.labels = [*self.labels, *((pick, round(min(1, value), 4)) for pick, value in results)][-WINDOW:]

    def save(self) -> JsonObject:
        return super().save() | {"labels": self.labels}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        self.labels = [(Pick(*pick), progress) for pick, progress in state["labels"]]


def sample_picks(space: Box, random: np.random.Generator, count: int) -> list[Pick]:
    """Uniformly random courses with fixed ground, to be played and not trained on."""
    points, seeds = space.sample_points(random, count), random.integers(MAX_SEED, size=count)
    return [
        Pick(point, seed, train=False) for point, seed in zip(points.tolist(), seeds.tolist(), strict=True)
    ]


def choose(classes: Classes, progress: Doubles, random: np.random.Generator) -> list[int]:
    """For each wanted class, the place of a course in that third. None repeats while others are left."""
    found, chosen = thirds(progress), np.zeros(len(classes), np.intp)
    for each in range(len(CLASSES)):
        wanted = classes == each
        chosen[wanted] = np.resize(random.permutation(np.flatnonzero(found == each)), wanted.sum())
    return list(chosen.tolist())
