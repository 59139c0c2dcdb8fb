"""Training episodes on their way to the store. Many episodes share a row, and many streams a commit."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from coevo.core.episodes import EndedEpisodes
from coevo.records.results import EpisodeLog
from coevo.server.commits import Committer
from coevo.server.judge import Origin
from coevo.storage.store import Store

COMMIT_SECONDS = 1.0
# A stream with this many episodes that are not on disk waits for them, which bounds its memory.
MAX_UNRECORDED = 100_000

_LOGGED = ("seeds", "lengths", "returns", "progress", "causes")
_log = logging.getLogger("coevo.server")


class _Delivery(NamedTuple):
    stream: str
    origin: Origin
    steps: list[EndedEpisodes]


class Recorder(Committer[_Delivery, None]):
    def __init__(self, store: Store) -> None:
        super().__init__(self._record)
        self._store = store

    def _record(self, deliveries: list[_Delivery]) -> list[None]:
        try:
            self._store.add_episode_logs([log for each in deliveries for log in _logs(each)])
        except Exception as error:
            # The streams may be gone, and then nobody else would say so.
            _log.error("episodes of %d streams were not recorded: %s", len(deliveries), error)
            raise
        return [None] * len(deliveries)


class Ledger:
    """One stream's episodes. It belongs to the event loop's thread."""

    def __init__(self, recorder: Recorder, stream: str, origin: Origin) -> None:
        self._recorder, self._stream, self._origin = recorder, stream, origin
        self._steps: list[EndedEpisodes] = []
        self._timer: asyncio.TimerHandle | None = None
        self._commits: deque[tuple[Future[None], int]] = deque()
        self.ended = self.recorded = 0

    async def add(self, ended: EndedEpisodes) -> None:
        """Take a step's episodes. This raises the error of an earlier commit that failed."""
        self._steps.append(ended)
        self.ended += len(ended.slots)
        self._timer = self._timer or asyncio.get_running_loop().call_later(COMMIT_SECONDS, self.deliver)
        self._settle()
        if self.ended - self.recorded > MAX_UNRECORDED:
            await self.flush()

    def deliver(self) -> None:
        """Start to commit what has been taken."""
        if self._timer:
            self._timer.cancel()
            commit = self._recorder.submit(_Delivery(self._stream, self._origin, self._steps))
            self._commits.append((commit, self.ended))
            self._steps, self._timer = [], None

    async def flush(self) -> None:
        """Return once every episode is on disk."""
        self.deliver()
        if self._commits:
            await asyncio.wrap_future(self._commits[-1][0])
        self._settle()

    def _settle(self) -> None:
        while self._commits and self._commits[0][0].done():
            commit, count = self._commits.popleft()
            commit.result()
            self.recorded = count


def _logs(delivery: _Delivery) -> Iterator[EpisodeLog]:
    stream, origin, steps = delivery
    places: dict[str, list[int]] = defaultdict(list)
    for place, task_id in enumerate(chain.from_iterable(each.task_ids for each in steps)):
        places[task_id].append(place)
    names = [name for name in _LOGGED if vars(steps[0])[name] is not None]
    arrays = {name: np.concatenate([vars(each)[name] for each in steps]) for name in names}
    for task_id, chosen in places.items():
        own: dict[str, Any] = {name: array[chosen] for name, array in arrays.items()}
        mean = float(own["returns"].mean())
        yield EpisodeLog(
            stream=stream, task_id=task_id, learner=origin.learner, run=origin.run, mean_return=mean, **own
        )
