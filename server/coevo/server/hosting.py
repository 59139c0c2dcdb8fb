"""Starting and stopping a server."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from coevo.core.devices import device_name
from coevo.core.errors import Unavailable
from coevo.server.security import Security
from coevo.server.servicer import Servicer
from coevo.server.streams import StreamLimits
from coevo.storage.store import Store
from coevo.wire.transport import SERVER_OPTIONS, keep_message_memory, split_address

GRACE_SECONDS = 1.0

Result = TypeVar("Result")

_log = logging.getLogger("coevo.server")
_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()


@contextmanager
def serve(
    db: str | Path,
    listen: str = "127.0.0.1:0",
    device: str = "cpu",
    security: Security | None = None,
    limits: StreamLimits | None = None,
) -> Iterator[str]:
    """Run a server on a database file, in the background of this process, and give its HOST:PORT.

    Port 0 takes a free one. On leaving, calls in flight get a second to finish, and are then cancelled.
    """
    host, port = split_address(listen)
    # That name has two addresses, and a second server would quietly take the other.
    host = "127.0.0.1" if host.lower() == "localhost" else host
    security = security or Security()
    security.check_host(host)
    credentials = security.credentials()
    device_name(device)
    keep_message_memory()
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(db)))
        servicer = stack.enter_context(closing(Servicer(store, device, limits or StreamLimits())))
        stop, port = _run(_start(servicer, f"{host}:{port}", security, credentials))
        stack.callback(lambda: _run(stop()))
        tls, token = ("on" if each else "off" for each in (credentials, security.token))
        _log.info("serving %s on %s:%d (TLS %s, token %s)", store.database.path, host, port, tls, token)
        yield f"{host}:{port}"
    _log.info("stopped")


async def _start(
    servicer: Servicer, address: str, security: Security, credentials: grpc.ServerCredentials | None
) -> tuple[Callable[[], Coroutine[Any, Any, None]], int]:
    """Listen, and give a way to stop and the port."""
    server = grpc.aio.server(
        handlers=servicer.handlers(), interceptors=security.interceptors(), options=SERVER_OPTIONS
    )
    checks = health.aio.HealthServicer()
    for name in servicer.services:
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*servicer.services, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        port = (
            server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        )
    except RuntimeError:
        raise Unavailable(f"cannot listen on {address}; is another server using that port?") from None
    await server.start()

    async def stop() -> None:
        await checks.enter_graceful_shutdown()
        await server.stop(GRACE_SECONDS)
        await servicer.episodes.drain()

    return stop, port


def _run(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run on the process's one server loop: with several, grpc.aio's loops race for its poller's events."""
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="coevo-server", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(coroutine, _loop).result()
