"""From gRPC calls to the services' methods, which run on threads so that the event loop stays free."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import grpc

from coevo.core import pool
from coevo.server.assignments import AssignmentService
from coevo.server.attendance import Attendance
from coevo.server.backups import BackupService
from coevo.server.calls import Context, on_thread, refuse
from coevo.server.history import HistoryService
from coevo.server.judge import Judge
from coevo.server.recording import Recorder
from coevo.server.replay import ReplayService
from coevo.server.runs import RunService
from coevo.server.scores import ScoreService
from coevo.server.sessions import Sessions
from coevo.server.streams import EpisodeService, StreamLimits
from coevo.server.tasks import TaskService
from coevo.storage.database import READERS
from coevo.storage.store import Store
from coevo.wire import stream
from coevo.wire.methods import BACK_UP, METHODS, Method

_LIGHT = ("get_", "offer_", "request_", "send_")
_READING = ("list_", "rank_")


class Servicer:
    """Calls that may compute, queries and light calls each queue apart, and so never hold up the others."""

    def __init__(self, store: Store, device: str, limits: StreamLimits) -> None:
        # The extra thread decodes or commits while the others compute.
        self._working = ThreadPoolExecutor(pool.threads() + 1, "coevo-work")
        self._light = ThreadPoolExecutor(READERS, "coevo-light")
        self._reading = ThreadPoolExecutor(READERS, "coevo-read")
        self._recorder = Recorder(store)
        tasks, judge = TaskService(store, device), Judge(device)
        sessions = Sessions(store, tasks)
        self._scores = ScoreService(store, tasks, judge)
        self._backups = BackupService(store.database, self._reading)
        self.attendance = Attendance(store.is_over)
        self.episodes = EpisodeService(sessions, self._recorder, self.attendance, self._working, limits)
        services = (
            *(tasks, self._scores, RunService(store, tasks, judge)),
            *(self.episodes, AssignmentService(store, self.attendance), HistoryService(store)),
            *(ReplayService(store, tasks, judge, sessions), self._backups),
        )
        self.services = {f"coevo.v1.{type(each).__name__}": each for each in services}

    def close(self) -> None:
        """Wait for the calls that are still running, and for the last commit."""
        for executor in (self._working, self._light, self._reading):
            executor.shutdown(cancel_futures=True)
        self.episodes.close()
        self._recorder.close()
        self._scores.close()

    def handlers(self) -> list[grpc.GenericRpcHandler]:
        methods: dict[str, dict[str, grpc.RpcMethodHandler[bytes, bytes]]] = defaultdict(dict)
        for name, method in METHODS.items():
            function = getattr(self.services[method.service], name)
            methods[method.service][method.name] = _handler(method, function, self._executor(name))
        methods[stream.SERVICE][stream.METHOD] = grpc.stream_stream_rpc_method_handler(self.episodes.play)
        methods[BACK_UP.service][BACK_UP.name] = grpc.unary_stream_rpc_method_handler(self._backups.back_up)
        return [grpc.method_handlers_generic_handler(*each) for each in methods.items()]

    def _executor(self, method: str) -> ThreadPoolExecutor:
        if method.startswith(_READING):
            return self._reading
        return self._light if method.startswith(_LIGHT) else self._working


def _handler(
    method: Method, function: Callable[..., Any], executor: ThreadPoolExecutor
) -> "grpc.RpcMethodHandler[bytes, bytes]":
    def answer(request: bytes) -> bytes | Future[Any]:
        result = function(**method.read_request(request))
        return result if isinstance(result, Future) else method.write_response(result)

    async def handle(request: bytes, context: Context) -> bytes:
        try:
            response = await on_thread(executor, lambda: answer(request))
            if isinstance(response, bytes):
                return response
            # What a call recorded comes back without curves or weights, so it is quick to encode here.
            return method.write_response(await asyncio.wrap_future(response))
        except Exception as error:
            await refuse(context, method.name, error)

    return grpc.unary_unary_rpc_method_handler(handle)
