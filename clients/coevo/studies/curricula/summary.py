"""What a study of curricula found, from its stored rounds alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coevo.client import Client, Round
from coevo.core.arrays import Doubles
from coevo.studies.statistics import bootstrap_interval

# What leads are measured against: the first of these that a study has.
REFERENCES = ("random-tuned", "random")


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, and its 95% bootstrap interval if there are several."""

    mean: float
    interval: tuple[float, float] | None

    @staticmethod
    def of(values: ArrayLike) -> Estimate:
        return Estimate(float(np.mean(np.asarray(values))), bootstrap_interval(values))

    def text(self, scale: float = 100, form: str = ".1f") -> str:
        mean, *ends = (format(scale * each, form) for each in (self.mean, *(self.interval or ())))
        return f"{mean} ({' to '.join(ends)})" if ends else mean


@dataclass(frozen=True)
class Result:
    """One teacher's progress on the test suite: at the end, by seed and level, and by seed and round.

    `steps` holds the mean steps spent by each round. `lead` is over the study's reference, seed by seed, and
    `steps_to_random` is where the mean curve first reaches its final mean. Version 1 of the suites has no
    `kinds` and no `worst_tenth`.
    """

    test: Estimate
    hardest: Estimate
    beyond: Estimate
    base: Estimate
    kinds: dict[str, Estimate]
    worst_tenth: Estimate | None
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
    reference: str | None


def summarise(client: Client, name: str) -> CurriculumSummary:
    """A stored study, finished or not."""
    stored = {run.name: run for run in client.list_runs(kind="evolve")}
    histories = {
        teacher: [list(client.list_rounds(run))[: stored[run].settings["rounds"]] for run in runs]
        for teacher, runs in client.get_run(name).settings["runs"].items()
        if all(run in stored and stored[run].rounds >= stored[run].settings["rounds"] for run in runs)
    }
    rival = next(filter(histories.__contains__, REFERENCES), None)
    reference = _figures(histories[rival], "test", "progress")[:, -1] if rival else None
    checks = next((each.statistics for each in client.list_rounds(name)), {})
    results = {teacher: _result(own, reference) for teacher, own in histories.items()}
    best_first = dict(sorted(results.items(), key=lambda item: -item[1].test.mean))
    estimates = {
        method: {figure: Estimate.of(values) for figure, values in own.items()}
        for method, own in checks.items()
    }
    return CurriculumSummary(best_first, estimates, rival)


def result_rows(summary: CurriculumSummary) -> list[dict[str, str]]:
    """A row of text for each teacher, in percent."""
    return [
        {
            "teacher": teacher,
            "all levels": each.test.text(),
            **{kind: f"{100 * own.mean:.0f}" for kind, own in each.kinds.items()},
            "worst tenth": f"{100 * each.worst_tenth.mean:.0f}" if each.worst_tenth else "-",
            "hardest level": f"{100 * each.hardest.mean:.0f}",
            "beyond it": f"{100 * each.beyond.mean:.0f}",
            "base course": f"{100 * each.base.mean:.1f}",
            f"lead over {summary.reference or 'random'}": each.lead.text(form="+.1f")
            if each.lead and teacher != summary.reference
            else "-",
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
    finals = [history[-1].statistics["test"] for history in histories]
    kinds = [each.get("kinds", {}) for each in finals]
    return Result(
        test=Estimate.of(curves[:, -1]),
        hardest=Estimate.of(levels[:, -1]),
        beyond=Estimate.of(_figures(histories, "test", "beyond")[:, -1]),
        base=Estimate.of(_figures(histories, "test", "base")[:, -1]),
        kinds={kind: Estimate.of([each[kind] for each in kinds]) for kind in kinds[0]},
        worst_tenth=Estimate.of([each["worst_tenth"] for each in finals]) if all(kinds) else None,
        validation=Estimate.of(_figures(histories, "validation", "progress")[:, -1]),
        trained_share=float(trained.sum() / spent[-1]) if spent[-1] else None,
        lead=None if reference is None else Estimate.of(curves[:, -1] - reference),
        steps_to_random=round(reached[0]) if len(reached) else None,
        levels=levels,
        steps=spent,
        curves=curves,
    )
