"""A curriculum's agent on the fixed suites of courses, as its rounds report it."""

from collections.abc import Iterator

from coevo.records.content import flatten
from coevo.report import wording
from coevo.report.figures.style import BLUE, GREEN, MUTED
from coevo.report.pages import charts
from coevo.report.pages.page import Headline, Picture
from coevo.report.pages.reading import Timeline, is_number

SUITES = {"validation": BLUE, "test": GREEN}


def suite_headlines(timeline: Timeline) -> Iterator[Headline]:
    for suite, values in _progress(timeline).items():
        yield Headline(wording.percent(values[-1]), f"progress on the {suite} courses, after the last round")


def suite_pictures(timeline: Timeline) -> Iterator[Picture]:
    if not (progress := _progress(timeline)):
        return
    lines = {SUITES[suite]: values for suite, values in progress.items()}
    image = charts.line_chart(timeline.steps, lines, "steps", "progress", unit=True)
    caption = (
        "The mean share of the distance that the agent covers on fixed courses, which it never trains on."
    )
    yield Picture("Progress", caption, image, {suite: SUITES[suite] for suite in progress})
    *_, suite = progress
    ends = {MUTED: timeline.rounds[0], SUITES[suite]: timeline.rounds[-1]}
    levels = {colour: flatten(each.statistics).get(f"{suite}.levels") for colour, each in ends.items()}
    drawn = {
        colour: own for colour, own in levels.items() if isinstance(own, list) and all(map(is_number, own))
    }
    if len(sizes := set(map(len, drawn.values()))) == 1:
        image = charts.line_chart(range(1, sizes.pop() + 1), drawn, "level", "progress", unit=True)
        legend = {f"after round {ends[colour].number:,}": colour for colour in drawn}
        caption = f"The same on each level of the {suite} courses."
        yield Picture("Progress by level", caption, image, legend)


def _progress(timeline: Timeline) -> dict[str, list[float | None]]:
    series = {suite: timeline.statistic(f"{suite}.progress") for suite in SUITES}
    return {suite: values for suite, values in series.items() if values and values[-1] is not None}
