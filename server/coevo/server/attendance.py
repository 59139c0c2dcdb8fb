"""The learners that have yet to hear that their run is over, so that a server can stay to tell them."""

import logging
import threading
import time
from collections.abc import Callable

from coevo.server.presence import Presences
from coevo.wire.limits import IDLE_SECONDS

# A stopping server takes a learner that has been silent for so long to be gone.
SILENT_SECONDS = 5.0
# It stays no longer than this, however many learners are still at work.
LINGER_SECONDS = 15.0

_LOOK_SECONDS = 0.05
_log = logging.getLogger("coevo.server")


class Attendance:
    def __init__(self, is_over: Callable[[str], bool], presences: Presences) -> None:
        self._is_over, self._presences = is_over, presences
        self._lock = threading.Lock()
        self._heard: dict[tuple[str, str], float] = {}

    def add(self, run: str, learner: str) -> None:
        self._presences.note(learner, run)
        now = time.monotonic()
        with self._lock:
            if (run, learner) not in self._heard:
                self._heard = {key: when for key, when in self._heard.items() if now - when < IDLE_SECONDS}
            self._heard[run, learner] = now

    def renew(self, run: str | None, learner: str) -> None:
        """Note a sign of life. Only a learner that has asked for assignments is waited for."""
        self._presences.note(learner, run)
        with self._lock:
            if run and (run, learner) in self._heard:
                self._heard[run, learner] = time.monotonic()

    def remove(self, run: str, learner: str) -> None:
        with self._lock:
            self._heard.pop((run, learner), None)

    def linger(self) -> None:
        """Wait until the living learners of the runs that are over have been told."""
        deadline = time.monotonic() + LINGER_SECONDS
        if self._untold():
            _log.info("staying for up to %g seconds, to tell learners that their run is over", LINGER_SECONDS)
        while self._untold() and time.monotonic() < deadline:
            time.sleep(_LOOK_SECONDS)

    def _untold(self) -> bool:
        since = time.monotonic() - SILENT_SECONDS
        with self._lock:
            runs = {run for (run, _), when in self._heard.items() if when > since}
        return any(map(self._is_over, runs))
