"""The distribution of terrain tasks, with one knob for difficulty."""

from dataclasses import dataclass, replace

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_choice, check_count, check_number
from coevo.core.seeds import MAX_SEED, generator
from coevo.terrain.builtin import SMOOTH
from coevo.terrain.course import MAX_CELLS, NUMBER_LIMITS, RANGE_LIMITS, Course, Profile, Range, checked_range
from coevo.terrain.task import RewardWeights, TerrainTask, Variation

# The course at difficulty 1. Every size falls in proportion to the easiest course's, at difficulty 0.
HARDEST = {
    "bike": replace(
        SMOOTH,
        noise=1.6,
        amplitude=2.5,
        gaps=(2, 4.5),
        stumps=(0.4, 0.9),
        stairs=(0.25, 0.6),
        structures=(0.5, 1.2),
    ),
    "walker": Course(
        noise=4,
        amplitude=2,
        gaps=(4, 6),
        stumps=(2, 4),
        stairs=(1, 2),
        stair_steps=(2, 6),
        structures=(1.5, 3),
    ),
}
EASIEST = {"bike": SMOOTH, "walker": Course(stair_steps=(1, 1))}
MAX_DIFFICULTY = 2
# What may grow apart from the rest.
SIZES = ("noise", "amplitude", "gaps", "stumps", "stairs", "structures")

# The box of teachers. Its sides are roughness, both ends of a gap, of a stump and of a stair, and the count
# of stairs. These are the largest sizes of the first four: on the walker, those of ACCEL's paper.
WIDEST = {"bike": (10, 20, 5, 5), "walker": (10, 10, 5, 5)}
WIDE_SIDES = 8
_NOISE, _OBSTACLES, _STEPS = 1, slice(4, 10), 10

# For each of a course's parameters: its size, and its limit. The number of stairs grows with their height.
_SIZE_OF = [0, 0, 1, 0, 2, 2, 3, 3, 4, 4, 4, 4, 5, 5, 0, 0]
_LIMITS = Course(MAX_CELLS, **{name: high for name, (_, high) in (NUMBER_LIMITS | RANGE_LIMITS).items()})  # type: ignore[arg-type]


def parameters_at(body: str, difficulties: Doubles) -> Doubles:
    """The parameters of courses, from rows that hold a difficulty for each of `SIZES`."""
    easiest, hardest = np.array([EASIEST[body].parameters, HARDEST[body].parameters])
    grown = easiest + difficulties[..., _SIZE_OF] * (hardest - easiest)
    return np.asarray(np.minimum(grown.round(6), _LIMITS.parameters))


def wide_parameters(body: str, points: Doubles) -> Doubles:
    """The parameters of courses, from rows of `WIDE_SIDES` coordinates."""
    sizes = points[..., :-1] * np.repeat(WIDEST[body], [1, 2, 2, 2])
    table = np.tile(np.array(EASIEST[body].parameters, np.float64), (*points.shape[:-1], 1))
    ends = np.sort(sizes[..., 1:].reshape(*points.shape[:-1], 3, 2))
    table[..., _NOISE], table[..., _OBSTACLES] = sizes[..., 0], ends.reshape(*points.shape[:-1], 6)
    # ACCEL's count of n, from 1 to 9, stands for up to n - 1 stairs.
    table[..., _STEPS], table[..., _STEPS + 1] = 1, np.maximum(1, np.round(8 * points[..., -1]))
    return table.round(6)


def course_at(body: str, difficulty: float, seed: int | None = None) -> Course:
    """The body's course of a difficulty from 0 to 2."""
    check_choice("body", body, HARDEST)
    check_number("difficulty", difficulty, 0, MAX_DIFFICULTY)
    return Course.from_parameters(parameters_at(body, np.full(len(SIZES), float(difficulty))).tolist(), seed)


@dataclass(frozen=True)
class TerrainDistribution:
    """Tasks of one body, with difficulties drawn evenly from a range.

    A `fixed` task is one course; otherwise each of its episodes has a new course of the task's difficulty.
    """

    body: str = "bike"
    difficulty: Range = (0.0, 1.0)
    fixed: bool = True
    reward: RewardWeights | None = None
    steps: int = 2000
    variation: Variation | None = None

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "difficulty", checked_range("difficulty", self.difficulty, 0, MAX_DIFFICULTY)
        )
        self.build(Course())

    def build(self, course: Course | Profile) -> TerrainTask:
        """The task with this course and this distribution's other settings."""
        return TerrainTask(self.body, course, self.reward, self.steps, self.variation)

    def sample(self, seed: int, index: int = 0) -> TerrainTask:
        """Task number `index` of a seed."""
        check_count("the seed", seed, 0, MAX_SEED)
        random = generator(seed, "terrain", index)
        difficulty, course_seed = random.uniform(*self.difficulty), int(random.integers(MAX_SEED))
        return self.build(course_at(self.body, difficulty, course_seed if self.fixed else None))
