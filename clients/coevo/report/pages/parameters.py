"""The page of a curriculum for a user's own environment."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from coevo.client import Client, Run
from coevo.core.arrays import Doubles, Floats
from coevo.core.errors import InvalidArgument
from coevo.parameters.parameter import Parameter
from coevo.records.trials import MAX_TRIALS, TrialLog, scores_of
from coevo.report import wording
from coevo.report.figures.style import BLUE, GREEN, MUTED
from coevo.report.pages import charts
from coevo.report.pages.page import Headline, Page, Picture, Section
from coevo.report.pages.plain import plain_page
from coevo.report.pages.reading import read_timeline
from coevo.report.pages.reproducing import curriculum_command, settings_section
from coevo.spaces.parameters import HELD_OUT_POINTS, ParameterSpace

# Training trials that are kept for the charts, the dots in one chart, and the parameters that get one.
MAX_KEPT, MAX_DOTS, MAX_CHARTS = 40_000, 2500, 24
# The reach holds this share of the solved trials in each of so many stretches of the run.
REACH, STRETCHES, FEWEST_SOLVED = 90, 24, 3
_LABEL_LENGTH = 12


@dataclass(frozen=True)
class _Results:
    """Evenly spaced training trials with their `numbers`, and all held-out ones with those before each."""

    numbers: NDArray[np.intp]
    training: TrialLog
    trained_before: NDArray[np.intp]
    held_out: TrialLog
    trials: int


def parameters_page(client: Client, run: Run) -> Page:
    try:
        space = ParameterSpace.from_table(run.settings["space"])
    except InvalidArgument, KeyError:
        return plain_page(client, run)
    results, timeline = _read(client, run, space), read_timeline(client, run)
    returns = np.append(results.training.returns, results.held_out.returns)
    built = returns[~np.isnan(returns)].tolist()
    ends = space.score or (min(built, default=0), max(built, default=0))
    solved = scores_of(results.training.returns, *ends) >= space.solved_score
    tests = _tests(results, scores_of(results.held_out.returns, *ends) >= space.solved_score)
    headlines = [Headline(f"{results.trials:,}", f"trials in {wording.counted(run.rounds, 'round')}")]
    if timeline.total_steps:
        headlines.append(Headline(wording.amount(timeline.total_steps), "steps reported"))
    if tests:
        headlines.append(Headline(wording.percent(tests[-1][1]), "of the held-out points mastered"))
    pictures, sections = [], []
    if tests:
        trials, shares = zip(*tests, strict=True)
        image = charts.line_chart(trials, {GREEN: shares}, "trials", "share mastered", unit=True)
        pictures.append(Picture("Held-out points", "The teacher never sees these results.", image))
    if timeline.rounds:
        trials = tuple(int(each or 0) for each in timeline.statistic("trials"))
        image = charts.line_chart(trials, {BLUE: timeline.statistic("mean_score")}, "trials", "score", True)
        caption = "The mean in each round. It stays level where the tasks grow harder as the learner does."
        pictures.append(Picture("Training score", caption, image))
    if pictures:
        sections.append(Section("Learning", "How the learner did, as it reported.", pictures=pictures))
    if results.trials:
        text = (
            f"Each dot is a trial. The band is the learner's reach: it holds the middle {REACH}% of the "
            "values that were solved at the time."
        )
        if space.dimensions > MAX_CHARTS:
            text += f" These are the {MAX_CHARTS} parameters whose draws were the least even."
        sections.append(Section("Where the teacher looked", text, pictures=[*_reach(space, results, solved)]))
    solving = ends[0] + space.solved_score * (ends[1] - ends[0])
    return Page(
        f"A curriculum for {space.name or 'an environment of your own'}. Every result is the learner's own "
        f"report. A trial counts as solved or mastered from a return of {wording.number(solving, '.4g')}.",
        headlines,
        [*sections, settings_section(run, curriculum_command(run, space))],
        [] if results.trials else ["No result is recorded yet."],
    )


def _read(client: Client, run: Run, space: ParameterSpace) -> _Results:
    training = held_out = TrialLog.empty(space.dimensions)
    numbers = before = np.empty(0, np.intp)
    total, read, trials = client.trial_log(run.name, count=1).total, 0, 0
    while read < total:
        page = client.trial_log(run.name, read, min(MAX_TRIALS, total - read))
        trained = page.rounds > 0
        counts = trials + np.cumsum(trained)
        kept = trained & (counts % -(-total // MAX_KEPT) == 0)
        training, numbers = training.extended(page.only(kept)), np.append(numbers, counts[kept])
        held_out, before = held_out.extended(page.only(~trained)), np.append(before, counts[~trained])
        read, trials = read + len(page.ids), int(counts[-1])
    return _Results(numbers, training, before, held_out, trials)


def _tests(results: _Results, mastered: NDArray[np.bool_]) -> list[tuple[int, float]]:
    """The trials before each complete pass over the held-out points, and the share that it mastered."""
    passes = results.held_out.places // HELD_OUT_POINTS
    counts, totals = np.bincount(passes), np.bincount(passes, mastered)
    ends = dict(zip(passes.tolist(), results.trained_before.tolist(), strict=True))
    complete = (each for each in ends if counts[each] == HELD_OUT_POINTS)
    return sorted(((ends[each], totals[each] / counts[each]) for each in complete), key=lambda test: test[0])


def _reach(space: ParameterSpace, results: _Results, solved: NDArray[np.bool_]) -> Iterator[Picture]:
    points = results.training.points
    even = np.linspace(0, 1, len(points))[:, None]
    strays = np.abs(np.sort(points, axis=0) - even).sum(axis=0)
    for place in sorted(np.argsort(-strays, kind="stable")[:MAX_CHARTS]):
        figure, axes = charts.new_chart()
        _draw_trials(axes, results.numbers, points[:, place], solved)
        _mark_values(axes, space.parameters[place])
        image = charts.finish(figure, axes, "trials", "")
        yield Picture(space.parameters[place].name, "", image, {"solved": GREEN, "not solved": MUTED})


def _draw_trials(axes: Axes, numbers: NDArray[np.intp], values: Floats, solved: NDArray[np.bool_]) -> None:
    shown = np.arange(len(numbers)) % (1 + len(numbers) // MAX_DOTS) == 0
    for rows, colour in ((shown & ~solved, MUTED), (shown & solved, GREEN)):
        axes.plot(numbers[rows], values[rows], ".", color=colour, ms=2.5, alpha=0.5, markeredgewidth=0)
    stretches = np.array_split(np.arange(len(numbers)), STRETCHES)
    reach = [
        [numbers[rows].mean(), *np.percentile(values[rows][solved[rows]], [50 - REACH / 2, 50 + REACH / 2])]
        for rows in stretches
        if solved[rows].sum() >= FEWEST_SOLVED
    ]
    if reach:
        axes.fill_between(*np.transpose(reach), color=GREEN, alpha=0.2, linewidth=0)


def _mark_values(axes: Axes, parameter: Parameter) -> None:
    evenly: Doubles = np.linspace(0, 1, min(len(parameter.choices), 8) if parameter.choices else 5)
    values = list(dict.fromkeys(parameter.values(evenly)))
    labels = [f"{each:.3g}" if isinstance(each, float) else str(each)[:_LABEL_LENGTH] for each in values]
    axes.set_yticks([parameter.coordinate(each) for each in values], labels, parse_math=False)
    axes.set_ylim(-0.02, 1.02)
