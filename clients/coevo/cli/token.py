"""`coevo token`."""

from typing import Annotated

from typer import Argument, Option

from coevo.api.connection import open_client
from coevo.cli.options import Db, Json, Server
from coevo.cli.output import note, print_json, print_result, print_table
from coevo.core.errors import NotFound

Name = Annotated[str, Argument(metavar="NAME", help="The name under which the token acts.")]


def create(
    name: Name,
    teacher: Annotated[bool, Option("--teacher", help="Let it also open runs, and write its own.")] = False,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Give a learner or a colleague a token that acts only under one name."""
    role = "teacher" if teacher else "learner"
    with open_client(db, server) as client:
        token = client.create_token(name, role)
    print_result(as_json, {"name": name, "role": role, "token": token}, token)
    note(f"Give this to {name}, for COEVO_TOKEN. It cannot be shown again.")


def revoke(name: Name, db: Db = None, server: Server = None, as_json: Json = False) -> None:
    """End a name's token. Its records stay."""
    with open_client(db, server, create=False) as client:
        print_result(as_json, client.revoke_token(name), f"Revoked the token of {name}.")


def names(db: Db = None, server: Server = None, as_json: Json = False) -> None:
    """List the names that were given tokens."""
    with open_client(db, server, create=False) as client:
        identities = client.list_tokens()
    if as_json:
        print_json(identities)
    else:
        rows = [{"name": each.name, "role": each.role, "revoked": each.revoked} for each in identities]
        print_table(rows)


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
