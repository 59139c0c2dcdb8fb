"""`coevo serve`."""

import signal
import time
from contextlib import suppress
from typing import Annotated

from typer import Option

from coevo.cli.options import DEFAULT_DB, Db, Device, Json, Threads
from coevo.cli.output import print_json

DEFAULT_ADDRESS = "127.0.0.1:50051"


def serve(
    listen: Annotated[
        str, Option(metavar="HOST:PORT", help="A loopback address. Port 0 takes a free one.")
    ] = DEFAULT_ADDRESS,
    db: Db = None,
    threads: Threads = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Run the server alone, until Ctrl-C. Other commands reach it with --server."""
    from coevo import server

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with server.serve(db or DEFAULT_DB, listen, device) as address, suppress(KeyboardInterrupt):
        if as_json:
            print_json({"address": address})
        else:
            print(f"Listening on {address}", flush=True)
        while True:
            # Short naps: a signal that lands on another thread is handled only when this one wakes.
            time.sleep(0.2)
