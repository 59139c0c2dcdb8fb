"""What a reward study found: TIC by treatment, and the effects of task and treatment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from coevo.core.tic import THRESHOLD, time_in_convergence
from coevo.experiments.reward_study import Outcome
from coevo.experiments.statistics import Effect, anova, bootstrap_interval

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


def counts(outcome: Outcome, keep_trivial: bool = False) -> bool:
    """The one rule for every treatment: TIC must be defined, and the task not trivial."""
    return outcome.assessment.tic is not None and (keep_trivial or not outcome.assessment.trivial)


def summarise(outcomes: Sequence[Outcome], seed: int, keep_trivial: bool = False) -> Summary:
    """`keep_trivial` gives the paper's rule, which has no test of triviality."""
    groups = by_treatment(outcomes)
    kept = {name: [each for each in group if counts(each, keep_trivial)] for name, group in groups.items()}
    tic = {name: _tics(group) for name, group in kept.items()}
    means = {
        threshold: {name: fmean(_tics(group, threshold)) if group else None for name, group in kept.items()}
        for threshold in THRESHOLDS
    }
    counted = [outcome for group in kept.values() for outcome in group]
    return Summary(
        mean_tic=means[THRESHOLD],
        interval={name: bootstrap_interval(values, np.mean, seed) for name, values in tic.items()},
        tic=tic,
        left_out={name: 1 - len(kept[name]) / len(group) for name, group in groups.items()},
        mean_tic_by_threshold=means,
        anova=tic_effects(counted),
    )


def tic_effects(counted: Sequence[Outcome]) -> dict[str, Effect]:
    """The analysis of variance of TIC, over conditions that all count."""
    return anova(
        [outcome.assessment.tic or 0.0 for outcome in counted],
        {
            "task": [outcome.number for outcome in counted],
            "treatment": [outcome.assessment.treatment for outcome in counted],
        },
    )


def by_treatment(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.task.reward.treatment, []).append(outcome)
    return groups


def _tics(outcomes: Iterable[Outcome], threshold: float = THRESHOLD) -> list[float]:
    values = (time_in_convergence(outcome.curves, threshold) for outcome in outcomes)
    return [value for value in values if value is not None]
