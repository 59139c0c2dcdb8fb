"""The frozen validation and test suites of the bike and the walker. No teacher sees or changes them."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED, generator
from coevo.terrain.builtin import BUILTIN
from coevo.terrain.course import Course
from coevo.terrain.sampling import EASIEST, course_at
from coevo.terrain.scoring import score
from coevo.terrain.task import TerrainTask

KINDS = ("roughness", "gaps", "stumps", "stairs", "mixed")
# Each kind's three sizes. The walker's hold ACCEL's tests: roughness 5, gaps of 5, stumps and stairs of 2.
SIZES: dict[str, dict[str, tuple[float, ...]]] = {
    "walker": {"roughness": (3, 5, 7), "gaps": (3, 4, 5), "stumps": (1.5, 2, 2.5), "stairs": (1, 1.5, 2)},
    "bike": {"roughness": (2, 3, 4), "gaps": (6, 8, 10), "stumps": (1, 1.4, 1.8), "stairs": (0.6, 0.9, 1.2)},
}
STAIR_STEPS = (1, 4)
# Times the sizes of the last level. It tells apart agents that finish every level, and counts in no mean.
BEYOND = 1.25
VERSION = 2
COURSES = {1: {"validation": 64, "test": 100}, VERSION: {"validation": 16, "test": 64}}
# Version 1, which the runs of release 0.2.0 go on with, has nine even steps of difficulty and one beyond.
_FIRST_HARDEST, _FIRST_STEPS = {"bike": 1.0, "walker": 0.45}, np.append(np.arange(1, 10) / 9, 1.5)


@cache
def suite_tasks(body: str, version: int = VERSION) -> tuple[TerrainTask, ...]:
    """The base course, three levels of each of the `KINDS`, and a mixture beyond them."""
    sizes = SIZES[body]
    courses = [_course(body, **{kind: size}) for kind in sizes for size in sizes[kind]]
    grades = [*zip(*sizes.values(), strict=True), [BEYOND * each[-1] for each in sizes.values()]]
    # Roughness adds to every obstacle, so a mixture has half of it.
    courses += [_course(body, rough / 2, *obstacles, least=0.5) for rough, *obstacles in grades]
    if version == 1:
        courses = [course_at(body, each) for each in _FIRST_HARDEST[body] * _FIRST_STEPS]
    return BUILTIN[body], *(TerrainTask(body, each) for each in courses)


def suite_figures(
    body: str, suite: str, policy: Population, courses: int | None = None, version: int = VERSION
) -> dict[str, Any]:
    """Shares of the distance, on the first `courses` of each of `suite_tasks` or all. A seed fixes each."""
    progress = []
    for level, task in enumerate(suite_tasks(body, version)):
        seeds = generator("course suite", body, suite, level).integers(MAX_SEED, size=COURSES[version][suite])
        progress.append(score(task, policy, seeds[:courses]).progress[0])
    levels = np.array(progress[1:-1])
    kinds = zip(KINDS, np.split(levels, len(KINDS)), strict=True) if version > 1 else ()
    return {
        "progress": float(levels.mean()),
        "levels": levels.mean(axis=1).tolist(),
        "kinds": {kind: float(own.mean()) for kind, own in kinds},
        "worst_tenth": float(np.sort(levels, axis=None)[: -(-levels.size // 10)].mean()),
        "base": float(progress[0].mean()),
        "beyond": float(progress[-1].mean()),
    }


def _course(
    body: str,
    roughness: float = 0,
    gaps: float = 0,
    stumps: float = 0,
    stairs: float = 0,
    *,
    least: float = 1,
) -> Course:
    """Obstacles run from the share `least` of their size up to it."""
    return replace(
        EASIEST[body],
        noise=roughness,
        gaps=(least * gaps, gaps),
        stumps=(least * stumps, stumps),
        stairs=(least * stairs, stairs),
        stair_steps=STAIR_STEPS,
    )
