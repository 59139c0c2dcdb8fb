"""Starting and stopping the dashboard's web server."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from coevo.client import Client
from coevo.core.errors import InvalidArgument, Unavailable, quote
from coevo.records.checks import check_type
from coevo.wire.transport import is_loopback, split_address

THREADS = 8


def checked_address(listen: str) -> tuple[str, int]:
    """The host and port of an address on loopback."""
    check_type("the address", listen, str)
    host, port = split_address(listen)
    if not is_loopback(host):
        raise InvalidArgument(
            f"the dashboard has no TLS, so it listens only on loopback, not on {quote(host)}; from another "
            "machine, run it there with --server, or forward its port with ssh -L"
        )
    # That name has two addresses, and another user may be listening on the other.
    return "127.0.0.1" if host.lower() == "localhost" else host, port


@contextmanager
def serve_dashboard(client: Client, listen: str = "127.0.0.1:0") -> Iterator[str]:
    """Show what a client can read, from the background of this process, and give the address to open.

    The address holds a new key, without which nothing is answered. Port 0 takes a free one. While the
    client's server is away, a page waits for the client's patience before it says so.

    Example:
        >>> with coevo.serve("coevo.db") as address, coevo.connect(address, patience=1) as client:
        ...     with serve_dashboard(client) as url:
        ...         url.startswith("http://127.0.0.1:")
        True
    """
    check_type("the client", client, Client)
    host, port = checked_address(listen)
    # This loads matplotlib, which a wrong address need not wait for.
    from coevo.dashboard.app import create_app

    key, channels = secrets.token_urlsafe(24), dict[int, Any]()
    app = create_app(client, key)
    try:
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise Unavailable(f"cannot listen on {host}:{port}: {error.strerror}") from None
    server: Any = create_server(app, channels, sockets=[listener], threads=THREADS, max_request_body_size=1)
    loop = threading.Thread(target=server.run, name="coevo-dashboard", daemon=True)
    loop.start()
    try:
        yield f"http://{host}:{listener.getsockname()[1]}/?key={key}"
    finally:
        server.task_dispatcher.shutdown()
        # The loop ends with its last socket, which only its own thread may close.
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        loop.join()
