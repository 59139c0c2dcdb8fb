"""The list of tasks, and a task's own page."""

from typing import Any

from flask import request, url_for

from coevo.client import Assessment, Client, Evaluation, Member, TaskRecord
from coevo.core.errors import PermissionDenied
from coevo.dashboard.tables import ancestors_table, assessments_table
from coevo.dashboard.views import (
    argument,
    drawing,
    moment,
    paged,
    render,
    same_page,
    task_link,
)
from coevo.families.base import Task
from coevo.families.catalog import FAMILIES, family_of
from coevo.report import wording
from coevo.report.figures.style import BLUE, GREEN, shortened, task_label
from coevo.report.pages import charts
from coevo.report.pages.audit import TIC
from coevo.report.pages.evolution import shares_agent
from coevo.report.pages.gallery import RINGS, card, curves_picture, has_rings, task_card
from coevo.report.pages.page import Link, Page, Picture, Section, Table
from coevo.report.pages.reading import best_policy

FIGURES = {"difficulty": "difficulty", "estimated_tic": "estimated TIC", "tic": "TIC", "gain": "gain"}
MAX_TASKS, MAX_HISTORY, MAX_ANCESTORS, MAX_RUNS = 500, 100, 40, 200
_SUMMARY_LENGTH = 90


class Tasks:
    def __init__(self, client: Client) -> None:
        self._client = client

    def listing(self) -> str:
        sort = request.args.get("sort") or "-time"
        query: dict[str, Any] = {name: request.args.get(name) or None for name in ("run", "family")}
        query |= {name: argument(name, float) for each in FIGURES for name in (f"min_{each}", f"max_{each}")}
        records, pages = paged(
            lambda limit: self._client.list_tasks(sort=sort, limit=limit, **query), MAX_TASKS
        )
        headings = [_sorting(name, label, sort) for name, label in (FIGURES | {"time": "stored"}).items()]
        caption = (
            "Each figure is the task's latest. Sorting by one, or bounding it, leaves out the tasks that "
            f"lack it. The list ends after {MAX_TASKS} tasks: bound a figure to see others."
        )
        table = Table(caption, ["what it is", "task", "family", *headings], list(map(_row, records)))
        runs = [each.name for each in self._client.list_runs(sort="-time", limit=MAX_RUNS)]
        return render(
            "tasks.html",
            "Tasks",
            Page("Press a heading to sort by it. A low time in convergence (TIC) marks a task that is deep."),
            table=table,
            pages=pages,
            figures=FIGURES,
            choices={"run": dict.fromkeys(filter(None, [*runs, query["run"]])), "family": FAMILIES},
        )

    def one(self, task_id: str) -> str:
        client, task = self._client, self._client.get_task(task_id)
        members = list(client.list_members(task=task.id, sort="-time", limit=MAX_HISTORY))
        assessments = list(client.list_assessments(task=task.id, sort="-time", limit=MAX_HISTORY))
        facts, links = {"family": task.family}, []
        if members:
            facts["difficulty"] = wording.number(members[0].difficulty)
            facts["fitness"] = wording.number(members[0].fitness)
            links.append(Link(f"Run {members[0].run}", url_for("run", name=members[0].run)))
        if champion := self._champion(task):
            facts["champion"] = champion.learner
            if champion.task_id == task.id:
                facts["its held-out score"] = wording.number(champion.score)
            watch = url_for("episode", task_id=task.id, policy_id=champion.policy_id)
            links.insert(0, Link("Watch the champion's episode", watch))
        sections = [_tic_history(members, assessments)]
        if descents := list(client.list_ancestors(task.id, limit=MAX_ANCESTORS)):
            table = ancestors_table(
                descents, f"The latest steps from a parent to a child, up to {MAX_ANCESTORS}."
            )
            sections.append(Section("Ancestors", "Where the task came from.", tables=[table]))
        return render(
            "task.html",
            task_label(task),
            Page(
                "" if champion else "No policy is stored for this task.",
                sections=list(filter(None, sections)),
            ),
            card=card(task, facts, [], title=task.id),
            links=links,
            later=url_for("pictures", task_id=task.id),
        )

    def pictures(self, task_id: str) -> str:
        client, task = self._client, self._client.get_task(task_id)
        champion, latest = (
            self._champion(task),
            list(client.list_assessments(task=task.id, sort="-time", limit=1)),
        )
        with drawing:
            try:
                pictures = [*task_card(client, task, {}, champion).pictures]
            except PermissionDenied:
                pictures = [*task_card(client, task, {}, None).pictures]
            pictures += (curves_picture(client, each, "The latest assessment") for each in latest)
        sections = (
            [Section("Pictures", RINGS if has_rings(task) else "", pictures=pictures)] if pictures else []
        )
        return render("view.html", task_label(task), Page("", sections=sections))

    def _champion(self, task: Task) -> Evaluation | None:
        """The best stored policy, or else the latest of the one agent that the task's run trains."""
        client = self._client
        # A trivial task's evaluations have no score to be sorted by.
        for sort in ("-score", "-time"):
            if best := best_policy(client.list_evaluations(task=task.id, sort=sort, limit=MAX_HISTORY)):
                return best
        for member in client.list_members(task=task.id, sort="-time", limit=1):
            if shares_agent(client.get_run(member.run)):
                return best_policy(
                    client.list_evaluations(member.run, family=task.family, sort="-time", limit=1)
                )
        return None


def _sorting(name: str, label: str, sort: str) -> Link:
    arrow = {name: " \N{UPWARDS ARROW}", f"-{name}": " \N{DOWNWARDS ARROW}"}.get(sort, "")
    return Link(label + arrow, same_page(sort=f"-{name}" if sort == name else name))


def _row(record: TaskRecord) -> list[str | Link]:
    task = record.task
    about = shortened(task.name or family_of(task).summary(task), _SUMMARY_LENGTH)
    figures = (wording.number(getattr(record, name)) for name in FIGURES)
    return [about, task_link(task.id), task.family, *figures, moment(record.create_time)]


def _tic_history(members: list[Member], assessments: list[Assessment]) -> Section | None:
    """Both lists begin with the newest."""
    histories = {
        "Measured TIC": ([each.tic for each in assessments], "assessment", BLUE),
        "Estimated TIC": ([each.estimated_tic for each in members], "round with this task", GREEN),
    }
    pictures, text = [], TIC
    for title, (values, label, colour) in histories.items():
        if len(set(known := [each for each in reversed(values) if each is not None])) > 1:
            image = charts.line_chart(range(1, len(known) + 1), {colour: known}, label, "TIC", unit=True)
            pictures.append(Picture(title, "From the oldest to the newest.", image))
    if estimates := [each.estimated_tic for each in members if each.estimated_tic is not None]:
        text += f" The teacher's latest estimate is {wording.number(estimates[0])}."
    caption = f"The latest assessments, up to {MAX_HISTORY}."
    tables = [assessments_table(assessments, caption, "task")] if assessments else []
    return Section("TIC history", text, pictures=pictures, tables=tables) if estimates or tables else None
