"""Starting and stopping a server."""

import asyncio
import ipaddress
import threading
from collections.abc import Coroutine, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from coevo.core.devices import device_name
from coevo.core.errors import InvalidArgument, Unavailable, quote
from coevo.server.servicer import Servicer
from coevo.storage.store import Store
from coevo.wire.transport import SERVER_OPTIONS, split_address

GRACE_SECONDS = 1.0

Result = TypeVar("Result")

_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()


@contextmanager
def serve(db: str | Path, listen: str = "127.0.0.1:0", device: str = "cpu") -> Iterator[str]:
    """Run a server on a database file, in the background of this process, and give its HOST:PORT.

    Port 0 takes a free one. On leaving, calls in flight get a second to finish, and are then cancelled.
    """
    host, port = _loopback(listen)
    device_name(device)
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(db)))
        servicer = stack.enter_context(closing(Servicer(store, device)))
        server, port = _run(_start(servicer, host, port))
        stack.callback(lambda: _run(server.stop(GRACE_SECONDS)))
        yield f"{host}:{port}"


def _loopback(address: str) -> tuple[str, int]:
    host, port = split_address(address)
    if host.lower() == "localhost":
        # The name has two addresses, and a second server would quietly take the other.
        return "127.0.0.1", port
    with suppress(ValueError):
        if ipaddress.ip_address(host.strip("[]")).is_loopback:
            return host, port
    raise InvalidArgument(
        f"the server has no authentication, so it listens only on loopback (127.0.0.1), not on {quote(host)}"
    )


async def _start(servicer: Servicer, host: str, port: int) -> tuple[grpc.aio.Server, int]:
    server = grpc.aio.server(handlers=servicer.handlers(), options=SERVER_OPTIONS)
    checks = health.aio.HealthServicer()
    for name in servicer.services:
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*servicer.services, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError:
        raise Unavailable(f"cannot listen on {host}:{port}; is another server using that port?") from None
    await server.start()
    return server, port


def _run(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run on the process's one server loop: with several, grpc.aio's loops race for its poller's events."""
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="coevo-server", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(coroutine, _loop).result()
