"""Records as tables whose tasks and runs are links."""

from collections.abc import Mapping, Sequence

from coevo.client import Assessment, Change, Descent, Member
from coevo.dashboard.views import moment, run_link, task_link
from coevo.report import wording
from coevo.report.figures.style import shortened
from coevo.report.pages.page import Link, Table
from coevo.report.pages.reading import TASK_FIGURES

MAX_CHANGES = 4
_VALUE_LENGTH = 24

Row = Mapping[str, str | Link]


def members_table(members: Sequence[Member], caption: str) -> Table:
    def row(each: Member) -> Row:
        figures = {name: wording.number(getattr(each, figure)) for figure, name in TASK_FIGURES.items()}
        return {"task": task_link(each.task_id), "status": each.status, **figures}

    return _without_empty_columns(caption, list(map(row, members)))


def assessments_table(assessments: Sequence[Assessment], caption: str, known: str) -> Table:
    """`known` is "task" or "run": the one that the page is about, which needs no column."""

    def row(each: Assessment) -> Row:
        links = {"task": task_link(each.task_id), "run": run_link(each.run)}
        return {name: link for name, link in links.items() if name != known} | {
            "time": moment(each.create_time),
            "learner": each.learner,
            "group": each.group or wording.MISSING,
            "searches": f"{len(each.seeds):,}",
            "TIC": wording.number(each.tic),
            "gain": wording.number(each.gain),
            "final score": wording.number(each.final_score),
            "curves": "confirmed" if each.confirmed else "reported",
        }

    return _without_empty_columns(caption, list(map(row, assessments)))


def ancestors_table(descents: Sequence[Descent], caption: str) -> Table:
    def row(each: Descent) -> Row:
        changes = list(map(_change, each.changes[:MAX_CHANGES])) or ["nothing: it is a copy"]
        if len(each.changes) > MAX_CHANGES:
            changes.append(f"and {len(each.changes) - MAX_CHANGES:,} more")
        return {
            "what changed": "; ".join(changes),
            "parent": task_link(each.parent_id),
            "child": task_link(each.task_id),
            "run": run_link(each.run),
            "round": f"{each.round:,}",
        }

    return Table.of(caption, list(map(row, descents)))


def _change(change: Change) -> str:
    before, after = (_value(each or "") for each in (change.before, change.after))
    if change.before is None or change.after is None:
        return f"{change.part} {f'added as {after}' if change.before is None else 'removed'}"
    return f"{change.part} {before} \N{RIGHTWARDS ARROW} {after}"


def _value(text: str) -> str:
    try:
        return wording.number(float(text), ".4g") if "." in text else shortened(text, _VALUE_LENGTH)
    except ValueError:
        return shortened(text, _VALUE_LENGTH)


def _without_empty_columns(caption: str, rows: Sequence[Row]) -> Table:
    used = [name for name in rows[0] if any(row[name] != wording.MISSING for row in rows)]
    return Table.of(caption, [{name: row[name] for name in used} for row in rows])
