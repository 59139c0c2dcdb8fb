"""Ancestors and descendants. The walk follows genomes, so two that decode to one task keep their own kin."""

from functools import cache
from typing import Any

from sqlalchemy import Connection, TextualSelect, text

from coevo.families.base import Task
from coevo.families.catalog import family_named
from coevo.records.changes import changes
from coevo.records.results import Descent
from coevo.storage.listing import Cursor, fitting_rows
from coevo.storage.schema import descents

# A genome is recorded after its parents. So a queue that is ordered by position gives each descent once,
# in order, and SQLite walks no further than the rows that are fetched. Without a LIMIT, SQLite 3.40
# drops the order as useless.
_WALK = """
WITH RECURSIVE walk AS (
    SELECT * FROM descents WHERE {start} = :task_id AND (:run IS NULL OR run = :run)
    UNION
    SELECT descents.* FROM walk JOIN descents ON descents.run = walk.run AND {step}
    ORDER BY position {order} LIMIT -1
)
SELECT walk.*, child.family, child.definition,
    parent.family AS parent_family, parent.definition AS parent_definition
FROM walk CROSS JOIN tasks AS child ON child.id = walk.task_id
CROSS JOIN tasks AS parent ON parent.id = walk.parent_id
WHERE :after IS NULL OR walk.position {beyond} :after
"""


def _walk(**parts: str) -> TextualSelect:
    return text(_WALK.format(**parts)).columns(create_time=descents.c.create_time.type)


ANCESTORS = _walk(start="task_id", step="descents.key = walk.parent_key", order="DESC", beyond="<")
DESCENDANTS = _walk(start="parent_id", step="descents.parent_key = walk.key", order="ASC", beyond=">")


def relatives(
    connection: Connection,
    walk: TextualSelect,
    task_id: str,
    run: str | None,
    cursor: Cursor | None,
    size: int,
) -> tuple[list[Descent], Cursor | None]:
    """A page of the walk from a task, and the cursor to go on from if there is more."""
    values = {"task_id": task_id, "run": run, "after": cursor and cursor.position}
    with connection.execute(walk, values) as found:
        rows, more = fitting_rows(found, size)

    @cache
    def task(family: str, definition: str) -> Task:
        loaded: Task = family_named(family).from_definition(definition, "")
        return loaded

    def record(row: Any) -> Descent:
        parent, child = task(row.parent_family, row.parent_definition), task(row.family, row.definition)
        stored = {name: row._mapping[name] for name in {*descents.c.keys()} - {"position"}}
        return Descent(**stored, changes=changes(parent, child))

    return list(map(record, rows)), Cursor(rows[-1].position, 0) if more else None
