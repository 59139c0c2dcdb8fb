"""`coevo suite freeze`."""

from typing import Annotated

from typer import Argument, Option

from coevo.api.connection import open_client
from coevo.cli.options import Db, Server


def freeze(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Runs of coevo evolve.", show_default=False)],
    count: Annotated[int, Option("--count", "-n", help="How many tasks.")] = 50,
    db: Db = None,
    server: Server = None,
) -> None:
    """Print a suite as JSON: the runs' best distinct tasks, with their random and reference returns."""
    from coevo.studies.suites.scoring import freeze_suite

    with open_client(db, server, create=False) as client:
        print(freeze_suite(client, runs, count), end="")
