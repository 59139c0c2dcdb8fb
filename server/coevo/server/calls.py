"""What every handler does: work on a thread, and turn errors into statuses."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from typing import NoReturn, TypeAlias, TypeVar

import grpc

from coevo.core import pool
from coevo.core.errors import CoevoError, explained
from coevo.wire.transport import REFUSAL, to_status

Context: TypeAlias = "grpc.aio.ServicerContext[bytes, bytes]"
Result = TypeVar("Result")

_log = logging.getLogger("coevo.server")


async def on_thread(executor: Executor, function: Callable[[], Result]) -> Result:
    """Keep the event loop free during `function`, which stops at its next chunk if the call is cancelled."""
    stop = threading.Event()

    def run() -> Result:
        with pool.cancellable(stop):
            return function()

    try:
        return await asyncio.get_running_loop().run_in_executor(executor, run)
    finally:
        # gRPC cancels the handler when the caller leaves or its deadline passes.
        stop.set()


async def refuse(context: Context, method: str, error: Exception) -> NoReturn:
    """End a call with an error's status."""
    if isinstance(refusal := explained(error), CoevoError):
        _log.info("%s from %s refused: %r", method, context.peer(), refusal)
    else:
        _log.error("%s failed", method, exc_info=error)
        refusal = CoevoError(f"{method} failed in the server with {type(error).__name__}")
    await context.abort(*to_status(refusal), (REFUSAL,))
