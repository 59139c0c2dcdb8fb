"""History in pages. A page is read from an index and starts after a row, so its cost does not grow with the
size of the table or with its depth in the list."""

import math
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Column, ColumnElement, Connection, Row, Select, Table, bindparam, func, select, tuple_

from coevo.core.errors import InvalidArgument
from coevo.core.scale import SCALE_VERSION
from coevo.records.results import (
    SCALED_FIGURES,
    Assessment,
    EpisodeLog,
    Evaluation,
    Member,
    Record,
    Round,
    Run,
)
from coevo.storage import schema
from coevo.storage.rows import to_record, unindexed

# Keeps a response under gRPC's default limit of 4 MiB, unless one record is huge.
PAGE_BYTES = 2 * 2**20
# Fewer rows than this are quicker to fetch and sort than to seek in the list's order.
FEW = 1000
# The newest position that a list may show. A listing's query may use it too.
HORIZON = bindparam("horizon", type_=schema.tasks.c.position.type)

# Filters from the most selective to the least.
_SELECTIVITY = (
    "task_id",
    "run",
    "main_run",
    "group",
    "learner",
    "treatment",
    "family",
    "kind",
    "scale_version",
)
# As a filter on `scale_version`, this passes the newest, and terrain, which has none.
_CURRENT = object()


@dataclass(frozen=True)
class Query:
    """Columns that must equal a value or lie in a closed range, and the order: "time", or a figure."""

    equal: Mapping[str, object] = field(default_factory=dict)
    ranges: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    sort: str = "time"
    descending: bool = False


class Cursor(NamedTuple):
    """The position of the last row given, and the table's newest position when the list began."""

    position: int
    horizon: int


@dataclass(frozen=True)
class Listing[Kept: Record]:
    """Rows of `table`, which are never changed where they are sorted, and how they become records.

    `rows` has the table's `position` and a column for each filter. For a filter that comes from another
    table, `elsewhere` gives that table's column of task ids.
    """

    table: Table
    rows: Select[Any]
    build: Callable[[Row[Any]], Kept]
    elsewhere: Mapping[str, Column[Any]] = field(default_factory=dict)

    def page(
        self, connection: Connection, query: Query, cursor: Cursor | None, size: int
    ) -> tuple[list[Kept], Cursor | None]:
        """Up to `size` records past a cursor, and the cursor to go on from if there are more."""
        horizon = cursor.horizon if cursor else connection.scalar(select(func.max(self.table.c.position)))
        with closing(self._rows(connection, query, cursor, size + 1, horizon)) as found:
            rows, more = fitting_rows(found, size)
        return list(map(self.build, rows)), Cursor(rows[-1].position, horizon or 0) if more else None

    def _rows(
        self, connection: Connection, query: Query, cursor: Cursor | None, limit: int, horizon: int | None
    ) -> Generator[Row[Any]]:
        for part in self._parts(connection, query, cursor):
            statement = self._statement(connection, part, cursor).limit(limit)
            with connection.execute(statement, {"horizon": horizon}) as found:
                yield from found
            cursor = None

    def _parts(self, connection: Connection, query: Query, cursor: Cursor | None) -> list[Query]:
        """Figures on two scales have no common order, so each version is sorted apart, from the newest."""
        if query.sort not in SCALED_FIGURES or "scale_version" in query.equal:
            return [query]
        position = self.table.c.position
        reached = cursor and connection.scalar(
            select(self.table.c.scale_version).where(position == cursor.position)
        )
        versions = range(reached or SCALE_VERSION, 0, -1)
        parts = (_CURRENT if each == SCALE_VERSION else each for each in versions)
        return [replace(query, equal={**query.equal, "scale_version": each}) for each in parts]

    def _statement(self, connection: Connection, query: Query, cursor: Cursor | None) -> Select[Any]:
        order, ranges = query.sort, dict(query.ranges)
        if order != "time":
            # Any bound leaves out the rows without the figure.
            low, high = ranges.get(order, (None, None))
            ranges[order] = (-math.inf if low is None else low, high)
        elif "create_time" in ranges and "create_time" not in self.elsewhere:
            order = "create_time"
        else:
            order = "position"
        query = Query(query.equal, ranges, query.sort, query.descending)
        own = query.equal.keys() - self.elsewhere.keys()
        indexed = _best_index(self.table, own, order)
        statement = self.rows
        if (few := self._few(connection, query, indexed)) is not None:
            statement, indexed = statement.where(few), ()
        columns = {
            name: column if name in indexed else unindexed(column)
            for name, column in self.rows.selected_columns.items()
        }
        keys = [columns[order], self.table.c.position] if order != "position" else [columns[order]]
        if "position" in indexed and not cursor and (edge := self._edge(connection, query, indexed)):
            statement = statement.where(keys[0] <= edge if query.descending else keys[0] >= edge)
        if cursor:
            statement = statement.where(self._past(connection, cursor, keys, order, query.descending))
            if order in ranges:
                # The cursor is the tighter bound on its side, and SQLite seeks by only one.
                low, high = ranges[order]
                ranges[order] = (low, None) if query.descending else (None, high)
        if order != "position":
            statement = statement.where(unindexed(self.table.c.position) <= HORIZON)
        statement = statement.where(*_conditions(query, columns, [*query.equal, *ranges]))
        return statement.order_by(*(key.desc() if query.descending else key for key in keys))

    def _few(
        self, connection: Connection, query: Query, indexed: Collection[str]
    ) -> ColumnElement[bool] | None:
        """A condition that finds the rows through a filter which hardly any pass, if there is one."""
        for name in (*query.equal, *query.ranges):
            key = self.elsewhere.get(name, self.table.c.position)
            if name in indexed or not (names := _best_index(key.table, query.equal, name)):
                continue
            passing = select(unindexed(key)).where(*_conditions(query, key.table.c, names)).correlate(None)
            if name in self.elsewhere:
                passing = passing.distinct()
            if connection.execute(passing.offset(FEW).limit(1)).first() is None:
                task_id = "id" if self.table is schema.tasks else "task_id"
                return self.table.c[task_id if name in self.elsewhere else "position"].in_(passing)
        return None

    def _edge(self, connection: Connection, query: Query, indexed: Collection[str]) -> int | None:
        """The position before which some filter passes nothing. It skips the earlier runs."""
        position = self.table.c.position
        first, last = (func.max, min) if query.descending else (func.min, max)
        edges = [
            connection.scalar(select(first(position)).where(self.table.c[name] == value))
            for name, value in query.equal.items()
            if name not in indexed and name in _best_index(self.table, [name], "position")
        ]
        return last(filter(None, edges), default=None)

    def _past(
        self, connection: Connection, cursor: Cursor, keys: list[Any], order: str, descending: bool
    ) -> ColumnElement[bool]:
        value = connection.scalar(select(self.table.c[order]).filter_by(position=cursor.position))
        if value is None:
            raise InvalidArgument(
                "that page token comes from another database, or its place in the list was deleted"
            )
        row, last = tuple_(*keys), (value, cursor.position)[: len(keys)]
        return row < last if descending else row > last


