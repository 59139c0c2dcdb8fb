"""AssignmentService: a teacher's offers, and learners' assignments."""

from dataclasses import replace

from coevo.core.errors import Conflict, quote
from coevo.records.content import check_name
from coevo.records.reports import Offer
from coevo.records.results import Assignment
from coevo.server.attendance import Attendance
from coevo.storage.store import Store


class AssignmentService:
    def __init__(self, store: Store, attendance: Attendance) -> None:
        self._store, self._attendance = store, attendance

    def offer_tasks(self, offer: Offer) -> list[str]:
        self._check_taught(offer.run)
        task_ids = tuple(dict.fromkeys(task.id for task in self._store.tasks(offer.task_ids)))
        return self._store.offer(replace(offer, task_ids=task_ids))

    def request_assignment(self, run: str, learner: str) -> tuple[Assignment | None, bool]:
        self._check_learner(run, learner)
        self._attendance.add(run, learner)
        assignment, finished = self._store.assign(run, learner)
        if finished:
            self._attendance.remove(run, learner)
        return assignment, finished

    def send_heartbeat(self, run: str, learner: str) -> bool:
        self._check_learner(run, learner)
        finished = self._store.is_over(run)
        # A heartbeat that crosses the learner's last request must not enrol it again.
        (self._attendance.renew if finished else self._attendance.add)(run, learner)
        return finished

    def _check_learner(self, run: str, learner: str) -> None:
        check_name("a learner's name", learner)
        self._check_taught(run)

    def _check_taught(self, run: str) -> None:
        if (kind := self._store.run(run).kind) != "teach":
            raise Conflict(f"run {quote(run)} is of the kind {kind}; only coevo teach gives assignments")
