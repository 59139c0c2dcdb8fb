"""`coevo serve`."""

import logging
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from coevo.api.connection import DEFAULT_DB
from coevo.cli.interrupts import wait_for_stop
from coevo.cli.options import Db, Device, Json
from coevo.cli.output import print_result
from coevo.wire.limits import CALLER_MEBIBYTES, IDLE_SECONDS, MAX_STREAMS
from coevo.wire.secrets import environment_token, read_file

DEFAULT_ADDRESS = "127.0.0.1:50051"
# The event loop waits this long for a busy thread each time that it needs the GIL. Python's default is 5 ms.
SWITCH_SECONDS = 0.00005


def _file(help: str) -> Any:
    return Option(metavar="FILE", help=help, rich_help_panel="Serving other machines")


def serve(
    listen: Annotated[
        str,
        Option(
            metavar="HOST:PORT", help="Port 0 takes a free one. Beyond loopback, TLS and a token are needed."
        ),
    ] = DEFAULT_ADDRESS,
    tls_cert: Annotated[Path | None, _file("The certificate chain, as PEM.")] = None,
    tls_key: Annotated[Path | None, _file("Its private key, as PEM.")] = None,
    token_file: Annotated[
        Path | None, _file("The token that calls must bring. Default: COEVO_TOKEN, or else a new one.")
    ] = None,
    max_streams: Annotated[int, Option(help="The most streams that may be open.")] = MAX_STREAMS,
    idle_seconds: Annotated[float, Option(help="How long a silent stream stays open.")] = IDLE_SECONDS,
    caller_memory: Annotated[
        int, Option(metavar="MIB", help="The most that one caller's streams and requests may take.")
    ] = CALLER_MEBIBYTES,
    quiet: Annotated[bool, Option("--quiet", help="Log only faults.")] = False,
    db: Db = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Run the server alone, until Ctrl-C. Other commands reach it with --server."""
    from coevo import server

    token = environment_token()
    if token_file:
        token = read_file("the token file", token_file).decode("utf-8-sig", "replace").strip()
    security = server.Security(tls_cert, tls_key, token)
    limits = server.StreamLimits(max_streams, idle_seconds, caller_memory)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("coevo").setLevel(logging.WARNING if quiet else logging.INFO)
    sys.setswitchinterval(SWITCH_SECONDS)
    with server.serve(db or DEFAULT_DB, listen, device, security, limits) as address:
        wait_for_stop(lambda: print_result(as_json, {"address": address}, f"Listening on {address}"))
