"""AssignmentService: a teacher's offers, and learners' assignments."""

import asyncio
import uuid
from dataclasses import replace

from coevo.core.errors import Conflict, Exhausted, check_count, quote
from coevo.records.content import check_name
from coevo.records.reports import MAX_BATCH
from coevo.server.access import Access
from coevo.server.attendance import Attendance
from coevo.server.calls import Context, refuse
from coevo.server.shares import share
from coevo.storage.assignments import Worker
from coevo.storage.runs import RunHead
from coevo.storage.store import Store
from coevo.v1 import assignments_pb2 as api
from coevo.v1.assignments_pb2_grpc import AssignmentServiceServicer
from coevo.wire import codec

# What an open call counts for in its caller's memory.
_CALL_BYTES = 2**16


class AssignmentService(AssignmentServiceServicer):
    def __init__(self, store: Store, access: Access, attendance: Attendance) -> None:
        self._store, self._access, self._attendance = store, access, attendance
        self._living: set[str] = set()
        self.stopping = asyncio.Event()

    async def Attend(self, request: object, context: Context) -> None:  # type: ignore[override]
        try:
            share.get().hold(_CALL_BYTES)
        except Exhausted as error:
            await refuse(context, "Attend", error)
        self._living.add(worker := uuid.uuid4().hex)
        try:
            await context.write(api.AttendResponse(worker=worker))
            await self.stopping.wait()
        finally:
            self._living.remove(worker)
            share.get().hold(-_CALL_BYTES)

    def OfferTasks(self, request: api.OfferTasksRequest, _: object) -> api.OfferTasksResponse:
        offer = codec.OFFER.decode(request.offer)
        _check_taught(self._access.written_run(offer.run))
        ids = tuple(dict.fromkeys(task.id for task in self._store.tasks(offer.task_ids)))
        return api.OfferTasksResponse(waiting_task_ids=self._store.offer(replace(offer, task_ids=ids)))

    def RequestAssignment(
        self, request: api.RequestAssignmentRequest, _: object
    ) -> api.RequestAssignmentResponse:
        run, learner = request.run, request.learner
        self._check_learner(run, learner)
        max_tasks = request.max_tasks if request.HasField("max_tasks") else 1
        check_count("max_tasks", max_tasks, 1, MAX_BATCH)
        if request.HasField("worker"):
            check_name("a worker's name", request.worker)
        self._attendance.add(run, learner)
        assignment, finished = self._store.assign(
            Worker(run, learner, request.worker), max_tasks, self._living
        )
        if finished:
            self._attendance.remove(run, learner)
        given = codec.ASSIGNMENT.encode(assignment) if assignment else None
        return api.RequestAssignmentResponse(assignment=given, finished=finished)

    def SendHeartbeat(self, request: api.SendHeartbeatRequest, _: object) -> api.SendHeartbeatResponse:
        run, learner = request.run, request.learner
        self._check_learner(run, learner)
        finished = self._store.is_over(run)
        # A heartbeat that crosses the learner's last request must not enrol it again.
        (self._attendance.renew if finished else self._attendance.add)(run, learner)
        return api.SendHeartbeatResponse(finished=finished)

    def _check_learner(self, run: str, learner: str) -> None:
        self._access.check_learner(learner)
        _check_taught(self._store.run_head(run))


def _check_taught(run: RunHead) -> None:
    if run.kind != "teach":
        raise Conflict(f"run {quote(run.name)} is of the kind {run.kind}; only coevo teach gives assignments")
