"""From a database or an address to a client, and from what names a task to the task."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from coevo.core.errors import InvalidArgument, NotFound
from coevo.families.base import Task
from coevo.records.checks import check_type
from coevo.records.naming import local_task

if TYPE_CHECKING:
    from coevo.client import Client

DEFAULT_DB = Path("coevo.db")


@contextmanager
def open_client(
    db: str | Path | None,
    server: str | None,
    *,
    device: str = "cpu",
    create: bool = True,
    **connecting: float,
) -> Iterator[Client]:
    """A client of `server`, or else of a server started here on `db`, which computes on `device`.

    Commands that only read pass `create=False`, so that a mistyped path leaves no empty database behind.
    Other keywords go to `connect`.
    """
    from coevo.client import Credentials, connect

    if db is not None and server is not None:
        raise InvalidArgument("give --db or --server, not both: a server has its own database")
    # The environment's token and authority are meant for a named server, not for the command's own.
    credentials = Credentials() if server is None else None
    with ExitStack() as stack:
        if server is None:
            from coevo.server import serve

            db = db or DEFAULT_DB
            if not create and not os.path.exists(os.path.expanduser(db)):
                raise NotFound(
                    f"there is no database at {db}; name one with --db, or make one with coevo evolve"
                )
            server = stack.enter_context(serve(db, device=device))
        yield stack.enter_context(connect(server, credentials, **connecting))


def load_tasks(arguments: Sequence[str], db: str | Path | None, server: str | None) -> list[Task]:
    """The task for each TASK argument. The database or server is used only for stored tasks."""
    stored = server is not None or os.path.exists(os.path.expanduser(db or DEFAULT_DB))
    tasks = [local_task(argument, stored) for argument in arguments]
    if all(tasks):
        return [task for task in tasks if task]
    with open_client(db, server, create=False) as client:
        return [task or _stored(client, argument) for task, argument in zip(tasks, arguments, strict=True)]


def _stored(client: Client, argument: str) -> Task:
    try:
        return client.get_task(argument)
    except NotFound:
        # This says more of what cannot be an id.
        local_task(argument)
        raise


def load_task(task: Task | str | Path, db: str | Path | None = None, server: str | None = None) -> Task:
    """The task in a file, else a built-in one, else the stored one with this id, prefix of an id or name.

    Raises:
        InvalidArgument: The file is no valid task.
        NotFound: There is no such task.

    Examples:
        >>> coevo.load_task("pendulum").steps
        200
    """
    check_type("a task", task, Task | str | Path)
    return task if isinstance(task, Task) else load_tasks([str(task)], db, server)[0]


def task_id_of(argument: str) -> str:
    """The id, or the prefix of one, that a TASK argument stands for."""
    task = local_task(argument)
    return task.id if task else argument
