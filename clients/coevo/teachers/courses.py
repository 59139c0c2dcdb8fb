"""The courses that teachers choose among: a box with one side for each size of a course."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_number
from coevo.core.seeds import MAX_SEED
from coevo.terrain.course import Course, Profile
from coevo.terrain.sampling import MAX_DIFFICULTY, SIZES, parameters_at
from coevo.terrain.task import RewardWeights, TerrainTask

SIDES = len(SIZES)
SIMPLE = 0.15


@dataclass(frozen=True)
class CourseSpace:
    """A point has a value from 0 to 1 for each of `SIZES`, where 1 is that size at the difficulty `reach`."""

    body: str = "bike"
    reach: float = 1.0
    steps: int = 2000

    def __post_init__(self) -> None:
        check_number("reach", self.reach, 0.01, MAX_DIFFICULTY)
        self.build(Course())

    def parameters(self, points: Doubles) -> Doubles:
        return parameters_at(self.body, self.reach * points)

    def build(self, course: Course | Profile, reward: RewardWeights | None = None) -> TerrainTask:
        return TerrainTask(self.body, course, reward, self.steps)

    def task(self, point: Doubles, ground: int | None = None) -> TerrainTask:
        """The task at a point. Without a seed for its `ground`, each episode has a new course."""
        return self.build(Course.from_parameters(self.parameters(point).tolist(), ground))


def sample_points(random: np.random.Generator, count: int) -> Doubles:
    return inside(random.random((count, SIDES)))


def inside(points: Doubles) -> Doubles:
    """The nearest points in the box. Three decimals keep task files and checkpoints short."""
    return np.asarray(points.clip(0, 1).round(3))


@dataclass(frozen=True)
class CourseLevels:
    """`Levels` whose genes are a point and the seed of its ground, which is None with `fresh`.

    An edit moves one size by up to `stride`.
    """

    space: CourseSpace
    fresh: bool
    stride: float

    def __post_init__(self) -> None:
        check_number("stride", self.stride, 0, 1)

    def sample(self, random: np.random.Generator, simple: bool) -> list[Any]:
        point = inside(sample_points(random, 1)[0] * (SIMPLE if simple else 1))
        return [point.tolist(), None if self.fresh else int(random.integers(MAX_SEED))]

    def edit(self, genes: list[Any], random: np.random.Generator) -> list[Any]:
        point = np.array(genes[0])
        point[random.integers(SIDES)] += random.uniform(-self.stride, self.stride)
        return [inside(point).tolist(), genes[1]]

    def task(self, genes: list[Any]) -> TerrainTask:
        return self.space.task(np.array(genes[0]), genes[1])
