"""From gRPC calls to the services' methods, which run on threads so that the event loop stays free."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from coevo.core import pool
from coevo.server.assignments import AssignmentService
from coevo.server.calls import Context, on_thread, refuse
from coevo.server.history import HistoryService
from coevo.server.judge import Judge
from coevo.server.recording import Recorder
from coevo.server.runs import RunService
from coevo.server.scores import ScoreService
from coevo.server.sessions import Sessions
from coevo.server.streams import EpisodeService, StreamLimits
from coevo.server.tasks import TaskService
from coevo.storage.database import READERS
from coevo.storage.store import Store
from coevo.wire import stream
from coevo.wire.methods import METHODS, Method

_LIGHT = ("get_", "list_", "offer_", "request_")


class Servicer:
    """Calls that may compute queue apart from those that never do, and so never hold them up."""

    def __init__(self, store: Store, device: str, limits: StreamLimits) -> None:
        # The extra thread decodes or commits while the others compute.
        self._working = ThreadPoolExecutor(pool.threads() + 1, "coevo-work")
        self._light = ThreadPoolExecutor(READERS, "coevo-light")
        self._recorder = Recorder(store)
        tasks, judge = TaskService(store, device), Judge(device)
        self.episodes = EpisodeService(Sessions(store, tasks), self._recorder, self._working, limits)
        services = (
            *(tasks, ScoreService(store, tasks, judge), RunService(store, tasks, judge)),
            *(self.episodes, AssignmentService(store), HistoryService(store)),
        )
        self.services = {f"coevo.v1.{type(each).__name__}": each for each in services}

    def close(self) -> None:
        """Wait for the calls that are still running, and for the last commit."""
        for executor in (self._working, self._light):
            executor.shutdown(cancel_futures=True)
        self._recorder.close()

    def handlers(self) -> list[grpc.GenericRpcHandler]:
        methods: dict[str, dict[str, grpc.RpcMethodHandler[bytes, bytes]]] = defaultdict(dict)
        for name, method in METHODS.items():
            executor = self._light if name.startswith(_LIGHT) else self._working
            function = getattr(self.services[method.service], name)
            methods[method.service][method.name] = _handler(method, function, executor)
        methods[stream.SERVICE][stream.METHOD] = grpc.stream_stream_rpc_method_handler(self.episodes.play)
        return [grpc.method_handlers_generic_handler(*each) for each in methods.items()]


def _handler(
    method: Method, function: Callable[..., Any], executor: ThreadPoolExecutor
) -> "grpc.RpcMethodHandler[bytes, bytes]":
    async def handle(request: bytes, context: Context) -> bytes:
        try:
            return await on_thread(
                executor, lambda: method.write_response(function(**method.read_request(request)))
            )
        except Exception as error:
            await refuse(context, method.name, error)

    return grpc.unary_unary_rpc_method_handler(handle)
