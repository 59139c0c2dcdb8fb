"""How a busy learner stays in touch with the server, and hears that its run is over."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from coevo.client.channel import Channel, run_is_over
from coevo.core.errors import CoevoError
from coevo.v1.assignments_pb2 import SendHeartbeatRequest
from coevo.wire.codec import build

HEARTBEAT_SECONDS = 1.0


class Heartbeat:
    """A thread that says that a learner is at work. `finished` is the server's latest answer."""

    def __init__(self, channel: Channel, run: str, learner: str) -> None:
        self._channel, self._request = channel, build(SendHeartbeatRequest, run=run, learner=learner)
        self._stopped = threading.Event()
        self.finished = False

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat, name="coevo-heartbeat", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Within this, no call waits for a server that has gone after the end of the run."""
        token = run_is_over.set(lambda: self.finished)
        try:
            yield
        finally:
            run_is_over.reset(token)

    def _beat(self) -> None:
        while not self._stopped.wait(HEARTBEAT_SECONDS):
            # The learner's own calls meet any fault, and report it. A closed channel raises `ValueError`.
            with suppress(CoevoError, ValueError):
                answer = self._channel.call(lambda api: api.assignments.SendHeartbeat, self._request)
                self.finished = answer.finished
