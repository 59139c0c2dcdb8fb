"""The frozen validation and test suites of the bike and the walker. No teacher sees or changes them."""

from functools import cache

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED, generator
from coevo.terrain.builtin import BUILTIN
from coevo.terrain.sampling import course_at
from coevo.terrain.scoring import score
from coevo.terrain.task import TerrainTask

LEVELS = 9
# The difficulty of the last level, at which pre-trained agents reach about a fifth of the distance.
HARDEST_LEVEL = {"bike": 1.0, "walker": 0.45}
# Times the last level's difficulty. It tells apart agents that finish every level, and counts in no mean.
BEYOND = 1.5
COURSES = {"validation": 64, "test": 100}


@cache
def suite_tasks(body: str) -> tuple[TerrainTask, ...]:
    """The base course, the levels at even steps of difficulty, and a course beyond them."""
    difficulties = HARDEST_LEVEL[body] * np.append(np.arange(1, LEVELS + 1) / LEVELS, BEYOND)
    return BUILTIN[body], *(TerrainTask(body, course_at(body, each)) for each in difficulties)


def suite_progress(body: str, suite: str, policy: Population, courses: int | None = None) -> Doubles:
    """Mean progress on each of `suite_tasks`, over the suite's first `courses` or all. A seed fixes each."""
    means = []
    for level, task in enumerate(suite_tasks(body)):
        seeds = generator("course suite", body, suite, level).integers(MAX_SEED, size=COURSES[suite])
        means.append(score(task, policy, seeds[:courses]).progress.mean())
    return np.array(means)
