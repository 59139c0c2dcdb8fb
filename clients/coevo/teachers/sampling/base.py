"""The frame of teachers that keep a distribution, and the uniform one."""

import base64
from abc import abstractmethod

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.teachers.points import Pick, PointTeacher, picks_at


class SamplingTeacher(PointTeacher):
    """It can give any number of points, and a result is as useful when it comes late. Fitness is a score."""

    @abstractmethod
    def draw(self, random: np.random.Generator, count: int) -> Doubles:
        """So many points, of which only the first may be played. It must change nothing that is saved."""

    @abstractmethod
    def observe(self, points: Doubles, scores: Doubles, random: np.random.Generator) -> None:
        """Take in the scores at some points, oldest first. NaN is for a task that could not be built."""

    def pick(self, random: np.random.Generator) -> list[Pick]:
        return picks_at(self.draw(random, self.size))

    def learn(self, results: list[tuple[Pick, float]], random: np.random.Generator) -> None:
        points = np.reshape([pick.point for pick, _ in results], (-1, self.space.dimensions))
        self.observe(points, np.array([value for _, value in results]), random)


class UniformTeacher(SamplingTeacher):
    """The whole box, evenly."""

    def draw(self, random: np.random.Generator, count: int) -> Doubles:
        return self.space.sample_points(random, count)

    def observe(self, points: Doubles, scores: Doubles, random: np.random.Generator) -> None:
        """It learns nothing."""


def pack(rows: Floats) -> str:
    """An array for a saved state. Writing each number as JSON would take longer than the teaching."""
    return base64.b64encode(rows.astype("<f4").tobytes()).decode()


def unpack(text: str, columns: int) -> Floats:
    return np.frombuffer(base64.b64decode(text), "<f4").reshape(-1, columns).astype(np.float32)
