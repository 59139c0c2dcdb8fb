"""From gRPC calls to the services' methods, which run on threads so that the event loop stays free."""

from collections.abc import Callable
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from coevo.core.errors import CoevoError
from coevo.server.access import Access
from coevo.server.assignments import AssignmentService
from coevo.server.attendance import Attendance
from coevo.server.backups import BackupService
from coevo.server.callers import Caller, Callers, caller
from coevo.server.calls import Context, Later, refuse
from coevo.server.housekeeping import HousekeepingService
from coevo.server.identities import IdentityService
from coevo.server.judge import Judge
from coevo.server.presence import Presences
from coevo.server.queries import HistoryService
from coevo.server.recording import Recorder
from coevo.server.replay import ReplayService
from coevo.server.runs import RunService
from coevo.server.scores import ScoreService
from coevo.server.sessions import Sessions
from coevo.server.shares import Shares, share, wait_turn
from coevo.server.streams import EpisodeService, StreamLimits
from coevo.server.tasks import TaskService
from coevo.server.trials import TrialService
from coevo.storage.store import Store
from coevo.storage.tokens import TokenStore
from coevo.v1.assignments_pb2_grpc import add_AssignmentServiceServicer_to_server
from coevo.v1.backups_pb2_grpc import add_BackupServiceServicer_to_server
from coevo.v1.episodes_pb2_grpc import add_EpisodeServiceServicer_to_server
from coevo.v1.history_pb2_grpc import add_HistoryServiceServicer_to_server
from coevo.v1.housekeeping_pb2_grpc import add_HousekeepingServiceServicer_to_server
from coevo.v1.identities_pb2_grpc import add_IdentityServiceServicer_to_server
from coevo.v1.replays_pb2_grpc import add_ReplayServiceServicer_to_server
from coevo.v1.runs_pb2_grpc import add_RunServiceServicer_to_server
from coevo.v1.scores_pb2_grpc import add_ScoreServiceServicer_to_server
from coevo.v1.tasks_pb2_grpc import add_TaskServiceServicer_to_server
from coevo.v1.trials_pb2_grpc import add_TrialServiceServicer_to_server
from coevo.wire.codec import checked_fields, parse_request

PACKAGE = "coevo.v1"
# Load balancers and gRPC's own health checking ask without credentials, and learn nothing else.
_OPEN_SERVICE = "/grpc.health.v1.Health/"
_LIGHT = ("Ask", "Get", "Offer", "Request", "Send", "Tell")
_READING = ("List", "Rank")
# Decoding a larger request is itself large work.
_SMALL_BYTES = 2**20


class Servicer(grpc.aio.ServerInterceptor):
    """Checks each call's token, and runs it within its caller's share."""

    def __init__(self, store: Store, device: str, limits: StreamLimits, token: str) -> None:
        tokens, presences = TokenStore(store.database), Presences()
        self._callers, self._shares = Callers(tokens, token), Shares(limits.mebibytes * 2**20)
        self._recorder = Recorder(store)
        access, tasks, judge = Access(store, tokens, presences), TaskService(store, device), Judge(device)
        sessions = Sessions(store, access, tasks)
        self._scores = ScoreService(store, access, tasks, judge)
        self._trials = TrialService(store, access, presences)
        self.attendance = Attendance(store.is_over, presences)
        self.assignments = AssignmentService(store, access, self.attendance)
        self.episodes = EpisodeService(sessions, self._recorder, self.attendance, self._callers, limits)
        identities = IdentityService(
            tokens, self._callers, lambda: presences.present(self.episodes.holders())
        )
        # Each service, and the generated function that gives it to a server.
        self.services: dict[object, Callable[[Any, grpc.aio.Server], None]] = {
            self.assignments: add_AssignmentServiceServicer_to_server,
            BackupService(store.database): add_BackupServiceServicer_to_server,
            self.episodes: add_EpisodeServiceServicer_to_server,
            HistoryService(store): add_HistoryServiceServicer_to_server,
            HousekeepingService(
                store, access, self._scores.forget
            ): add_HousekeepingServiceServicer_to_server,
            identities: add_IdentityServiceServicer_to_server,
            ReplayService(store, tasks, judge, sessions): add_ReplayServiceServicer_to_server,
            RunService(store, access, tasks, judge): add_RunServiceServicer_to_server,
            self._scores: add_ScoreServiceServicer_to_server,
            tasks: add_TaskServiceServicer_to_server,
            self._trials: add_TrialServiceServicer_to_server,
        }

    def close(self) -> None:
        """Wait for the calls that are still running, and for the last commit."""
        self._shares.close()
        self.episodes.close()
        self._recorder.close()
        self._scores.close()
        self._trials.close()

    async def intercept_service(self, continuation: Any, details: grpc.HandlerCallDetails) -> Any:
        """gRPC would parse a request on the event loop, and report bytes that are none as its own fault."""
        if details.method.startswith(_OPEN_SERVICE):
            return await continuation(details)
        method, ours = details.method.rpartition("/")[2], details.method.startswith(f"/{PACKAGE}.")
        try:
            known = self._callers.identify(str(dict(details.invocation_metadata).get("authorization", "")))
            handler = await continuation(details)
            if not handler or not ours:
                return handler
            known.check_call(method)
        except CoevoError as error:
            # As a stream, so that the request is refused without being read.
            return grpc.stream_stream_rpc_method_handler(partial(_deny, error))
        if handler.unary_unary:
            return grpc.unary_unary_rpc_method_handler(partial(self._answer, known, handler, method))
        kind = "stream_stream" if handler.stream_stream else "unary_stream"
        streaming = partial(self._stream, known, getattr(handler, kind))
        return handler._replace(request_deserializer=None, **{kind: streaming})

    def _enter(self, known: Caller, context: Context) -> None:
        """Each call is a task, with a context of its own."""
        caller.set(known)
        share.set(self._shares.of((known.name,) if known.name else context.peer()))

    async def _stream(self, known: Caller, serve: Any, requests: object, context: Context) -> None:
        self._enter(known, context)
        await serve(requests, context)

    async def _answer(self, known: Caller, handler: Any, method: str, data: bytes, context: Context) -> bytes:
        self._enter(known, context)
        own = share.get()
        lane = "read" if method.startswith(_READING) else "light" if method.startswith(_LIGHT) else "work"
        try:
            own.hold(len(data))
            try:
                response = await own.run(lane, partial(_call, handler, method, data))
                return response if isinstance(response, bytes) else (await response).SerializeToString()
            finally:
                own.hold(-len(data))
        except Exception as error:
            await refuse(context, method, error)


def _call(handler: Any, method: str, data: bytes) -> bytes | Later[Message]:
    if len(data) > _SMALL_BYTES:
        wait_turn()
    request = parse_request(handler.request_deserializer, data, method)
    checked_fields(request)
    response: Message | Later[Message] = handler.unary_unary(request, None)
    return response if isinstance(response, Later) else response.SerializeToString()


async def _deny(error: CoevoError, requests: object, context: Context) -> None:
    await refuse(context, "a call", error)
