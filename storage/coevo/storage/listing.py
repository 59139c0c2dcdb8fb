"""History in pages. A page starts after a position, so its cost does not grow with its depth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, Select, UnaryExpression, select
from sqlalchemy.sql.operators import custom_op

from coevo.records.results import Assessment, EpisodeLog, Evaluation, Member, Round, Run, TaskRecord
from coevo.storage import schema
from coevo.storage.rows import Kept, to_record, to_task

# Keeps a response under gRPC's default limit of 4 MiB, unless one record is huge.
PAGE_BYTES = 2 * 2**20

# Filters from the most selective to the least. The first one given chooses the index.
_SELECTIVITY = ("task_id", "run", "group", "learner", "treatment", "family", "kind")
_WITHIN_RUN = ("key", "round")


@dataclass(frozen=True)
class Listing(Generic[Kept]):
    """A query with a column `position` and a column for each filter, and how its rows become records."""

    query: Select[Any]
    build: Callable[[Row[Any]], Kept]

    def statement(self, filters: Mapping[str, object], after: int, limit: int) -> Select[Any]:
        columns = self.query.selected_columns
        given = {name: value for name, value in filters.items() if value is not None}
        leader = next((name for name in _SELECTIVITY if name in given), None)
        conditions = [
            (columns[name] if name == leader or name in _WITHIN_RUN else _unindexed(columns[name])) == value
            for name, value in given.items()
        ]
        return self.query.where(columns.position > after, *conditions).order_by(columns.position).limit(limit)

    def page(
        self, connection: Connection, filters: Mapping[str, object], after: int, size: int
    ) -> tuple[list[Kept], int | None]:
        """Up to `size` records past a position, and the position to go on from if there are more."""
        records: list[Kept] = []
        held = 0
        with connection.execute(self.statement(filters, after, size + 1)) as rows:
            for row in rows:
                held += sum(each.nbytes if isinstance(each, np.ndarray) else len(str(each)) for each in row)
                if len(records) == size or (records and held > PAGE_BYTES):
                    return records, after
                records.append(self.build(row))
                after = row.position
        return records, None


def _unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    # Without statistics SQLite would choose among the indexes blindly; a unary plus rules one out.
    return UnaryExpression(column, operator=custom_op("+"), type_=column.type)


def _task_record(row: Row[Any]) -> TaskRecord:
    return TaskRecord(task=to_task(row), parents=row.parents or (), create_time=row.create_time)


_tasks, _links = schema.tasks, schema.run_tasks
_task_columns = (
    _tasks.c.name,
    _tasks.c.family,
    _tasks.c.treatment,
    _tasks.c.definition,
    _tasks.c.create_time,
)
_first_parents = (
    select(_links.c.parents)
    .where(_links.c.task_id == _tasks.c.id, _links.c.parents.is_not(None))
    .order_by(_links.c.position)
    .limit(1)
    .scalar_subquery()
)

TASKS = Listing(select(_tasks.c.position, *_task_columns, _first_parents.label("parents")), _task_record)
RUN_TASKS = Listing(select(_links, *_task_columns).join_from(_links, _tasks), _task_record)
RUNS = Listing(select(schema.runs), partial(to_record, Run))
ROUNDS = Listing(select(schema.rounds), partial(to_record, Round))
MEMBERS = Listing(select(schema.members), partial(to_record, Member))
EVALUATIONS = Listing(select(schema.evaluations), partial(to_record, Evaluation))
EPISODE_LOGS = Listing(select(schema.episode_logs), partial(to_record, EpisodeLog))
ASSESSMENTS = Listing(select(schema.assessments), partial(to_record, Assessment))
ASSESSMENTS_WITH_CURVES = Listing(
    ASSESSMENTS.query.add_columns(schema.curves.c.curves).join(schema.curves), ASSESSMENTS.build
)
