"""What a study of curricula found, from its stored rounds alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coevo.client import Client, Round
from coevo.core.arrays import Doubles
from coevo.studies.statistics import bootstrap_interval

REFERENCE = "random"


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, and its 95% bootstrap interval if there are several."""

    mean: float
    interval: tuple[float, float] | None

    @staticmethod
    def of(values: ArrayLike) -> "Estimate":
        return Estimate(float(np.mean(np.asarray(values))), bootstrap_interval(values))

    def text(self, scale: float = 100, form: str = ".1f") -> str:
        mean, *ends = (format(scale * each, form) for each in (self.mean, *(self.interval or ())))
        return f"{mean} ({' to '.join(ends)})" if ends else mean


@dataclass(frozen=True)
class Result:
    """One teacher's progress on the test suite: at the end, by seed and level, and by seed and round.

    `steps` holds the mean steps spent by each round. `lead` is over random courses, seed by seed, and
    `steps_to_random` is where the mean curve first reaches their final mean.
    """

    test: Estimate
    hardest: Estimate
    beyond: Estimate
    base: Estimate
    validation: Estimate
    trained_share: float | None
    lead: Estimate | None
    steps_to_random: int | None
    levels: Doubles
    steps: Doubles
    curves: Doubles


@dataclass(frozen=True)
class CurriculumSummary:
    """The teachers whose runs are all finished, and the generators' checks by method and figure."""

    results: dict[str, Result]
    checks: dict[str, dict[str, Estimate]]


def summarise(client: Client, name: str) -> CurriculumSummary:
    """A stored study, finished or not."""
    stored = {run.name: run for run in client.list_runs(kind="evolve")}
    histories = {
        teacher: [list(client.list_rounds(run))[: stored[run].settings["rounds"]] for run in runs]
        for teacher, runs in client.get_run(name).settings["runs"].items()
        if all(run in stored and stored[run].rounds >= stored[run].settings["rounds"] for run in runs)
    }
    reference = _figures(histories[REFERENCE], "test", "progress")[:, -1] if REFERENCE in histories else None
    checks = next((each.statistics for each in client.list_rounds(name)), {})
    results = {teacher: _result(own, reference) for teacher, own in histories.items()}
    best_first = dict(sorted(results.items(), key=lambda item: -item[1].test.mean))
    estimates = {
        method: {figure: Estimate.of(values) for figure, values in own.items()}
        for method, own in checks.items()
    }
    return CurriculumSummary(best_first, estimates)


def result_rows(summary: CurriculumSummary) -> list[dict[str, str]]:
    """A row of text for each teacher, in percent."""
    return [
        {
            "teacher": teacher,
            "all levels": each.test.text(),
            "hardest level": each.hardest.text(),
            "beyond it": each.beyond.text(),
            "base course": f"{100 * each.base.mean:.1f}",
            "lead over random": each.lead.text(form="+.1f") if each.lead and teacher != REFERENCE else "-",
            "steps to match it": "-"
            if each.steps_to_random is None
            else f"{each.steps_to_random / 1e6:.1f}M",
            "trained": "-" if each.trained_share is None else f"{each.trained_share:.0%}",
        }
        for teacher, each in summary.results.items()
    ]


def check_rows(summary: CurriculumSummary) -> list[dict[str, str]]:
    """A row of text for each figure of the CNN, the GAN and what they are compared with."""
    return [
        {"figure": figure.replace("_", " "), "method": method, "mean": estimate.text(1, ".3f")}
        for figure, method, estimate in sorted(
            (figure, method, estimate)
            for method, own in summary.checks.items()
            for figure, estimate in own.items()
        )
    ]


def _figures(histories: list[list[Round]], suite: str, figure: str) -> Doubles:
    return np.array([[each.statistics[suite][figure] for each in history] for history in histories])


def _result(histories: list[list[Round]], reference: Doubles | None) -> Result:
    curves, levels = _figures(histories, "test", "progress"), _figures(histories, "test", "levels")[:, -1]
    spent, trained = (
        np.array([[each.statistics[figure] for each in history] for history in histories]).mean(axis=0)
        for figure in ("spent", "trained")
    )
    reached = spent[:0] if reference is None else spent[curves.mean(axis=0) >= reference.mean()]
    return Result(
        test=Estimate.of(curves[:, -1]),
        hardest=Estimate.of(levels[:, -1]),
        beyond=Estimate.of(_figures(histories, "test", "beyond")[:, -1]),
        base=Estimate.of(_figures(histories, "test", "base")[:, -1]),
        validation=Estimate.of(_figures(histories, "validation", "progress")[:, -1]),
        trained_share=float(trained.sum() / spent[-1]) if spent[-1] else None,
        lead=None if reference is None else Estimate.of(curves[:, -1] - reference),
        steps_to_random=round(reached[0]) if len(reached) else None,
        levels=levels,
        steps=spent,
        curves=curves,
    )
