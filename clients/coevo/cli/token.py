"""`coevo token`."""

from typing import Annotated

from typer import Argument

from coevo.cli.options import Json
from coevo.cli.output import print_result
from coevo.core.errors import NotFound


def show(
    address: Annotated[str, Argument(metavar="HOST:PORT", help="A running server of yours on loopback.")],
    as_json: Json = False,
) -> None:
    """Print the token that a server made for itself, for a client in another language."""
    from coevo.wire.local_tokens import find_token
    from coevo.wire.transport import split_address

    found = find_token(*split_address(address))
    if not found:
        raise NotFound(f"no server of yours on this machine listens on {address} with a token that it made")
    print_result(as_json, {"token": found.token}, found.token)
