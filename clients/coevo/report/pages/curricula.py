"""The page of the study of curricula."""

from collections.abc import Iterator

from coevo.client import Client, Run
from coevo.report import wording
from coevo.report.figures.curricula import curriculum_figures
from coevo.report.pages.charts import stacking_picture
from coevo.report.pages.page import Headline, Page, Section, Table
from coevo.report.pages.reproducing import curricula_command, settings_section
from coevo.studies.curricula.study import PRETRAINED
from coevo.studies.curricula.summary import (
    CurriculumSummary,
    check_rows,
    result_rows,
    summarise,
)

_CAPTIONS = {
    "levels": "How far each teacher's final agents get on each level of the test suite.",
    "learning": "The mean over the levels by round, against the steps of the agent and its teacher.",
}


def curricula_page(client: Client, run: Run) -> Page:
    summary, settings, sections = summarise(client, run.name), run.settings, []
    if summary.results:
        pictures = [
            stacking_picture(_CAPTIONS.get(name, ""), figure) for name, figure in curriculum_figures(summary)
        ]
        caption = (
            "Percent of the distance: means over seeds, with 95% bootstrap intervals. "
            "The lead is taken seed by seed. The last columns give the steps to reach the final score of "
            "random courses, and the share of the budget that went to training."
        )
        text = (
            "Every teacher has the same seeds, learner and budget, and none sees the test courses. "
            "Each run that is named in the settings has a report of its own, with its lineage and courses."
        )
        sections.append(
            Section("Teachers", text, pictures=pictures, tables=[Table.of(caption, result_rows(summary))])
        )
    if summary.checks:
        table = Table.of("Means over seeds, with 95% bootstrap intervals.", check_rows(summary))
        text = "The CNN and the GAN on fresh courses, beside a regression on the same labels."
        sections.append(Section("Generators", text, tables=[table]))
    headlines = [
        *_findings(summary),
        Headline(f"{settings['seeds']:,}", "runs of each teacher"),
        Headline(wording.amount(settings["steps"]), "steps in each run's budget"),
    ]
    unfinished = (
        f"The study is unfinished: {len(summary.results)} of its {len(settings['runs'])} teachers are done."
    )
    return Page(
        f"Which teacher of courses trains the best PPO agent for the {settings['family']}? "
        "The measure is the share of the distance that it covers on frozen test courses.",
        headlines,
        [*sections, settings_section(run, curricula_command(run))],
        [] if run.rounds else [unfinished],
    )


def _findings(summary: CurriculumSummary) -> Iterator[Headline]:
    best = next((teacher for teacher in summary.results if teacher != PRETRAINED), None)
    labels = {summary.reference: "with random courses", PRETRAINED: "before any curriculum"}
    for teacher, result in summary.results.items():
        if teacher == best or teacher in labels:
            label = f"with the best teacher: {teacher}" if teacher == best else labels[teacher]
            yield Headline(wording.number(result.test.mean, ".1%"), f"of the distance {label}")
