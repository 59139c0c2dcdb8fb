"""From gRPC calls to the services' methods, which run on threads so that the event loop stays free."""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from coevo.core import pool
from coevo.core.errors import CoevoError, Exhausted
from coevo.server.history import HistoryService
from coevo.server.judge import Judge
from coevo.server.runs import RunService
from coevo.server.scores import ScoreService
from coevo.server.tasks import TaskService
from coevo.storage.database import READERS
from coevo.storage.store import Store
from coevo.wire.methods import METHODS, Method
from coevo.wire.transport import to_status

_log = logging.getLogger("coevo.server")


class Servicer:
    """Calls that may compute queue apart from those that only read, and so never hold them up."""

    def __init__(self, store: Store, device: str) -> None:
        tasks, judge = TaskService(store, device), Judge(device)
        services = (tasks, ScoreService(store, tasks, judge), RunService(store, tasks, judge))
        self.services = {
            f"coevo.v1.{type(each).__name__}": each for each in (*services, HistoryService(store))
        }
        # The extra thread decodes or commits while the others compute.
        self._working = ThreadPoolExecutor(pool.threads() + 1, "coevo-work")
        self._reading = ThreadPoolExecutor(READERS, "coevo-read")

    def close(self) -> None:
        """Wait for the calls that are still running."""
        for executor in (self._working, self._reading):
            executor.shutdown(cancel_futures=True)

    def handlers(self) -> list[grpc.GenericRpcHandler]:
        methods: dict[str, dict[str, grpc.RpcMethodHandler[bytes, bytes]]] = defaultdict(dict)
        for name, method in METHODS.items():
            executor = self._reading if name.startswith(("get_", "list_")) else self._working
            function = getattr(self.services[method.service], name)
            methods[method.service][method.name] = _handler(method, function, executor)
        return [grpc.method_handlers_generic_handler(*each) for each in methods.items()]


def _handler(
    method: Method, function: Callable[..., Any], executor: ThreadPoolExecutor
) -> "grpc.RpcMethodHandler[bytes, bytes]":
    def answer(request: bytes, stop: threading.Event) -> bytes:
        with pool.cancellable(stop):
            return method.write_response(function(**method.read_request(request)))

    async def handle(request: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        stop = threading.Event()
        try:
            return await asyncio.get_running_loop().run_in_executor(executor, answer, request, stop)
        except CoevoError as error:
            status = to_status(error)
        except MemoryError:
            status = to_status(Exhausted("the server ran out of memory; ask for less in one call"))
        except Exception as error:
            _log.exception("%s failed", method.name)
            status = to_status(CoevoError(f"{method.name} failed in the server with {type(error).__name__}"))
        finally:
            # gRPC cancels this coroutine when the caller leaves or its deadline passes.
            stop.set()
        await context.abort(*status)

    return grpc.unary_unary_rpc_method_handler(handle)
