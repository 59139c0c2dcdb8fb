"""Results on standard output; notes and progress on standard error. Users' text is never read as markup."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any

import numpy as np
import typer

from coevo.families.base import Task
from coevo.families.catalog import family_of
from coevo.records.content import field_values

SHORT_ID = 10


def print_json(value: object) -> None:
    """One JSON value, which may hold dataclasses, NumPy values and times."""
    print(json.dumps(value, allow_nan=False, default=_jsonable), flush=True)


def print_table(rows: Iterable[Mapping[str, object]], empty: str = "Nothing to list.") -> None:
    """A column for each key of the rows. Lines are never wrapped or cut, so that they can be piped."""
    listed = list(rows)
    if not listed:
        note(empty)
        return
    columns = []
    for heading in listed[0]:
        values = [row[heading] for row in listed]
        cells = [heading, *map(_cell, values)]
        width = max(map(len, cells))
        numeric = any(isinstance(value, int | float | np.number) for value in values)
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    header, *lines = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    typer.secho(header, bold=True)
    print("\n".join(lines))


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
def progress(description: str, total: float, completed: float = 0) -> Iterator[Callable[..., None]]:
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
        case float() | np.floating():
            return f"{value:.3f}"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
        case [*items]:
            return " ".join(map(_cell, items))
    return printable(str(value))
