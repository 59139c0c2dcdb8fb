"""What the lists of `coevo history` share: options for the selection, the connection and the format."""

import functools
import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from coevo.api.connection import open_client
from coevo.cli.following import follow, follow_numbered
from coevo.cli.options import Db, Json, Server, declaring
from coevo.cli.output import blocks, print_csv_blocks, print_json_lines, print_json_list, print_table_blocks
from coevo.cli.statistic_columns import StatisticColumns
from coevo.core.errors import InvalidArgument, quote
from coevo.records.content import field_values
from coevo.records.results import SORTS, Round, TaskRecord
from coevo.records.rows import columns_of

if TYPE_CHECKING:
    from coevo.client import Records

Row = Mapping[str, object]
Command = Callable[..., "Records[Any]"]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_TIME_HELP = "a local date or time (2030-01-31, 2030-01-31T18:00), or an age (30m, 12h, 7d)"
_SHARED = {
    "limit": Annotated[int | None, Option("--limit", min=1, max=10**9, help="Stop after this many rows.")],
    "db": Db,
    "server": Server,
}
_FORMATS = {"as_json": Json, "as_csv": Annotated[bool, Option("--csv", help="Print CSV, without arrays.")]}
_FOLLOW = {"follow": Annotated[bool, Option("--follow", "-f", help="Go on with new records, until Ctrl-C.")]}
_FLAGS = (*_FORMATS, "follow")


def lists(
    table: Callable[[Any], Row | list[Row]],
    *,
    sorts: type | None = None,
    numbered: bool = False,
    fields: Callable[[Any], Row] = field_values,
    empty: str = "Nothing to list.",
) -> Callable[[Command], Callable[..., None]]:
    """Make a command of a function that takes a client, its own options and a selection, and gives records.

    `table` and `fields` give a record's rows in a table and its object in JSON. `sorts` is the kind of record
    of a list that can be sorted, bounded and followed. A `numbered` list takes `skip`, and can be followed.
    """

    def decorate(query: Command) -> Callable[..., None]:
        _, *own, _ = inspect.signature(query, annotation_format=Format.FORWARDREF).parameters.values()
        added = (_selection_options(sorts) if sorts else _FOLLOW if numbered else {}) | _SHARED | _FORMATS
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [each.replace(kind=keyword) for each in own] + [
            inspect.Parameter(name, keyword, default=False if name in _FLAGS else None, annotation=option)
            for name, option in added.items()
        ]

        @functools.wraps(query)
        def command(db: Db, server: Server, as_json: bool, as_csv: bool, **options: Any) -> None:
            # Only JSON can hold curves.
            as_json = as_json or options.get("curves", False)
            if as_json and as_csv:
                raise InvalidArgument("--csv cannot be combined with --json or --curves")
            options |= {name: _time(options[name]) for name in ("since", "until") if options.get(name)}
            if (following := options.pop("follow", False)) and sorts:
                _check_followable(sorts, options)
            with open_client(db, server, create=False) as client:
                listed = functools.partial(query, client, **options)
                records = listed()
                if following and numbered:
                    groups = follow_numbered(listed, options["limit"])
                elif following:
                    groups = follow(functools.partial(listed, since=None), options["since"], options["limit"])
                else:
                    groups = blocks(records)
                if as_json and following:
                    print_json_lines(map(fields, group) for group in groups)
                elif as_json:
                    print_json_list(map(fields, chain.from_iterable(groups)))
                elif as_csv:
                    _print_csv(records.kind, groups, listed)
                else:
                    print_table_blocks(_table_rows(table, groups), empty)

        return declaring(command, parameters)

    return decorate


def _check_followable(kind: type | None, options: Row) -> None:
    if options["sort"] not in (None, "time") or options["until"]:
        raise InvalidArgument("--follow lists records as they come, so it takes no --sort or --until")
    bounds = (value for name, value in options.items() if name.startswith(("min_", "max_")))
    if kind is TaskRecord and any(each is not None for each in bounds):
        raise InvalidArgument("a task's figures change, so --follow cannot bound them; follow lineage or tic")


def _print_csv(kind: type, groups: Iterator[list[Any]], listed: Callable[[], Iterable[Any]]) -> None:
    columns, statistics = columns_of(kind), StatisticColumns()
    if kind is Round:
        # The headings come first, so a pass of its own finds them. A followed list may start empty.
        first = list(islice(groups, 1))
        statistics.add(chain(*first, listed()))
        groups = chain(first, groups)

    def row(record: Any) -> list[object]:
        return [*(read(record) for read in columns.values()), *statistics.of(record).values()]

    print_csv_blocks([*columns, *statistics.headings], (map(row, each) for each in groups))


def _table_rows(table: Callable[[Any], Any], groups: Iterable[list[Any]]) -> Iterator[list[Row]]:
    statistics = StatisticColumns()
    for group in groups:
        if isinstance(group[0], Round):
            statistics.add(group)
            yield [statistics.beside(table(each), each) for each in group]
        else:
            yield [row for rows in map(table, group) for row in (rows if isinstance(rows, list) else [rows])]


def _selection_options(kind: type) -> dict[str, Any]:
    def option(value: Any, metavar: str, help: str) -> Any:
        return Annotated[value | None, Option(metavar=metavar, help=help, rich_help_panel="Order and bounds")]

    figures = SORTS.get(kind, ())
    keys = ", ".join(["time (the default)", *figures])
    return {
        "sort": option(str, "KEY", f"By {keys}. A leading minus reverses the order."),
        "since": option(str, "TIME", f"From {_TIME_HELP}."),
        "until": option(str, "TIME", "Before such a time."),
        **_FOLLOW,
        **{
            f"{end}_{name}": option(float, "X", f"The {word} {name.replace('_', ' ')} to list.")
            for name in figures
            for end, word in (("min", "lowest"), ("max", "highest"))
        },
    }


def _time(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([smhdw])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        return datetime.fromisoformat(text)
    except ValueError, OverflowError:
        raise InvalidArgument(f"a time is {_TIME_HELP}, not {quote(text)}") from None
