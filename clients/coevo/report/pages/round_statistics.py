"""The statistics that a run's rounds report, whatever their names."""

from collections.abc import Callable

from coevo.records.content import flatten
from coevo.report import wording
from coevo.report.figures.style import BLUE, shortened
from coevo.report.pages import charts
from coevo.report.pages.page import Picture, Section, Table
from coevo.report.pages.reading import Timeline

MAX_CHARTS, MAX_ROWS = 24, 100
_TEXT_LENGTH = 80


def statistics_section(
    timeline: Timeline, shown: Callable[[str], bool] = lambda name: True
) -> Section | None:
    """A chart of each number that changes, and a table of the other numbers and the last round's words."""
    pictures: list[Picture] = []
    rows = []
    for name in filter(shown, timeline.names):
        values = timeline.statistic(name)
        present = [each for each in values if each is not None]
        if len(set(present)) > 1 and len(pictures) < MAX_CHARTS:
            image = charts.line_chart(timeline.numbers, {BLUE: values}, "round", "")
            pictures.append(Picture(name, f"The latest value is {_number(present[-1])}.", image))
        else:
            rows.append((name, _number(present[-1])))
    for last in timeline.rounds[-1:]:
        words = ((name, value) for name, value in flatten(last.statistics).items() if isinstance(value, str))
        rows += [(name, shortened(value, _TEXT_LENGTH)) for name, value in words if shown(name)]
    if not (pictures or rows):
        return None
    caption = "A number that has not changed has no chart."
    if len(pictures) == MAX_CHARTS:
        caption += f" Nor have those after the first {MAX_CHARTS}."
    if len(rows) > MAX_ROWS:
        caption += f" These are the first {MAX_ROWS} of {len(rows):,}; coevo history rounds lists them all."
    tables = [Table(caption, ("statistic", "latest value"), rows[:MAX_ROWS])] if rows else []
    return Section("Statistics", "What the run reported with each round.", pictures=pictures, tables=tables)


def _number(value: float) -> str:
    return wording.number(value, ",.0f" if value % 1 == 0 and abs(value) < 1e15 else ".4g")
