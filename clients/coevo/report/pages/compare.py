"""The page of a comparison of learners."""

from dataclasses import replace

from coevo.client import Client, Run
from coevo.core.tic import THRESHOLD
from coevo.report import wording
from coevo.report.figures.compare import colours_of, draw_learning
from coevo.report.pages.charts import wide_picture
from coevo.report.pages.page import Headline, Page, Section, Table
from coevo.report.pages.reproducing import comparison_command, settings_section
from coevo.studies.compare.study import stored_results
from coevo.studies.compare.summary import result_rows


def comparison_page(client: Client, run: Run) -> Page:
    results, settings = stored_results(client, run.name), run.settings
    headlines = [
        Headline(f"{settings['tasks']:,}", "tasks"),
        Headline(wording.amount(settings["steps"]), "steps in the budget for each task and seed"),
    ]
    sections = []
    if results:
        best = results[0]
        headlines.insert(0, Headline(wording.number(best.score), f"the best score, by {best.learner}"))
        caption = (
            "The mean score on the search starts, with its 95% interval over the tasks. "
            "A learner without a curve has a dotted line at its final score."
        )
        picture = wide_picture(caption, 3.6, lambda axes: draw_learning(axes, results, settings["steps"]))
        table = Table.of(
            "Scores on held-out starts, with 95% bootstrap intervals over the tasks. The gap to the best "
            "learner is taken task by task. Steps are the mean for one task and seed.",
            result_rows(results),
        )
        pictures = [replace(picture, legend=colours_of(results))]
        text = (
            "Time in convergence (TIC) is the share of the budget that comes after a learner has made "
            f"{THRESHOLD:.0%} of the climb to its own best result. A high one levels off early."
        )
        sections.append(Section("Learners", text, pictures=pictures, tables=[table]))
    return Page(
        f"Which learner does best on a suite of tasks: {wording.names(settings['compared'], 'or')}? "
        "A score of 0 is a random policy's, and 1 is a reference controller's.",
        headlines,
        [*sections, settings_section(run, comparison_command(run))],
        [] if results else ["The comparison is unfinished, so it has no results yet."],
    )
