"""Starting and stopping a server."""

import asyncio
import errno
import logging
import secrets
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from coevo.core.devices import device_name
from coevo.core.errors import Unavailable
from coevo.server.security import Security
from coevo.server.servicer import PACKAGE, Servicer
from coevo.server.streams import StreamLimits
from coevo.storage.store import Store
from coevo.wire.local_tokens import publish_token
from coevo.wire.transport import keep_message_memory, server_options, split_address

GRACE_SECONDS = 1.0
# The two versions differ only in their names, and gRPC's package has only the older.
_REFLECTION_SERVICES = (reflection.SERVICE_NAME, "grpc.reflection.v1.ServerReflection")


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
    Unless `security` has a token, only this user's clients on this machine can call it.

    Examples:
        >>> with coevo.serve("coevo.db") as address:
        ...     coevo.search("pendulum", runs=1, generations=5, server=address).confirmed
        True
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
        token = security.token or secrets.token_hex(32)
        servicer = stack.enter_context(closing(Servicer(store, device, limits or StreamLimits(), token)))
        stop, port = _run(_start(servicer, host, port, None if security.token else token, credentials))
        stack.callback(lambda: _run(stop()))
        stack.callback(servicer.attendance.linger)
        tls = "on" if credentials else "off"
        _log.info("serving %s on %s:%d (TLS %s, token on)", store.database.path, host, port, tls)
        yield f"{host}:{port}"
    _log.info("stopped")


async def _start(
    servicer: Servicer,
    host: str,
    port: int,
    made_token: str | None,
    credentials: grpc.ServerCredentials | None,
) -> tuple[Callable[[], Coroutine[Any, Any, None]], int]:
    """Listen, publish a token that the server made for itself, and give a way to stop and the port."""
    address = f"{host}:{port}"
    names = [f"{PACKAGE}.{type(service).__name__}" for service in servicer.services]
    server = grpc.aio.server(
        handlers=_reflection_handlers([*names, health.SERVICE_NAME]),
        interceptors=[servicer],
        options=server_options(servicer.episodes.limits.idle_seconds),
    )
    for service, add_to in servicer.services.items():
        add_to(service, server)
    checks = health.aio.HealthServicer()
    for name in names:
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    try:
        port = (
            server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        )
    except RuntimeError:
        raise Unavailable(f"cannot listen on {address}; is another server using that port?") from None
    with ExitStack() as stack:
        # Published once the port is ours, and before any call is answered.
        if made_token:
            stack.enter_context(publish_token(host, port, made_token))
        await server.start()
        published = stack.pop_all()

    async def stop() -> None:
        published.close()
        servicer.assignments.stopping.set()
        # A watcher of the server's health that reads nothing must not keep it running.
        with suppress(TimeoutError):
            await asyncio.wait_for(checks.enter_graceful_shutdown(), GRACE_SECONDS)
        await server.stop(GRACE_SECONDS)
        await servicer.episodes.drain()

    return stop, port


def _reflection_handlers(services: list[str]) -> list[grpc.GenericRpcHandler]:
    handler = grpc.stream_stream_rpc_method_handler(
        reflection.aio.ReflectionServicer([*services, reflection.SERVICE_NAME]).ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    methods = {"ServerReflectionInfo": handler}
    return [grpc.method_handlers_generic_handler(name, methods) for name in _REFLECTION_SERVICES]


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """gRPC closes its poller's socket once the last server is gone, and the loop may still try to read it."""
    if getattr(context.get("exception"), "errno", None) != errno.EBADF:
        loop.default_exception_handler(context)


def _run[Result](coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run on the process's one server loop: with several, grpc.aio's loops race for its poller's events."""
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            _loop.set_exception_handler(_report)
            threading.Thread(target=_loop.run_forever, name="coevo-server", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(coroutine, _loop).result()
