"""The space of courses: a box whose sides are the sizes of a course."""

from dataclasses import dataclass

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_count, check_number
from coevo.core.seeds import MAX_SEED
from coevo.spaces.base import Box, Genes, inside
from coevo.terrain.builtin import BUILTIN
from coevo.terrain.course import Course, Profile
from coevo.terrain.sampling import MAX_DIFFICULTY, SIZES, WIDE_SIDES, parameters_at, wide_parameters
from coevo.terrain.task import RewardWeights, TerrainTask

MAX_EPISODE_STEPS = 10_000
# The share of the box that ACCEL's paper begins in.
SIMPLEST = 0.08


@dataclass(frozen=True)
class CourseSpace(Box):
    """Genes are a point and the seed of its ground.

    The box is the share `extent` of the widest one. With `reach`, it has a side for each of `SIZES` instead,
    up to that difficulty. A mutation moves a coordinate by up to `stride`. With `fresh`, the seed is None,
    and each episode has new ground.
    """

    family: str = "bike"
    reach: float | None = None
    episode_steps: int = 2000
    fresh: bool = True
    stride: float = 0.3
    extent: float = 1.0

    ability = "courses"
    solved_score = 1.0

    def __post_init__(self) -> None:
        if self.reach is not None:
            check_number("reach", self.reach, 0.01, MAX_DIFFICULTY)
        check_count("the steps of an episode", self.episode_steps, 1, MAX_EPISODE_STEPS)
        check_number("stride", self.stride, 0, 1)
        check_number("extent", self.extent, 0.01, 1)
        self.build(Course())
        object.__setattr__(self, "dimensions", WIDE_SIDES if self.reach is None else len(SIZES))
        object.__setattr__(self, "easy", np.zeros(self.dimensions))

    def sample(self, random: np.random.Generator) -> Genes:
        return self._draw(random, 1)

    def simplest(self, random: np.random.Generator) -> Genes:
        return self._draw(random, SIMPLEST)

    def mutate(self, genes: Genes, random: np.random.Generator) -> Genes:
        point = np.array(genes[0])
        point[random.integers(self.dimensions)] += random.uniform(-self.stride, self.stride)
        return [inside(point).tolist(), genes[1]]

    def task(self, genes: Genes) -> TerrainTask:
        return self.task_at(np.array(genes[0]), genes[1])

    def task_at(self, point: Doubles, seed: int | None = None) -> TerrainTask:
        return self.build(Course.from_parameters(self.parameters(point).tolist(), seed))

    def base_task(self) -> TerrainTask:
        """The smooth course that an agent is first trained on."""
        return self.build(BUILTIN[self.family].course)

    def parameters(self, points: Doubles) -> Doubles:
        if self.reach is None:
            return wide_parameters(self.family, self.extent * points)
        return parameters_at(self.family, self.reach * self.extent * points)

    def build(self, course: Course | Profile, reward: RewardWeights | None = None) -> TerrainTask:
        return TerrainTask(self.family, course, reward, self.episode_steps)

    def _draw(self, random: np.random.Generator, share: float) -> Genes:
        point = inside(self.sample_points(random, 1)[0] * share)
        return [point.tolist(), None if self.fresh else int(random.integers(MAX_SEED))]
