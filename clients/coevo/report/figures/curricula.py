"""Figures of the study of curricula."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from coevo.core.arrays import Doubles
from coevo.report.figures.style import INK, MUTED, PALETTE, new_figure, subtitle, tidy
from coevo.studies.curricula.study import PRETRAINED
from coevo.studies.curricula.summary import CurriculumSummary
from coevo.studies.statistics import bootstrap_interval

_PLAIN = {"random": (INK, "-"), "random-tuned": (INK, "--"), "base": (MUTED, "--"), PRETRAINED: (MUTED, ":")}
_ORDER = ("neat", "cnn", "gan", "plr", "alp-gmm", "accel", "neat-paper", "labelling")


def curriculum_figures(summary: CurriculumSummary) -> Iterator[tuple[str, Figure]]:
    """The study's figures by name."""
    yield "levels", levels_figure(summary)
    yield "learning", learning_figure(summary)


def levels_figure(summary: CurriculumSummary) -> Figure:
    """The paper's figure: the distance reached at each level of the test suite."""
    lines = {
        name: (np.arange(1, each.levels.shape[1] + 1, dtype=np.float64), each.levels)
        for name, each in summary.results.items()
    }
    return _figure("Distance on the test suite by level", "level", lines)


def learning_figure(summary: CurriculumSummary) -> Figure:
    """Progress on the test suite against all the steps that were charged."""
    lines = {name: (each.steps / 1e6, each.curves) for name, each in summary.results.items()}
    if PRETRAINED in lines:
        _, start = lines.pop(PRETRAINED)
        lines = {name: (np.append(0, x), np.hstack([start, y])) for name, (x, y) in lines.items()}
    return _figure("Distance on the test suite while learning", "million steps after pre-training", lines)


def _figure(title: str, across: str, lines: dict[str, tuple[Doubles, Doubles]]) -> Figure:
    figure = new_figure(8, 4, title)
    axes = figure.subplots()
    for name, (x, values) in lines.items():
        _draw(axes, name, x, values)
    tidy(axes, across, "distance reached")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_ylim(0, 1.02)
    subtitle(axes, "Means over seeds, with 95% intervals")
    if lines:
        figure.legend(loc="outside right center", frameon=False, fontsize=9)
    return figure


def _draw(axes: Axes, name: str, x: Doubles, values: Doubles) -> None:
    colour, dashes = _PLAIN.get(name) or (PALETTE[_ORDER.index(name) if name in _ORDER else -1], "-")
    bands = [bootstrap_interval(column) for column in values.T]
    axes.plot(x, values.mean(axis=0), dashes, color=colour, label=name.replace("$", r"\$"), linewidth=1.6)
    if all(bands):
        axes.fill_between(x, *np.array(bands).T, color=colour, alpha=0.12, linewidth=0)
