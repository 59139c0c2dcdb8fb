"""The page of a run that trains one policy on one task."""

from collections import Counter
from collections.abc import Iterator

from coevo.client import Client, Evaluation, Run
from coevo.core.episodes import CAUSES
from coevo.core.errors import InvalidArgument, NotFound
from coevo.families.base import Task
from coevo.report import wording
from coevo.report.figures.style import BLUE, GREEN, MUTED, ORANGE, RED, task_label
from coevo.report.pages import charts
from coevo.report.pages.gallery import RINGS, has_rings, task_card
from coevo.report.pages.page import Headline, Page, Picture, Section
from coevo.report.pages.reading import Timeline, read_timeline
from coevo.report.pages.reproducing import settings_section, train_command

_CAUSE_COLOURS = dict(zip(CAUSES, (BLUE, GREEN, RED, MUTED, ORANGE, GREEN, RED), strict=True))


def training_page(client: Client, run: Run) -> Page:
    timeline, task = read_timeline(client, run), _task(client, run)
    latest = next(client.list_evaluations(run.name, sort="-time", limit=1), None)
    steps = f"steps in {wording.counted(run.rounds, 'recorded round')}"
    headlines = [Headline(wording.amount(timeline.total_steps), steps), *(_results(latest) if latest else ())]
    sections = []
    if pictures := [*_curves(timeline), *([_episodes(latest)] if latest else ())]:
        text = (
            "Training episodes have noise in their actions. Held-out episodes have none, and start elsewhere."
        )
        sections.append(Section("Learning", text, pictures=pictures))
    if task:
        shown = latest if latest and latest.policy_id and latest.task_id == task.id else None
        text = "The task, and the latest evaluated policy." if shown else "The task."
        card = task_card(client, task, {"family": task.family}, shown)
        sections.append(Section("Task", f"{text} {RINGS}" if has_rings(task) else text, cards=[card]))
    sections.append(settings_section(run, train_command(run, timeline.total_steps)))
    return Page(
        f"A policy trained by PPO on {task_label(task)}." if task else "A policy trained on one task.",
        headlines,
        sections,
        [] if latest else ["The run is unfinished: no policy has been evaluated yet."],
    )


def _task(client: Client, run: Run) -> Task | None:
    try:
        return client.get_task(run.settings["task"])
    except InvalidArgument, NotFound:
        return None


def _results(evaluation: Evaluation) -> Iterator[Headline]:
    episodes = len(evaluation.returns)
    yield Headline(
        wording.number(evaluation.mean_return, ".1f"), f"mean return on {episodes} held-out starts"
    )
    if evaluation.progress is not None and evaluation.causes is not None:
        finished = int((evaluation.causes == CAUSES.index("finished")).sum())
        yield Headline(wording.percent(evaluation.score), "of the distance covered, on average")
        yield Headline(f"{finished} of {episodes}", "episodes reached the finish")
    elif evaluation.score is not None:
        yield Headline(wording.number(evaluation.score), "score: 0 is random, 1 a reference controller")


def _curves(timeline: Timeline) -> Iterator[Picture]:
    for statistic, label, meaning in (
        ("mean_return", "return", "The mean return of"),
        ("mean_progress", "progress", "The mean share of the distance in"),
    ):
        values = timeline.statistic(statistic)
        if any(each is not None for each in values):
            image = charts.line_chart(
                timeline.steps, {BLUE: values}, "steps", label, unit=label == "progress"
            )
            yield Picture(f"Training {label}", f"{meaning} the episodes that ended in each round.", image)


def _episodes(evaluation: Evaluation) -> Picture:
    caption, returns = "The latest policy's return from each held-out start", evaluation.returns.tolist()
    if evaluation.causes is None:
        image = charts.episode_chart(returns, [BLUE] * len(returns), "return")
        return Picture("Held-out episodes", f"{caption}.", image)
    causes = [CAUSES[each] for each in evaluation.causes]
    image = charts.episode_chart(returns, [_CAUSE_COLOURS[each] for each in causes], "return")
    legend = {f"{cause} ({count})": _CAUSE_COLOURS[cause] for cause, count in Counter(causes).most_common()}
    return Picture("Held-out episodes", f"{caption}, coloured by why the episode ended.", image, legend)
