"""From gRPC calls to the services' methods, which run on threads so that the event loop stays free."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.message import Message

from coevo.core import pool
from coevo.server.assignments import AssignmentService
from coevo.server.attendance import Attendance
from coevo.server.backups import BackupService
from coevo.server.calls import Context, Later, on_thread, refuse
from coevo.server.judge import Judge
from coevo.server.queries import HistoryService
from coevo.server.recording import Recorder
from coevo.server.replay import ReplayService
from coevo.server.runs import RunService
from coevo.server.scores import ScoreService
from coevo.server.sessions import Sessions
from coevo.server.streams import EpisodeService, StreamLimits
from coevo.server.tasks import TaskService
from coevo.server.trials import TrialService
from coevo.storage.database import READERS
from coevo.storage.store import Store
from coevo.v1.assignments_pb2_grpc import add_AssignmentServiceServicer_to_server
from coevo.v1.backups_pb2_grpc import add_BackupServiceServicer_to_server
from coevo.v1.episodes_pb2_grpc import add_EpisodeServiceServicer_to_server
from coevo.v1.history_pb2_grpc import add_HistoryServiceServicer_to_server
from coevo.v1.replays_pb2_grpc import add_ReplayServiceServicer_to_server
from coevo.v1.runs_pb2_grpc import add_RunServiceServicer_to_server
from coevo.v1.scores_pb2_grpc import add_ScoreServiceServicer_to_server
from coevo.v1.tasks_pb2_grpc import add_TaskServiceServicer_to_server
from coevo.v1.trials_pb2_grpc import add_TrialServiceServicer_to_server
from coevo.wire.codec import checked_fields, parse_request

PACKAGE = "coevo.v1"
_LIGHT = ("Ask", "Get", "Offer", "Request", "Send", "Tell")
_READING = ("List", "Rank")


class Servicer(grpc.aio.ServerInterceptor):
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
        self._trials = TrialService(store)
        self.attendance = Attendance(store.is_over)
        self.episodes = EpisodeService(sessions, self._recorder, self.attendance, self._working, limits)
        # Each service, and the generated function that gives it to a server.
        self.services: dict[object, Callable[[Any, grpc.aio.Server], None]] = {
            AssignmentService(store, self.attendance): add_AssignmentServiceServicer_to_server,
            BackupService(store.database, self._reading): add_BackupServiceServicer_to_server,
            self.episodes: add_EpisodeServiceServicer_to_server,
            HistoryService(store): add_HistoryServiceServicer_to_server,
            ReplayService(store, tasks, judge, sessions): add_ReplayServiceServicer_to_server,
            RunService(store, tasks, judge): add_RunServiceServicer_to_server,
            self._scores: add_ScoreServiceServicer_to_server,
            tasks: add_TaskServiceServicer_to_server,
            self._trials: add_TrialServiceServicer_to_server,
        }

    def close(self) -> None:
        """Wait for the calls that are still running, and for the last commit."""
        for executor in (self._working, self._light, self._reading):
            executor.shutdown(cancel_futures=True)
        self.episodes.close()
        self._recorder.close()
        self._scores.close()
        self._trials.close()

    async def intercept_service(self, continuation: Any, details: grpc.HandlerCallDetails) -> Any:
        """gRPC would parse a request on the event loop, and report bytes that are none as its own fault."""
        handler = await continuation(details)
        if not handler or not details.method.startswith(f"/{PACKAGE}."):
            return handler
        if not handler.unary_unary:
            return handler._replace(request_deserializer=None)
        method = details.method.rpartition("/")[2]
        if method.startswith(_READING):
            return _threaded(handler, method, self._reading)
        return _threaded(handler, method, self._light if method.startswith(_LIGHT) else self._working)


def _threaded(handler: Any, method: str, executor: Executor) -> grpc.RpcMethodHandler[bytes, bytes]:
    def answer(data: bytes) -> bytes | Later[Message]:
        request = parse_request(handler.request_deserializer, data, method)
        checked_fields(request)
        response: Message | Later[Message] = handler.unary_unary(request, None)
        return response if isinstance(response, Later) else response.SerializeToString()

    async def handle(data: bytes, context: Context) -> bytes:
        try:
            response = await on_thread(executor, lambda: answer(data))
            return response if isinstance(response, bytes) else (await response).SerializeToString()
        except Exception as error:
            await refuse(context, method, error)

    return grpc.unary_unary_rpc_method_handler(handle)
