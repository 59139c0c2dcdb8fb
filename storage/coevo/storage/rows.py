"""Records to and from rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeVar

from sqlalchemy import Column, Connection, Row, Select, Table
from sqlalchemy.dialects.sqlite import insert

from coevo.families.base import Task
from coevo.families.catalog import family_named
from coevo.records.results import Record

# Well under SQLite's limit on the variables of one statement.
_KEYS_PER_QUERY = 500

Kept = TypeVar("Kept", bound=Record)


def to_record(kind: type[Kept], row: Row[Any]) -> Kept:
    """The record whose fields are the row's columns of the same names."""
    values = row._mapping
    return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})


def to_task(row: Row[Any]) -> Task:
    task: Task = family_named(row.family).from_definition(row.definition, row.name)
    return task


def insert_new(connection: Connection, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Insert, in order, the rows whose keys are not there yet. Entries that name no column are left out."""
    if values := [{name: value for name, value in row.items() if name in table.c} for row in rows]:
        connection.execute(insert(table).on_conflict_do_nothing(), values)


def select_among(
    connection: Connection, query: Select[Any], key: Column[Any], keys: Sequence[Any]
) -> Iterator[Any]:
    """The rows of a query whose `key` is one of any number of `keys`."""
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        yield from connection.execute(query.where(key.in_(keys[start : start + _KEYS_PER_QUERY])))
