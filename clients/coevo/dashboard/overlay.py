"""Several runs on the same charts."""

from collections import Counter
from collections.abc import Container, Sequence
from statistics import fmean

import numpy as np

from coevo.dashboard.watching import Watched
from coevo.report.figures.style import PALETTE
from coevo.report.pages import charts
from coevo.report.pages.page import Page, Picture, Section
from coevo.report.pages.reading import TASK_FIGURES
from coevo.report.pages.round_statistics import MAX_CHARTS
from coevo.report.pages.trends import distinct_figures

MAX_RUNS = len(PALETTE)
AXES = ("round", "steps")

# A figure's value in each round that has it.
Curve = dict[int, float]


def overlay_page(watched: Sequence[Watched], axis: str) -> Page:
    figures = distinct_figures([played for each in watched for played in each.spread])
    tasks = _pictures(watched, [_task_curves(each, figures) for each in watched], axis, unit=True)
    statistics = _pictures(watched, list(map(_statistic_curves, watched)), axis, unit=False)
    reported = f"What the runs reported with each round: up to {MAX_CHARTS}, from those that most runs share."
    sections = [
        Section("Tasks", "Means over each round's tasks, or over its evaluations.", pictures=tasks),
        Section("Statistics", reported, pictures=statistics),
    ]
    if not (tasks or statistics):
        return Page("These runs have no figures to compare yet.")
    return Page(f"A line for each run, by {axis}.", sections=[each for each in sections if each.pictures])


def _task_curves(watched: Watched, figures: Container[str]) -> dict[str, Curve]:
    curves = {
        f"Mean {name}": {each.number: each.means[figure] for each in watched.spread if figure in each.means}
        for figure, name in TASK_FIGURES.items()
        if figure in figures
    }
    held_out = {each.number: fmean(each.held_out.values()) for each in watched.spread if each.held_out}
    return {name: curve for name, curve in (curves | {"Mean held-out score": held_out}).items() if curve}


def _statistic_curves(watched: Watched) -> dict[str, Curve]:
    rounds = list(zip(watched.timeline.numbers, watched.timeline.figures, strict=True))
    return {
        name: {number: own[name] for number, own in rounds if name in own} for name in watched.timeline.names
    }


def _pictures(
    watched: Sequence[Watched], curves: Sequence[dict[str, Curve]], axis: str, unit: bool
) -> list[Picture]:
    pictures: list[Picture] = []
    for name, _ in Counter(name for own in curves for name in own).most_common():
        having = [
            (each, colour, own[name])
            for each, colour, own in zip(watched, PALETTE, curves, strict=False)
            if name in own
        ]
        if (
            len({value for _, _, curve in having for value in curve.values()}) > 1
            and len(pictures) < MAX_CHARTS
        ):
            lines = {
                colour: (_places(each, curve, axis), list(curve.values())) for each, colour, curve in having
            }
            legend = {each.run.name: colour for each, colour, _ in having}
            pictures.append(Picture(name, "", charts.overlay_chart(lines, axis, "", unit), legend))
    return pictures


def _places(watched: Watched, curve: Curve, axis: str) -> list[int]:
    if axis == "round":
        return list(curve)
    steps = np.array(watched.timeline.steps, np.float64)
    return list(map(round, np.interp(list(curve), watched.timeline.numbers, steps)))
