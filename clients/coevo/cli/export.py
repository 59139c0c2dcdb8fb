"""`coevo export` and `coevo backup`. Neither overwrites a file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coevo.api.connection import DEFAULT_DB, load_task, open_client
from coevo.cli.options import Db, Json, Server, TaskArgument
from coevo.cli.output import print_result

Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="A new file.", show_default=False)]


def task(
    argument: TaskArgument, output: Output, db: Db = None, server: Server = None, as_json: Json = False
) -> None:
    """Write a task as a file that loads to the same id."""
    from coevo.client.export import save_task

    found = load_task(argument, db, server)
    save_task(found, output)
    print_result(as_json, {"file": str(output), "id": found.id}, f"Wrote task {found.id} to {output}.")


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
    written = {"file": str(output), "id": found.id, "layers": found.layers}
    print_result(as_json, written, f"Wrote policy {found.id} to {output}.")


def tensorboard(
    run: Annotated[str, Argument(metavar="RUN", help="A name from coevo history runs.", show_default=False)],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="One folder for each run.", show_default=False)
    ],
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Write a run's figures, round by round, as TensorBoard events."""
    from coevo.report import save_events

    with open_client(db, server, create=False) as client:
        path = save_events(client, run, output)
    print_result(as_json, {"file": str(path), "run": run}, f"Wrote the figures of {run} to {path}.")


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
    print_result(as_json, {"file": str(output)}, f"Wrote a checked copy of the database to {output}.")
