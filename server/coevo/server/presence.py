"""The learners that the server has heard from lately."""

import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Iterable

from coevo.records.sharing import Presence

REMEMBERED_SECONDS = 600.0
MAX_REMEMBERED = 10_000

# A learner's name, and the run that it works in.
type Attendant = tuple[str, str | None]


class Presences:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heard: OrderedDict[Attendant, float] = OrderedDict()

    def note(self, learner: str, run: str | None) -> None:
        with self._lock:
            self._heard[learner, run] = time.monotonic()
            self._heard.move_to_end((learner, run))
            if len(self._heard) > MAX_REMEMBERED:
                self._heard.popitem(last=False)

    def present(self, streaming: Iterable[Attendant]) -> list[Presence]:
        """The latest first, given the holder of each open stream."""
        with self._lock:
            heard, now = list(reversed(self._heard.items())), time.monotonic()
        streams = Counter(streaming)
        return [
            Presence(learner=learner, run=run, streams=streams[learner, run], idle_seconds=now - when)
            for (learner, run), when in heard
            if streams[learner, run] or now - when < REMEMBERED_SECONDS
        ]
