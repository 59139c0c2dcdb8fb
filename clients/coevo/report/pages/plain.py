"""The page of a run that a program of the user's own recorded."""

from itertools import islice

from coevo.client import Client, Run
from coevo.records.content import flatten
from coevo.report import wording
from coevo.report.figures.style import BLUE
from coevo.report.pages import charts
from coevo.report.pages.audit import TIC
from coevo.report.pages.gallery import assessed_card
from coevo.report.pages.learner_tables import learners_section
from coevo.report.pages.page import Headline, Page, Picture, Section
from coevo.report.pages.reading import ROUND_EVALUATIONS, is_number, read_timeline
from coevo.report.pages.reproducing import settings_section

MAX_CHARTS = 9
MAX_CARDS = 6


def plain_page(client: Client, run: Run) -> Page:
    """A chart of each statistic that is a number, and the first assessments."""
    timeline, sections = read_timeline(client, run), []
    numbers = [each.number for each in timeline.rounds]
    last = flatten(timeline.rounds[-1].statistics) if timeline.rounds else {}
    pictures = []
    for name in islice((name for name, value in last.items() if is_number(value)), MAX_CHARTS):
        image = charts.line_chart(numbers, {BLUE: timeline.statistic(name)}, "round", "")
        pictures.append(Picture(name, "As the run reported it.", image))
    if pictures:
        sections.append(Section("Over time", "The statistics of each round.", pictures=pictures))
    assessments = list(client.list_assessments(run.name, limit=MAX_CARDS))
    if cards := [assessed_card(client, each) for each in assessments]:
        text = f"The first assessed tasks, up to {MAX_CARDS}. {TIC}"
        sections.append(Section("Convergence", text, cards=cards))
    if learners := learners_section(client, run):
        sections.append(learners)
    evaluations = client.list_evaluations(run.name, limit=ROUND_EVALUATIONS)
    names = wording.names(each.learner for own in (assessments, evaluations) for each in own)
    return Page(
        "What the record holds of this run." + (f" The results are those of {names}." if names else ""),
        [
            Headline(f"{run.rounds:,}", "rounds"),
            Headline(wording.amount(timeline.total_steps), "steps reported"),
        ],
        [*sections, settings_section(run, None)],
        [] if sections else ["The run has no statistics, assessments or episodes yet."],
    )
