"""How good a run's CNN or GAN is at its own job, on courses that it never saw. Nothing here feeds back."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import spearmanr

from coevo.core.arrays import Doubles
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED, generator
from coevo.learners.base import Lesson, RunContext
from coevo.loop.run import Loop
from coevo.loop.settings import RunSettings
from coevo.records.candidates import Candidate
from coevo.records.content import JsonObject
from coevo.spaces.courses import CourseSpace
from coevo.teachers.generative.cnn import CnnTeacher, pictures_of
from coevo.teachers.generative.gan import GanTeacher
from coevo.teachers.generative.labelling import CLASSES, Classes, choose, sample_picks
from coevo.teachers.generative.regression import regress
from coevo.terrain.scoring import score

RIDES = 8
GROUNDS = 64


def check_generator(
    settings: RunSettings, checkpoint: bytes, policies: Population, courses: int
) -> dict[str, JsonObject]:
    """Figures by method, from so many `courses`. `policies` are those that may finish a generated course."""
    loop = Loop(settings, RunContext("checks"))
    loop.restore(checkpoint)
    random = generator(settings.seed, "checks")
    if isinstance(teacher := loop.teacher, CnnTeacher):
        return _check_cnn(loop, teacher, courses, random)
    assert isinstance(teacher, GanTeacher)
    [(_, agent)] = loop.learner.examinations()
    return _check_gan(teacher, agent, policies, courses, random)


def _check_cnn(
    loop: Loop, teacher: CnnTeacher, courses: int, random: np.random.Generator
) -> dict[str, JsonObject]:
    """The CNN beside a regression on the same labels. The truth is the mean of several episodes."""
    picks = sample_picks(teacher.space, random, courses)
    tasks = [teacher.space.task_at(np.array(pick.point), pick.seed) for pick in picks]
    candidates = [Candidate(key, task, train=False) for key, task in enumerate(tasks)]
    lesson = Lesson(loop.round, candidates, {}, None, loop.spent, loop.settings.steps)
    rides = [loop.learner.attempt(lesson)[0] for _ in range(RIDES)]
    truth = np.array([[each[key].score for key in range(courses)] for each in rides]).mean(axis=0)
    predictions = {
        "cnn": teacher.network.predict(pictures_of(teacher.space, picks)),
        "regression": regress(teacher.labels)(np.array([pick.point for pick in picks])).clip(0, 1),
    }
    return {
        method: {
            "rank_correlation": float(spearmanr(predicted, truth).statistic)
            if np.ptp(predicted) and np.ptp(truth)
            else 0.0,
            "mean_error": float(np.abs(predicted - truth).mean()),
        }
        for method, predicted in predictions.items()
    }


def _check_gan(
    teacher: GanTeacher, agent: Population, policies: Population, courses: int, random: np.random.Generator
) -> dict[str, JsonObject]:
    """The GAN beside rejection sampling by the same regression, which keeps one sample in three."""
    space = teacher.space
    assert isinstance(space, CourseSpace)

    def measure(points: Doubles) -> Doubles:
        seeds = random.integers(MAX_SEED, size=(len(points), GROUNDS))
        means = [
            score(space.task_at(each), agent, own).progress.mean()
            for each, own in zip(points, seeds, strict=True)
        ]
        # Ties fall in any order, so that a class is never given the benefit of the doubt.
        return np.asarray(np.array(means) + random.uniform(0, 1e-9, len(points)))

    def finishes(point: Doubles) -> bool:
        task = space.task_at(point, int(random.integers(MAX_SEED)))
        return bool(score(task, policies, [0]).progress.max() >= 1)

    uniform = space.sample_points(random, courses)
    measured = measure(uniform)
    bounds = np.quantile(measured, [2 / 3, 1 / 3])
    usual = _spacing(uniform, np.digitize(measured, bounds))
    wanted = np.arange(courses) % len(CLASSES)
    samples = space.sample_points(random, len(CLASSES) * courses)
    methods = {
        "gan": np.array([pick.point for pick in teacher.generate(wanted, random)]),
        "rejection": samples[choose(wanted, regress(teacher.labels)(samples), random)],
    }
    return {
        method: {
            "in_class": float((np.digitize(measure(points), bounds) == wanted).mean()),
            "finished": float(np.mean([finishes(point) for point in points])),
            "diversity": _spacing(points, wanted) / usual,
        }
        for method, points in methods.items()
    }


def _spacing(points: Doubles, classes: Classes) -> float:
    """The mean distance to the nearest other point of the same class, which a collapse takes to 0."""
    groups = [points[classes == each] for each in range(len(CLASSES))]
    return float(np.mean([np.mean(KDTree(group).query(group, [2])[0]) for group in groups]))
