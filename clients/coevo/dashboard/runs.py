"""The list of runs, a run's live page and its report, and runs over one another."""

from dataclasses import replace

from flask import request, url_for

from coevo.client import Client
from coevo.core.errors import InvalidArgument, check_choice
from coevo.dashboard.overlay import AXES, MAX_RUNS, overlay_page
from coevo.dashboard.tables import assessments_table, members_table
from coevo.dashboard.views import drawing, moment, paged, render, run_link
from coevo.dashboard.watching import Watched, Watcher
from coevo.loop.upgrades import stored_settings
from coevo.report.pages.catalog import report_page
from coevo.report.pages.page import Link, Page, Section
from coevo.report.pages.plain import totals
from coevo.report.pages.reproducing import settings_section
from coevo.report.pages.round_statistics import statistics_section
from coevo.report.pages.trends import EVOLVING_KINDS, species_colours, trends_page

LISTED, MAX_LISTED_RUNS = 10, 2000
_READING = "More rounds are being read, and the charts will fill in."


class Runs:
    def __init__(self, client: Client) -> None:
        self._client, self._watcher = client, Watcher(client)

    def listing(self) -> str:
        runs, pages = paged(lambda limit: self._client.list_runs(sort="-time", limit=limit), MAX_LISTED_RUNS)
        rows = [
            {
                "link": run_link(run.name),
                "kind": run.kind,
                "method": ", ".join(
                    map(str, filter(None, map(stored_settings(run).get, ("family", "teacher"))))
                ),
                "rounds": f"{run.rounds:,}",
                "started": moment(run.create_time),
            }
            for run in runs
        ]
        empty = "There is no run yet. One that starts, as with coevo evolve, will appear here."
        page = Page(f"The newest come first. Tick up to {MAX_RUNS} to overlay them." if runs else empty)
        return render("runs.html", "Runs", page, rows=rows, pages=pages, refresh="live")

    def one(self) -> str:
        return self._watcher.page(request.full_path, [_name()], lambda watched: self._live_page(*watched))

    def overlay(self) -> str:
        names, axis = list(dict.fromkeys(request.args.getlist("name"))), request.args.get("by", "round")
        check_choice("axis", axis, AXES)
        if not 1 <= len(names) <= MAX_RUNS:
            raise InvalidArgument(f"tick from 1 to {MAX_RUNS} runs to overlay, not {len(names)}")

        def make(watched: list[Watched]) -> str:
            links = [
                Link(f"By {each}", url_for("overlay", name=names, by=each)) for each in AXES if each != axis
            ]
            return _live("Overlay", overlay_page(watched, axis), links, watched)

        return self._watcher.page(request.full_path, names, make)

    def report(self) -> str:
        name = self._client.get_run(_name()).name
        page = Page("The run's report, as it stands now. Unlike the live page, it does not follow the run.")
        links = [Link("Live page", url_for("run", name=name))]
        return render("view.html", name, page, links=links, later=url_for("drawn_report", name=name))

    def drawn_report(self) -> str:
        run = self._client.get_run(_name())
        with drawing:
            return render("view.html", run.name, report_page(self._client, run))

    def _live_page(self, watched: Watched) -> str:
        run, timeline, spread = watched.run, watched.timeline, watched.spread
        if run.kind in EVOLVING_KINDS:
            page = trends_page(run, timeline, spread, species_colours(spread))
        else:
            sections = list(filter(None, [statistics_section(timeline)]))
            page = Page(
                f"A run of the kind {run.kind}. Its report says more.", totals(run, timeline), sections
            )
        sections = list(page.sections)
        if spread and (members := sorted(spread[-1].members, key=lambda each: -each.fitness)[:LISTED]):
            table = members_table(members, f"Up to {LISTED} tasks, as the teacher reported them.")
            sections.append(Section("Fittest tasks", f"Those of round {run.rounds:,}.", tables=[table]))
        if assessments := list(self._client.list_assessments(run.name, sort="-time", limit=LISTED)):
            table = assessments_table(assessments, f"Up to {LISTED}, from the newest.", "run")
            sections.append(Section("Assessments", "Measures of time in convergence (TIC).", tables=[table]))
        if run.settings:
            sections.append(replace(settings_section(run, None), text="What the run was started with."))
        links = [
            Link("Tasks of this run", url_for("tasks", run=run.name)),
            Link("Report", url_for("report", name=run.name)),
        ]
        notes = [*page.notes, *[f"Note: {run.note}"] * bool(run.note)]
        return _live(run.name, replace(page, sections=sections, notes=notes), links, [watched])


def _live(title: str, page: Page, links: list[Link], watched: list[Watched]) -> str:
    if any(each.hurried for each in watched):
        return render("view.html", title, replace(page, notes=[_READING]), links=links, refresh="filling")
    return render("view.html", title, page, links=links, refresh="live")


def _name() -> str:
    return request.args.get("name", "")
