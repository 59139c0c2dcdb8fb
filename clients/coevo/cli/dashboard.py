"""`coevo dashboard`."""

import logging
from typing import Annotated

from typer import Option

from coevo.api.connection import open_client
from coevo.cli.interrupts import wait_for_stop
from coevo.cli.options import Db, Json, Server
from coevo.cli.output import print_result

# A page says that the server is away after so many seconds, and then keeps asking.
PATIENCE = 1.0


def dashboard(
    listen: Annotated[
        str, Option(metavar="HOST:PORT", help="An address on loopback. Port 0 takes a free one.")
    ] = "127.0.0.1:0",
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Watch runs, tasks and learners in a browser, until Ctrl-C. It only reads."""
    from coevo.dashboard.hosting import checked_address, serve_dashboard

    checked_address(listen)
    # Waitress warns whenever a request has to wait for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with open_client(db, server, create=False, patience=PATIENCE) as client:
        # A wrong address or token is an error now, and not on the first page.
        list(client.list_runs(limit=1))
        with serve_dashboard(client, listen) as url:
            wait_for_stop(lambda: print_result(as_json, {"url": url}, f"Open {url}"))
