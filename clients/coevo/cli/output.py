"""Results on standard output; notes and progress on standard error. Users' text is never read as markup."""

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from datetime import datetime
from itertools import chain, islice
from typing import Any

import numpy as np
import typer

from coevo.families.base import Task
from coevo.families.catalog import family_of
from coevo.records.content import field_values

SHORT_ID = 10
BLOCK_ROWS = 1000
# A spreadsheet takes text that begins with one of these for a formula.
_FORMULA_SIGNS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


class Rounded(float):
    """A number of any size, which a table gives to four significant digits."""


def print_json(value: object) -> None:
    """One JSON value, which may hold dataclasses, NumPy values and times."""
    print(_json(value), flush=True)


def print_result(as_json: bool, value: object, line: str) -> None:
    """A short result: as JSON if that was asked for, or else as one line."""
    print(_json(value) if as_json else printable(line), flush=True)


def print_json_list(values: Iterable[object]) -> None:
    """A JSON list, written as its values come."""
    opening = "["
    for block in blocks(values):
        sys.stdout.write(opening + _json(block)[1:-1])
        opening = ", "
    print("[]" if opening == "[" else "]", flush=True)


def print_file(text: str) -> None:
    """The text of a file that is to be read back, so in UTF-8 whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    print(text, end="")


def print_json_lines(groups: Iterable[Iterable[object]]) -> None:
    """A JSON value on each line, for a list that has no end."""
    for group in groups:
        print("\n".join(map(_json, group)), flush=True)


def print_csv(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Exact numbers and quoted text, written as the rows come. Lists and objects are JSON."""
    print_csv_blocks(headings, blocks(rows))


def print_csv_blocks(headings: Sequence[str], groups: Iterable[Iterable[Iterable[object]]]) -> None:
    """The same, where each group of rows shows as soon as it comes."""
    rest = iter(groups)
    # A query that is refused prints no headings.
    first = next(rest, [])
    csv.writer(sys.stdout, lineterminator="\n").writerow(map(_csv_cell, headings))
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for group in chain([first], rest):
        writer.writerows(map(_csv_cell, row) for row in group)
        sys.stdout.flush()


def print_table(rows: Iterable[Mapping[str, object]], empty: str = "Nothing to list.") -> None:
    """A column for each key of the rows. Lines are never wrapped or cut, so that they can be piped."""
    print_table_blocks(blocks(rows), empty)


def print_table_blocks(groups: Iterable[Sequence[Mapping[str, object]]], empty: str) -> None:
    """A later group of rows may widen a column. If it adds one, the headings are printed again."""
    widths: dict[str, int] = {}
    numeric: set[str] = set()
    for group in groups:
        columns, headed = [], widths.keys() >= group[0].keys()
        for heading in group[0]:
            values = [row[heading] for row in group]
            cells = [printable(heading), *map(_cell, values)]
            width = widths[heading] = max(widths.get(heading, 0), *map(len, cells))
            if any(isinstance(value, int | float | np.number) for value in values):
                numeric.add(heading)
            columns.append([cell.rjust(width) if heading in numeric else cell.ljust(width) for cell in cells])
        header, *lines = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
        if not headed:
            typer.secho(header, bold=True)
        print("\n".join(lines), flush=True)
    if not widths:
        note(empty)


def note(text: str) -> None:
    """A line for the person at the terminal, apart from the result."""
    print(printable(text), file=sys.stderr)


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a terminal does not obey them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def short_id(id: str) -> str:
    """Enough of an id to name it in a TASK argument."""
    return id[:SHORT_ID]


def task_json(task: Task) -> dict[str, object]:
    """A task as `--json` gives it. Its numbers are exact."""
    return {"id": task.id, "name": task.name, "family": task.family, **family_of(task).details(task)}


def task_columns(task: Task) -> dict[str, object]:
    """A task in a table, after its id."""
    family = family_of(task)
    return {
        "name": task.name,
        "family": task.family,
        "reward": family.treatment(task),
        "summary": family.summary(task),
    }


@contextmanager
def progress(description: str, total: float | None, completed: float = 0) -> Iterator[Callable[..., None]]:
    """Give `advance(amount=1, status=None)`, which any thread may call. Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        yield lambda amount=1, status=None: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        *(BarColumn(), TaskProgressColumn(), TimeRemainingColumn()),
        TextColumn("{task.fields[status]}", markup=False),
    )
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=300,
        redirect_stdout=sys.stdout.isatty(),
    )
    job = bar.add_task(printable(description), total=total, completed=int(completed), status="")

    def advance(amount: float = 1, status: str | None = None) -> None:
        fields: dict[str, Any] = {} if status is None else {"status": printable(status)}
        bar.update(job, advance=amount, **fields)

    with bar:
        yield advance


def blocks[Item](items: Iterable[Item]) -> Iterator[list[Item]]:
    rest = iter(items)
    while block := list(islice(rest, BLOCK_ROWS)):
        yield block


def _json(value: object) -> str:
    return json.dumps(value, allow_nan=False, default=_jsonable)


def _csv_cell(value: object) -> object:
    match value:
        case None | int() | float():
            return value
        case str():
            text = printable(value)
            return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
        case datetime():
            return value.isoformat()
    return _json(value)


def _jsonable(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Task):
        return task_json(value)
    return field_values(value) if is_dataclass(value) else value.tolist()


def _cell(value: object) -> str:
    match value:
        case None | "" | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case Rounded():
            return f"{value:.4g}"
        case float() | np.floating():
            return f"{value:.3f}"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
        case [*items]:
            return " ".join(map(_cell, items))
    return printable(str(value))
