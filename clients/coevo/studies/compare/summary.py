"""The figures of a comparison. Every interval is a 95% bootstrap interval over the suite's tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from coevo.core.arrays import Doubles
from coevo.studies.statistics import bootstrap_interval
from coevo.studies.suites.curves import grid
from coevo.studies.suites.entries import TaskResult
from coevo.studies.suites.scoring import SuiteTask

Interval = Sequence[float] | None


@dataclass(frozen=True)
class Contestant:
    """A learner's results by task id. One that is known only by its evaluations has no more than those."""

    learner: str
    results: Mapping[str, TaskResult]
    run: str | None = None
    budget: int | None = None
    seeds: int | None = None


@dataclass(frozen=True)
class LearnerResult:
    """`scores` holds each task's mean over the seeds, and `seed_range` the worst and the best seed's mean.

    `behind` is the gap to the best learner, taken task by task. `tic` is the mean of the `tic_tasks` that
    have one. `steps` is the mean for one task and seed. `curve` has the lists `steps` and `score` and, with
    several tasks, `low` and `high`.
    """

    learner: str
    run: str | None
    score: float
    interval: Interval
    seeds: int | None
    seed_range: Interval
    behind: float
    behind_interval: Interval
    tic: float | None
    tic_interval: Interval
    tic_tasks: int
    steps: int | None
    over_budget: bool
    curve: dict[str, list[float]] | None
    scores: dict[str, float]


def summarise(
    contestants: Sequence[Contestant], suite: Sequence[SuiteTask], budget: int, seed: int
) -> list[LearnerResult]:
    """From the best. Scores are on the suite's own frozen scales."""
    scores = {
        each.learner: np.array([own.score(fmean(each.results[own.task.id].returns)) for own in suite])
        for each in contestants
    }
    ranked = sorted(contestants, key=lambda each: (-scores[each.learner].mean(), each.learner))
    best = scores[ranked[0].learner]
    return [_result(each, scores[each.learner], best, suite, budget, seed) for each in ranked]


def result_rows(results: Sequence[LearnerResult]) -> list[dict[str, str]]:
    """A row of text for each learner."""
    return [
        {
            "learner": each.learner,
            "score": _text(each.score, each.interval, "z.3f"),
            "behind the best": _text(each.behind, each.behind_interval, "z.3f") if place else "-",
            "seeds": str(each.seeds or "-"),
            "worst to best seed": _span(each.seed_range, "z.3f") if each.seed_range else "-",
            "TIC": _text(each.tic, each.tic_interval, ".0%"),
            "steps": _text(each.steps, None, ",") + " (over budget)" * each.over_budget,
        }
        for place, each in enumerate(results)
    ]


def _text(value: float | None, interval: Interval, form: str) -> str:
    if value is None:
        return "-"
    return f"{value:{form}}" + (f" ({_span(interval, form)})" if interval else "")


def _span(ends: Sequence[float], form: str) -> str:
    return " to ".join(format(end, form) for end in ends)


def _result(
    contestant: Contestant, scores: Doubles, best: Doubles, suite: Sequence[SuiteTask], budget: int, seed: int
) -> LearnerResult:
    results = [contestant.results[each.task.id] for each in suite]
    tic = [each.tic for each in results if each.tic is not None]
    steps = [each.steps for each in results if each.steps is not None]
    seed_range = None
    if contestant.seeds and contestant.seeds > 1:
        by_task = [each.scale.scores(np.array(own.returns)) for each, own in zip(suite, results, strict=True)]
        by_seed = np.mean(by_task, axis=0)
        seed_range = float(by_seed.min()), float(by_seed.max())
    return LearnerResult(
        learner=contestant.learner,
        run=contestant.run,
        score=float(scores.mean()),
        interval=bootstrap_interval(scores, seed=seed),
        seeds=contestant.seeds,
        seed_range=seed_range,
        behind=float((best - scores).mean()),
        behind_interval=bootstrap_interval(best - scores, seed=seed),
        tic=fmean(tic) if tic else None,
        tic_interval=bootstrap_interval(tic, seed=seed),
        tic_tasks=len(tic),
        steps=round(fmean(steps)) if steps else None,
        over_budget=any(each > budget for each in steps),
        curve=_curve([each.curve for each in results if each.curve], contestant.budget, seed),
        scores={each.task.id: float(score) for each, score in zip(suite, scores, strict=True)},
    )


def _curve(curves: Sequence[list[float]], budget: int | None, seed: int) -> dict[str, list[float]] | None:
    if not curves or budget is None:
        return None
    values = np.array(curves)
    lines = {"steps": grid(budget), "score": values.mean(axis=0)}
    if len(values) > 1:
        lines["low"], lines["high"] = np.array([bootstrap_interval(each, seed=seed) for each in values.T]).T
    # Rounded, so that the curves of all the learners fit in a round's statistics.
    return {name: line.round(4).tolist() for name, line in lines.items()}
