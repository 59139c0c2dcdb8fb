"""The figure of a comparison of learners."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from coevo.report import wording
from coevo.report.figures.style import INK, MUTED, PALETTE, new_figure, shortened, subtitle, tidy
from coevo.studies.compare.summary import LearnerResult

_NAME_LENGTH = 24


def comparison_figure(results: Sequence[LearnerResult], tasks: int, budget: int) -> Figure:
    """The learning curves over one another, and beside them the final scores, which name the colours."""
    title = f"{wording.counted(tasks, 'task')}, with a budget of {wording.amount(budget)} steps for each"
    figure = new_figure(10.5, 4.2, title)
    left, right = figure.subplots(1, 2, width_ratios=(5, 3))
    draw_learning(left, results, budget)
    subtitle(left, "While learning, on the search starts")
    _draw_scores(right, results)
    subtitle(right, "At the end, on held-out starts")
    return figure


def colours_of(results: Sequence[LearnerResult]) -> dict[str, str]:
    return {each.learner: colour for each, colour in zip(results, PALETTE, strict=False)}


def draw_learning(axes: Axes, results: Sequence[LearnerResult], budget: int) -> None:
    """A learner without a curve has a dotted line at its final score, and a diamond at its steps."""
    for each, colour in zip(results, colours_of(results).values(), strict=True):
        if curve := each.curve:
            axes.plot(curve["steps"], curve["score"], color=colour, linewidth=1.8)
            if "low" in curve:
                axes.fill_between(curve["steps"], curve["low"], curve["high"], color=colour, alpha=0.13, lw=0)
            continue
        axes.axhline(each.score, color=colour, linestyle=":", linewidth=1.6)
        if each.steps is not None:
            axes.plot(each.steps, each.score, "D", color=colour, mec="white", ms=7, clip_on=False)
    if any(each.over_budget for each in results):
        axes.axvline(budget, color=MUTED, linestyle="--", linewidth=1)
    axes.update_datalim([(0, 0), (budget, 1)])
    axes.autoscale_view()
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", color=MUTED, alpha=0.15)
    tidy(axes, "steps of training on each task", "score: 0 is random, 1 a reference")


def _draw_scores(axes: Axes, results: Sequence[LearnerResult]) -> None:
    for row, (each, colour) in enumerate(zip(results, colours_of(results).values(), strict=True)):
        if each.interval:
            axes.plot(each.interval, [row, row], "|-", color=colour, linewidth=2, ms=10, mew=1.5)
        axes.plot(each.score, row, "o", color=colour, ms=6)
        text = wording.number(each.score) + ("" if each.tic is None else f", TIC {each.tic:.0%}")
        axes.text(1.02, row, text, color=INK, fontsize=9, va="center", transform=axes.get_yaxis_transform())
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    axes.set_ylim(len(results) - 0.5, -0.5)
    names = [shortened(each.learner, _NAME_LENGTH) for each in results]
    axes.set_yticks(range(len(results)), names, parse_math=False)
    axes.grid(axis="x", color=MUTED, alpha=0.15)
    tidy(axes, "score, with its 95% interval over the tasks")
    axes.tick_params(axis="y", length=0, labelsize=9)
