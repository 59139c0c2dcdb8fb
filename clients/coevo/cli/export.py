"""`coevo export task`, `coevo export policy` and `coevo backup`. None of them overwrites a file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coevo.api.connection import DEFAULT_DB, load_task, open_client
from coevo.cli.options import Db, Json, Server, TaskArgument
from coevo.cli.output import print_json, printable

Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="A new file.", show_default=False)]


def task(
    argument: TaskArgument, output: Output, db: Db = None, server: Server = None, as_json: Json = False
) -> None:
    """Write a task as a file that loads to the same id."""
    from coevo.client.export import save_task

    found = load_task(argument, db, server)
    save_task(found, output)
    _written(f"task {found.id}", output, as_json, id=found.id)


def policy(
    policy_id: Annotated[
        str, Argument(metavar="POLICY", help="An id from coevo history scores.", show_default=False)
    ],
    output: Output,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Write a policy as plain weights (FILE.npz or FILE.json) or as a torch module (FILE.pt2)."""
    from coevo.client.export import save_policy

    with open_client(db, server, create=False) as client:
        found = client.get_policy(policy_id)
    save_policy(found, output)
    _written(f"policy {found.id}", output, as_json, id=found.id, layers=found.layers)


def backup(
    output: Annotated[Path, Argument(metavar="FILE", help="A new file.", show_default=False)],
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Copy the database as it is at one moment. Runs that use it go on meanwhile."""
    if server is None:
        from coevo.server import back_up

        # A server would first upgrade a file of an older format.
        back_up(db or DEFAULT_DB, output)
    else:
        with open_client(db, server) as client:
            client.back_up(output)
    _written("a checked copy of the database", output, as_json)


def _written(what: str, path: Path, as_json: bool, **details: object) -> None:
    if as_json:
        print_json({"file": str(path), **details})
    else:
        print(printable(f"Wrote {what} to {path}."))
