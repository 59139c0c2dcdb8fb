"""Tasks, each once, with their latest figures. A sorted list reads the table that holds the figure."""

from typing import Any

from sqlalchemy import ColumnElement, Row, Select, Table, select

from coevo.records.results import TaskRecord
from coevo.storage.listing import HORIZON, Listing, Query
from coevo.storage.rows import to_task, unindexed
from coevo.storage.schema import assessments, learner_tasks, members, run_tasks, tasks

_FIGURES = {"difficulty": members, "tic": assessments, "gain": assessments}
_VERSIONS = {f"{name}_scale_version": name for name in ("difficulty", "gain")}
# The table that answers each filter, and its column of task ids.
_SOURCES = {
    **dict.fromkeys(("family", "treatment", "create_time"), tasks.c.id),
    **{name: table.c.task_id for name, table in _FIGURES.items()},
    "learner": learner_tasks.c.task_id,
}


def task_listing(query: Query) -> Listing[TaskRecord]:
    """The listing that serves a query. Its run and learner also choose which figures count."""
    scope = {name: query.equal[name] for name in ("run", "learner") if name in query.equal}
    table = _FIGURES.get(query.sort, run_tasks if "run" in scope else learner_tasks if scope else tasks)
    columns: dict[str, ColumnElement[Any]] = {
        **{name: tasks.c[name] for name in ("name", "family", "treatment", "definition", "create_time")},
        "parents": _of_task(run_tasks, "parents", scope, "parents", latest=False).scalar_subquery(),
        **{name: _figure(name, name, scope).scalar_subquery() for name in _FIGURES},
        **{name: _figure(of, "scale_version", scope).scalar_subquery() for name, of in _VERSIONS.items()},
    }
    if "learner" in scope:
        met = select(learner_tasks.c.learner).filter_by(task_id=tasks.c.id, learner=scope["learner"])
        columns["learner"] = met.scalar_subquery()
    own = {
        name
        for name in (*scope, *_FIGURES, "family", "treatment", "position", "scale_version")
        if name in table.c
    }
    columns |= {name: table.c[name] for name in own}
    rows = select(*(column.label(name) for name, column in sorted(columns.items()))).select_from(table)
    if table is not tasks:
        rows = rows.join(tasks, tasks.c.id == unindexed(table.c.task_id))
    if query.sort in _FIGURES:
        # Figures that arrive while the list is read must not move a task to a page that is past or to come.
        latest = _figure(query.sort, "position", scope)
        latest = latest.where(latest.selected_columns.position <= HORIZON)
        rows = rows.where(unindexed(table.c.position) == latest.scalar_subquery())
    elsewhere = {name: key for name, key in _SOURCES.items() if name not in own and key.table is not table}
    return Listing(table, rows, _record, elsewhere)


def _figure(figure: str, column: str, scope: dict[str, object]) -> Select[Any]:
    """A column of the row that gives a task's figure: its latest assessment, or member with a difficulty."""
    return _of_task(_FIGURES[figure], column, scope, "difficulty" if figure == "difficulty" else None)


def _of_task(
    table: Table, column: str, scope: dict[str, object], having: str | None, latest: bool = True
) -> Select[Any]:
    row = table.alias().c
    conditions = [unindexed(row[name]) == value for name, value in scope.items() if name in row]
    if having:
        conditions.append(unindexed(row[having]).is_not(None))
    order = row.position.desc() if latest else row.position
    return select(row[column]).where(row.task_id == tasks.c.id, *conditions).order_by(order).limit(1)


def _record(row: Row[Any]) -> TaskRecord:
    figures = {name: getattr(row, name) for name in _FIGURES}
    figures |= {name: getattr(row, name) for name, of in _VERSIONS.items() if figures[of] is not None}
    return TaskRecord(task=to_task(row), parents=row.parents or (), create_time=row.create_time, **figures)
