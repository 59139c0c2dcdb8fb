"""What every handler does: wait for a commit, and turn errors into statuses."""

import asyncio
import logging
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any, NoReturn

import grpc

from coevo.core.errors import CoevoError, explained
from coevo.wire.transport import REFUSAL, to_status

type Context = "grpc.aio.ServicerContext[bytes, Any]"

_log = logging.getLogger("coevo.server")


class Later[Result]:
    """A response that waits for a commit on the event loop, so that its handler's thread is free."""

    def __init__[Stored](self, commit: Future[Stored], respond: Callable[[Stored], Result]) -> None:
        self._commit, self._respond = commit, respond

    def __await__(self) -> Generator[Any, None, Result]:
        # What a call recorded comes back without curves or weights, so it is quick to encode here.
        return self._respond((yield from asyncio.wrap_future(self._commit).__await__()))


async def refuse(context: Context, method: str, error: Exception) -> NoReturn:
    """End a call with an error's status."""
    if isinstance(refusal := explained(error), CoevoError):
        _log.info("%s from %s refused: %r", method, context.peer(), refusal)
    else:
        _log.error("%s failed", method, exc_info=error)
        refusal = CoevoError(f"{method} failed in the server with {type(error).__name__}")
    await context.abort(*to_status(refusal), (REFUSAL,))
