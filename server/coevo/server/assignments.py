"""AssignmentService: a teacher's offers, and learners' assignments."""

from dataclasses import replace

from coevo.core.errors import Conflict, check_count, quote
from coevo.records.content import check_name
from coevo.records.reports import MAX_BATCH
from coevo.server.attendance import Attendance
from coevo.storage.store import Store
from coevo.v1 import assignments_pb2 as api
from coevo.v1.assignments_pb2_grpc import AssignmentServiceServicer
from coevo.wire import codec


class AssignmentService(AssignmentServiceServicer):
    def __init__(self, store: Store, attendance: Attendance) -> None:
        self._store, self._attendance = store, attendance

    def OfferTasks(self, request: api.OfferTasksRequest, _: object) -> api.OfferTasksResponse:
        offer = codec.OFFER.decode(request.offer)
        self._check_taught(offer.run)
        ids = tuple(dict.fromkeys(task.id for task in self._store.tasks(offer.task_ids)))
        return api.OfferTasksResponse(waiting_task_ids=self._store.offer(replace(offer, task_ids=ids)))

    def RequestAssignment(
        self, request: api.RequestAssignmentRequest, _: object
    ) -> api.RequestAssignmentResponse:
        run, learner = request.run, request.learner
        self._check_learner(run, learner)
        max_tasks = request.max_tasks if request.HasField("max_tasks") else 1
        check_count("max_tasks", max_tasks, 1, MAX_BATCH)
        self._attendance.add(run, learner)
        assignment, finished = self._store.assign(run, learner, max_tasks)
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
        check_name("a learner's name", learner)
        self._check_taught(run)

    def _check_taught(self, run: str) -> None:
        if (kind := self._store.run(run).kind) != "teach":
            raise Conflict(f"run {quote(run)} is of the kind {kind}; only coevo teach gives assignments")
