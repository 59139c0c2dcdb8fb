"""`coevo task sample`, `add` and `show`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from coevo.api.connection import load_task, load_tasks, open_client
from coevo.cli.options import Db, Json, Seed, Server, TaskArgument, TaskArguments, takes_distribution
from coevo.cli.output import print_file, print_json, print_table, task_columns
from coevo.core.errors import InvalidArgument
from coevo.families.base import AnyDistribution, Task
from coevo.families.catalog import check_new, family_of


@takes_distribution
def sample(
    distribution: AnyDistribution,
    count: Annotated[int, Option("--count", "-n", min=1, help="How many tasks.")] = 1,
    seed: Seed = 0,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Sample tasks and store them."""
    with open_client(db, server) as client:
        tasks = client.generate_tasks(distribution, seed, count)
        client.create_tasks(tasks)
    _print_tasks(tasks, as_json)


def add(arguments: TaskArguments, db: Db = None, server: Server = None, as_json: Json = False) -> None:
    """Store task files or built-in tasks. If one is faulty, none is stored."""
    tasks = load_tasks(arguments, db, server)
    for argument, task in zip(arguments, tasks, strict=True):
        _check(argument, task, db, server)
    with open_client(db, server) as client:
        client.create_tasks(tasks)
    _print_tasks(tasks, as_json)


def show(argument: TaskArgument, db: Db = None, server: Server = None, as_json: Json = False) -> None:
    """Print a task as a file that loads to the same id."""
    task = load_task(argument, db, server)
    _check(argument, task, db, server)
    if as_json:
        print_json(task)
    else:
        print_file(f"# {task.id}\n{family_of(task).format(task)}")


def _check(argument: str, task: Task, db: Path | None, server: str | None) -> None:
    """Refuse a task as the server would, but by its file's name and without making a database."""
    try:
        check_new(task, lambda task_id: load_task(task_id, db, server))
    except InvalidArgument as error:
        raise InvalidArgument(f"{argument}: {error}") from None


def _print_tasks(tasks: Sequence[Task], as_json: bool) -> None:
    if as_json:
        print_json(tasks)
    else:
        print_table({"id": task.id, **task_columns(task)} for task in tasks)
