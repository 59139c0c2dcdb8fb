"""What a reward study found: TIC by treatment, and the effects of task and treatment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from coevo.core.tic import THRESHOLD, time_in_convergence
from coevo.studies.rewards.study import Assessed
from coevo.studies.statistics import Effect, anova, bootstrap_interval

THRESHOLDS = (0.8, 0.9, THRESHOLD, 0.99)


@dataclass(frozen=True)
class Summary:
    """Figures by treatment. A mean is None without tasks, and an interval with fewer than two.

    `tic` holds the values that count, and `left_out` is the share of tasks that do not.
    """

    mean_tic: dict[str, float | None]
    interval: dict[str, tuple[float, float] | None]
    tic: dict[str, list[float]]
    left_out: dict[str, float]
    mean_tic_by_threshold: dict[float, dict[str, float | None]]
    anova: dict[str, Effect]


def counts(condition: Assessed, keep_trivial: bool = False) -> bool:
    """The one rule for every treatment: TIC must be defined, and the task not trivial."""
    return condition.assessment.tic is not None and (keep_trivial or not condition.assessment.trivial)


def summarise(assessed: Sequence[Assessed], seed: int, keep_trivial: bool = False) -> Summary:
    """`keep_trivial` gives the paper's rule, which has no test of triviality."""
    groups = by_treatment(assessed)
    kept = {name: [each for each in group if counts(each, keep_trivial)] for name, group in groups.items()}
    tic = {name: _tics(group) for name, group in kept.items()}
    means = {
        threshold: {name: fmean(_tics(group, threshold)) if group else None for name, group in kept.items()}
        for threshold in THRESHOLDS
    }
    counted = [condition for group in kept.values() for condition in group]
    return Summary(
        mean_tic=means[THRESHOLD],
        interval={name: bootstrap_interval(values, np.mean, seed) for name, values in tic.items()},
        tic=tic,
        left_out={name: 1 - len(kept[name]) / len(group) for name, group in groups.items()},
        mean_tic_by_threshold=means,
        anova=tic_effects(counted),
    )


def tic_effects(counted: Sequence[Assessed]) -> dict[str, Effect]:
    """The analysis of variance of TIC, over conditions that all count."""
    return anova(
        [condition.assessment.tic or 0.0 for condition in counted],
        {
            "task": [condition.number for condition in counted],
            "treatment": [condition.assessment.treatment for condition in counted],
        },
    )


def by_treatment(assessed: Iterable[Assessed]) -> dict[str, list[Assessed]]:
    groups: dict[str, list[Assessed]] = {}
    for condition in assessed:
        groups.setdefault(condition.task.reward.treatment, []).append(condition)
    return groups


def _tics(assessed: Iterable[Assessed], threshold: float = THRESHOLD) -> list[float]:
    values = (time_in_convergence(condition.curves, threshold) for condition in assessed)
    return [value for value in values if value is not None]
