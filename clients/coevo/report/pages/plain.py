"""The page of a run that a program of the user's own recorded."""

from coevo.client import Client, Run
from coevo.report import wording
from coevo.report.pages.audit import TIC
from coevo.report.pages.gallery import assessed_card
from coevo.report.pages.learner_tables import learners_section
from coevo.report.pages.page import Headline, Page, Section
from coevo.report.pages.reading import ROUND_EVALUATIONS, Timeline, read_timeline
from coevo.report.pages.reproducing import settings_section
from coevo.report.pages.round_statistics import statistics_section

MAX_CARDS = 6


def plain_page(client: Client, run: Run) -> Page:
    """Its statistics, and the first assessments."""
    timeline = read_timeline(client, run)
    sections = [statistics] if (statistics := statistics_section(timeline)) else []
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
        totals(run, timeline),
        [*sections, settings_section(run, None)],
        [] if sections else ["The run has no statistics, assessments or episodes yet."],
    )


def totals(run: Run, timeline: Timeline) -> list[Headline]:
    return [
        Headline(f"{run.rounds:,}", "round" + "s" * (run.rounds != 1)),
        Headline(wording.amount(timeline.total_steps), "steps reported"),
    ]
