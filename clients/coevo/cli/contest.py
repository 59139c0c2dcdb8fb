"""`coevo contest`."""

from typing import Annotated

from typer import Argument

from coevo.api.connection import load_tasks, open_client
from coevo.cli.options import Db, Json, Server, TaskArguments
from coevo.cli.output import print_result
from coevo.report.wording import counted


def contest(
    name: Annotated[str, Argument(metavar="NAME", help="The run that entrants name in their evaluations.")],
    tasks: TaskArguments,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Open a contest on some tasks, in which every evaluation has new starts that nobody knows."""
    chosen = load_tasks(tasks, db, server)
    with open_client(db, server) as client:
        run = client.open_contest(name, chosen)
    size = counted(len(run.settings["tasks"]), "task")
    print_result(
        as_json, run, f"The contest {name} has {size}. Its board is coevo history leaderboard --run NAME."
    )