def with_audits(filters: Mapping[str, Any]) -> dict[str, Any]:
    """Filters for assessments. Those of a run and its audits share a `main_run`; `run` picks one audit's."""
    whole = filters.get("run") == filters.get("main_run")
    return {name: value for name, value in filters.items() if name != "run" or not whole}


def fitting_rows(found: Iterable[Row[Any]], size: int) -> tuple[list[Row[Any]], bool]:
    """The first rows, as many as make a page, and whether more follow."""
    rows: list[Row[Any]] = []
    held = 0
    for row in found:
        held += sum(each.nbytes if isinstance(each, np.ndarray) else len(str(each)) for each in row)
        if len(rows) == size or (rows and held > PAGE_BYTES):
            return rows, True
        rows.append(row)
    return rows, False


def _best_index(table: Table, equal: Collection[str], column: str) -> tuple[str, ...]:
    """The columns, up to `column`, of the index that holds in its order the fewest rows that are `equal`."""
    indexes = [("position",), *((*index.columns.keys(), "position") for index in table.indexes)]
    usable = [names[: names.index(column) + 1] for names in indexes if column in names]
    usable = [names for names in usable if all(name in equal for name in names[:-1])]

    def rank(names: tuple[str, ...]) -> tuple[int, int, tuple[str, ...]]:
        return _SELECTIVITY.index(names[0]) if names[1:] else len(_SELECTIVITY), -len(names), names

    return min(usable, key=rank, default=())


def _conditions(query: Query, columns: Any, names: Iterable[str]) -> Iterator[ColumnElement[bool]]:
    for name in names:
        if query.equal.get(name) is _CURRENT:
            yield (columns[name] == SCALE_VERSION) | columns[name].is_(None)
        elif name in query.equal:
            yield columns[name] == query.equal[name]
        low, high = query.ranges.get(name, (None, None))
        if low is not None:
            yield columns[name] >= low
        if high is not None:
            yield columns[name] <= high


def _whole[Kept: Record](table: Table, kind: type[Kept]) -> Listing[Kept]:
    return Listing(table, select(table), partial(to_record, kind))


RUNS = _whole(schema.runs, Run)
ROUNDS = _whole(schema.rounds, Round)
MEMBERS = _whole(schema.members, Member)
EVALUATIONS = _whole(schema.evaluations, Evaluation)
EPISODE_LOGS = _whole(schema.episode_logs, EpisodeLog)
ASSESSMENTS = _whole(schema.assessments, Assessment)
ASSESSMENTS_WITH_CURVES = Listing(
    schema.assessments,
    ASSESSMENTS.rows.add_columns(schema.curves.c.curves).outerjoin(schema.curves),
    ASSESSMENTS.build,
)
