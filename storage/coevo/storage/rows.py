"""Records to and from rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, UnaryExpression
from sqlalchemy.dialects.sqlite import Insert, insert
from sqlalchemy.sql.operators import custom_op

from coevo.families.base import Task
from coevo.families.catalog import family_named
from coevo.records.results import Record

# Well under SQLite's limit on the variables of one statement.
_KEYS_PER_QUERY = 500


def to_record[Kept: Record](kind: type[Kept], row: Row[Any]) -> Kept:
    """The record whose fields are the row's columns of the same names."""
    names = kind.__dataclass_fields__
    return kind(**{name: value for name, value in zip(row._fields, row, strict=True) if name in names})


def to_task(row: Row[Any]) -> Task:
    task: Task = family_named(row.family).from_definition(row.definition, row.name)
    return task


def insert_new(connection: Connection, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Insert, in order, the rows whose keys are not there yet. Entries that name no column are left out."""
    statement, names = _insertion(table)
    if values := [{name: value for name, value in row.items() if name in names} for row in rows]:
        connection.execute(statement, values)


@cache
def _insertion(table: Table) -> tuple[Insert, frozenset[str]]:
    # Building a statement takes longer than running it.
    return insert(table).on_conflict_do_nothing(), frozenset(table.c.keys())


def select_among(
    connection: Connection, query: Select[Any], key: ColumnElement[Any], keys: Sequence[Any]
) -> Iterator[Any]:
    """The rows of a query whose `key` is one of any number of `keys`."""
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        yield from connection.execute(query.where(key.in_(keys[start : start + _KEYS_PER_QUERY]))).all()


def unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Without statistics SQLite would choose among the indexes blindly; a unary plus rules one out."""
    return UnaryExpression(column.self_group(), operator=custom_op("+"), type_=column.type)
