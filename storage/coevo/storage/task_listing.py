"""Tasks, each once, with their latest figures. A sorted list reads the table that holds the figure."""

from typing import Any

from sqlalchemy import ColumnElement, Row, Select, Table, literal, select

from coevo.records.results import TaskRecord
from coevo.storage.listing import HORIZON, Listing, Query, with_audits
from coevo.storage.rows import to_task, unindexed
from coevo.storage.schema import assessments, learner_tasks, members, run_tasks, tasks

_FIGURES = {"difficulty": members, "estimated_tic": members, "tic": assessments, "gain": assessments}
_VERSIONS = {f"{name}_scale_version": name for name in ("difficulty", "gain")}
# The table that answers each filter, and its column of task ids.
_SOURCES = {
    **dict.fromkeys(("family", "treatment", "create_time"), tasks.c.id),
    **{name: table.c.task_id for name, table in _FIGURES.items()},
    "learner": learner_tasks.c.task_id,
    "run": run_tasks.c.task_id,
}
# What subqueries read. An alias takes long to make, so they share these.
_INNER = {table: table.alias() for table in (assessments, learner_tasks, members, run_tasks)}


def task_listing(query: Query) -> Listing[TaskRecord]:
    """The listing that serves a query. Its run and learner also choose which figures count."""
    scope = {name: query.equal[name] for name in ("run", "main_run", "learner") if name in query.equal}
    table = _FIGURES.get(query.sort, run_tasks if "run" in scope else learner_tasks if scope else tasks)
    columns: dict[str, ColumnElement[Any]] = {
        **{name: tasks.c[name] for name in ("name", "family", "treatment", "definition", "create_time")},
        "parents": _of_task(run_tasks, "parents", scope, "parents", latest=False).scalar_subquery(),
        **{name: _figure(name, name, scope).scalar_subquery() for name in _FIGURES},
        **{name: _figure(of, "scale_version", scope).scalar_subquery() for name, of in _VERSIONS.items()},
    }
    columns |= {name: _scope_column(name, value) for name, value in scope.items()}
    own = _own_columns(table, query.sort, scope)
    columns |= {name: table.c[name] for name in own}
    rows = select(*(column.label(name) for name, column in sorted(columns.items()))).select_from(table)
    if table is not tasks:
        rows = rows.join(tasks, tasks.c.id == unindexed(table.c.task_id))
    if query.sort in _FIGURES:
        # Figures that arrive while the list is read must not move a task to a page that is past or to come.
        latest = _figure(query.sort, "position", scope)
        latest = latest.where(latest.selected_columns.position <= HORIZON)
        rows = rows.where(unindexed(table.c.position) == latest.scalar_subquery())
    elsewhere = {name: key for name, key in _SOURCES.items() if name not in own}
    return Listing(table, rows, _record, elsewhere)


def _scope_column(name: str, value: object) -> ColumnElement[Any]:
    """The value, for the tasks that belong to this run or learner. A main run only chooses the figures."""
    if name not in _SOURCES:
        return literal(value)
    row = _INNER[_SOURCES[name].table].c
    return select(row[name]).where(row.task_id == tasks.c.id, row[name] == value).scalar_subquery()


def _own_columns(table: Table, sort: str, scope: dict[str, object]) -> set[str]:
    """What the row that is read says of its task."""
    names = {*scope, "family", "treatment", "position", "scale_version"}
    if table is tasks:
        names.add("create_time")
    elif table is members:
        # The latest value of another figure may be from another round.
        names.add(sort)
    elif table is assessments:
        # A run's audits also assess controls, which are not among its tasks.
        names = (names | _FIGURES.keys()) - {"run"}
    return {name for name in names if name in table.c}


def _figure(figure: str, column: str, scope: dict[str, object]) -> Select[Any]:
    """A column of the row that gives a task's figure: its latest assessment, or member with that figure."""
    if _FIGURES[figure] is members:
        return _of_task(members, column, scope, figure)
    return _of_task(assessments, column, with_audits(scope), None)


def _of_task(
    table: Table, column: str, scope: dict[str, object], having: str | None, latest: bool = True
) -> Select[Any]:
    row = _INNER[table].c
    conditions = [unindexed(row[name]) == value for name, value in scope.items() if name in row]
    if having:
        conditions.append(unindexed(row[having]).is_not(None))
    order = row.position.desc() if latest else row.position
    return select(row[column]).where(row.task_id == tasks.c.id, *conditions).order_by(order).limit(1)


def _record(row: Row[Any]) -> TaskRecord:
    figures = {name: getattr(row, name) for name in _FIGURES}
    figures |= {name: getattr(row, name) for name, of in _VERSIONS.items() if figures[of] is not None}
    return TaskRecord(task=to_task(row), parents=row.parents or (), create_time=row.create_time, **figures)
