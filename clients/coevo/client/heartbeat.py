"""How a busy learner stays in touch with the server, and hears that its run is over."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Self

from coevo.client.channel import Channel, Disconnected, Item
from coevo.core.errors import CoevoError, Unavailable

HEARTBEAT_SECONDS = 1.0

_working: ContextVar["Heartbeat | None"] = ContextVar("working", default=None)


class Heartbeat:
    """A thread that says that a learner is at work. `finished` is the server's latest answer."""

    def __init__(self, channel: Channel, run: str, learner: str) -> None:
        self._channel, self._run, self._learner = channel, run, learner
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
        token = _working.set(self)
        try:
            yield
        finally:
            _working.reset(token)

    def _beat(self) -> None:
        while not self._stopped.wait(HEARTBEAT_SECONDS):
            # The learner's own calls meet any fault, and report it. A closed channel raises `ValueError`.
            with suppress(CoevoError, ValueError):
                self.finished = self._channel.call("send_heartbeat", run=self._run, learner=self._learner)


class LearnerChannel(Channel):
    """A channel that knows of `Heartbeat.working`."""

    def retry(self, attempt: Callable[[], Item]) -> Item:
        if not (heartbeat := _working.get()):
            return super().retry(attempt)

        def unless_over() -> Item:
            try:
                return attempt()
            except Disconnected as error:
                if heartbeat.finished:
                    raise Unavailable(f"the run is over, and {error}") from None
                raise

        return super().retry(unless_over)
