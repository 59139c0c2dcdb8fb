"""Figures of searches and of the reward study."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from coevo.client import Client
from coevo.core.arrays import Doubles
from coevo.core.policy import Population
from coevo.core.tic import THRESHOLD, converged, performance_range
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import search_starts
from coevo.report.figures import panels
from coevo.report.figures.planes import plane_for
from coevo.report.figures.style import BLUE, INK, MUTED, RED, new_figure, subtitle, tidy
from coevo.report.figures.tasks import colour_bar
from coevo.report.pages.reading import champions_of
from coevo.studies.rewards.study import Assessed
from coevo.studies.rewards.summary import Summary, counts

# Two of the search starts, far apart.
_STARTS = [4, 17]
_COLUMNS = 3
_DRAWN_RUNS, _DRAWN_GENERATIONS = 50, 1000
_KEY = """The rings show two starts. Below, each has
the reward and every run's champion.
Paths run from a white circle to a red dot.

Thin curves are runs; the thick one is their mean.
The dashed lines mark the threshold and the
mean generation of convergence."""


def study_figures(
    client: Client, assessed: Sequence[Assessed], summary: Summary, number: int | None = None, seed: int = 0
) -> Iterator[tuple[str, Figure]]:
    """The study's figures by name. Two show task `number`: by default the first with the fewest left out."""
    yield "tic", treatment_figure(summary)
    if number is None:
        counted = Counter(condition.number for condition in assessed if counts(condition))
        number = max(sorted({condition.number for condition in assessed}), key=counted.__getitem__)
    own = [condition for condition in assessed if condition.number == number]
    curves = {_label(condition): condition.curves for condition in own}
    yield "convergence", convergence_figure(curves, f"Task {number}: searches and their convergence")
    yield "behaviour", behaviour_figure(client, own, f"Task {number}: rewards and evolved behaviour", seed)


def treatment_figure(summary: Summary) -> Figure:
    """Each treatment's TIC: a dot for each task that counts, and the mean with its interval."""
    figure = new_figure(9, 1.5 + 0.45 * len(summary.tic), "Time in convergence by reward treatment")
    label = "TIC of each task, and the mean with its 95% interval"
    draw_tic_rows(figure.subplots(), summary.tic, summary.interval, label)
    return figure


def draw_tic_rows(
    axes: Axes,
    tic: Mapping[str, Sequence[float]],
    intervals: Mapping[str, Sequence[float] | None],
    label: str,
) -> None:
    """A row for each group of tasks: a dot for each task's TIC, and their mean with its interval."""
    for row, (group, values) in enumerate(tic.items()):
        offsets = np.resize([0.0, 0.14, -0.14, 0.07, -0.07], len(values))
        axes.plot(sorted(values), row + offsets, "o", color=BLUE, alpha=0.35, ms=5, mew=0, clip_on=False)
        if interval := intervals[group]:
            axes.plot(interval, [row, row], color=INK, linewidth=2, solid_capstyle="butt")
        if values:
            axes.plot(np.mean(values), row, "D", color=INK, mec="white", ms=8)
        text = f"{np.mean(values):.0%}  (n = {len(values)})" if values else "none counts"
        axes.text(1.03, row, text, color=INK, fontsize=9, va="center")
    axes.set(xlim=(0, 1), ylim=(len(tic) - 0.5, -0.5))
    axes.set_yticks(range(len(tic)), list(tic), parse_math=False)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", color=MUTED, alpha=0.15)
    tidy(axes, label)
    axes.tick_params(axis="y", length=0, labelsize=9)


