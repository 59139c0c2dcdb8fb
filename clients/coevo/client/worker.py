"""One of the workers that may share a learner's name."""

import threading
import time
from typing import Any

from coevo.client.channel import Channel, pause
from coevo.core.errors import check_count
from coevo.records.checks import check_type
from coevo.records.reports import MAX_BATCH
from coevo.records.results import Assignment
from coevo.v1.assignments_pb2 import RequestAssignmentRequest
from coevo.wire import codec


class Worker:
    """It has a pending assignment of its own, which another takes over once it is closed or dead."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._lock = channel, threading.Lock()
        self._id = ""
        self._attending: Any = None

    def close(self) -> None:
        if self._attending:
            self._attending.cancel()

    def next_assignment(self, run: str, learner: str, max_tasks: int | str) -> Assignment | None:
        check_type("a run's name", run, str)
        most: Any = MAX_BATCH if isinstance(max_tasks, str) and max_tasks == "all" else max_tasks
        check_count("max_tasks, unless it is 'all',", most, 1, MAX_BATCH)
        request = codec.build(RequestAssignmentRequest, run=run, learner=learner, max_tasks=most)
        since = time.monotonic()
        while True:
            request.worker = self._current_id()
            answer = self._channel.call(lambda api: api.assignments.RequestAssignment, request)
            if answer.HasField("assignment"):
                return codec.ASSIGNMENT.decode(answer.assignment)
            if answer.finished:
                return None
            pause(since)

    def _current_id(self) -> str:
        """A server that has restarted gives a new one."""
        with self._lock:
            if not self._attending or not self._attending.is_active():
                self._id, self._attending = self._channel.retry(self._channel.attend)
            return self._id