def convergence_figure(curves: Mapping[str, Doubles], title: str) -> Figure:
    """For each named set of (runs, generations) curves: the runs, and under them the converged share."""
    columns = min(len(curves), _COLUMNS)
    rows = -(-len(curves) // columns)
    figure = new_figure(max(4 * columns, 6), 0.5 + 3.3 * rows, title)
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[5, 2] * rows)
    for index, (name, values) in enumerate(curves.items()):
        row, column = divmod(index, columns)
        top = figure.add_subplot(grid[2 * row, column])
        bottom = figure.add_subplot(grid[2 * row + 1, column], sharex=top, ylim=(0, 1.05), yticks=[0, 1])
        draw_curves(top, values, name)
        top.set_xlabel("")
        top.tick_params(labelbottom=False)
        if (flags := converged(values)) is not None:
            share = np.append(flags.mean(axis=0), flags[:, -1].mean())
            bottom.fill_between(range(len(share)), share, step="post", color=BLUE, alpha=0.35, linewidth=0)
        bottom.yaxis.set_major_formatter(PercentFormatter(1))
        tidy(bottom, "generation", "converged")
    return figure


def behaviour_figure(client: Client, assessed: Sequence[Assessed], title: str, seed: int = 0) -> Figure:
    """One task's dynamics under several treatments: random policies, then each reward and its champions."""
    simulators = client.simulators([condition.task for condition in assessed])
    task = assessed[0].task
    starts = search_starts(task)[_STARTS]
    figure = new_figure(10.5, 0.4 + 2.6 * (len(assessed) + 1), title)
    first, *rows = figure.subplots(len(assessed) + 1, 3, width_ratios=(1, 1, 1.5))
    random = panels.random_policies(task, seed)
    for axes, start in zip(first, starts, strict=False):
        plane_for(task.shape).frame(axes)
        panels.draw_paths(axes, task, panels.episode_paths(simulators[0], random, start[None]), MUTED)
        subtitle(axes, f"{len(random)} random policies")
    first[2].set_axis_off()
    first[2].text(0, 0.5, _KEY, color=INK, fontsize=9, va="center", linespacing=1.6)
    for row, condition, simulator in zip(rows, assessed, simulators, strict=True):
        _draw_behaviour(figure, row, condition, simulator, _champions(client, condition))
    return figure


def draw_curves(axes: Axes, curves: Doubles, name: str = "") -> None:
    """The runs, their mean, the threshold, and the mean generation at which a run converges."""
    generations = curves.shape[1]
    drawn = np.unique(np.linspace(0, generations - 1, _DRAWN_GENERATIONS).round().astype(int))
    axes.plot(drawn, curves[:_DRAWN_RUNS, drawn].T, color=BLUE, alpha=0.3, linewidth=0.8)
    axes.plot(drawn, curves.mean(axis=0)[drawn], color=BLUE, linewidth=2.2)
    performance, flags = performance_range(curves), converged(curves)
    if performance is not None and flags is not None:
        random, optimal = performance
        axes.axhline(random + THRESHOLD * (optimal - random), color=RED, linestyle="--", linewidth=1)
        axes.axvline(generations * (1 - flags.mean()), color=MUTED, linestyle="--", linewidth=1)
    if name:
        subtitle(axes, f"{name}: TIC {'undefined' if flags is None else format(flags.mean(), '.0%')}")
    axes.set_xlim(0, generations)
    tidy(axes, "generation", "best mean return")


def _label(condition: Assessed) -> str:
    return condition.task.reward.treatment + (" (trivial)" if condition.assessment.trivial else "")


def _draw_behaviour(
    figure: Figure, row: Sequence[Axes], condition: Assessed, simulator: Simulator, champions: Population
) -> None:
    for axes, start in zip(row, search_starts(condition.task)[_STARTS], strict=False):
        field = panels.draw_reward(axes, simulator)
        panels.draw_paths(axes, condition.task, panels.episode_paths(simulator, champions, start[None]))
    colour_bar(figure, field, row[1], "")
    row[0].set_ylabel(condition.task.reward.treatment, color=INK, fontsize=10, fontweight="bold")
    draw_curves(row[2], condition.curves, _label(condition))


def _champions(client: Client, condition: Assessed) -> Population:
    return Population.join(
        [client.get_policy(each.policy_id) for each in champions_of(client, condition.assessment)]
    )
