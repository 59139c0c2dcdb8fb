"""Training episodes on their way to the store. Many episodes share a row, and many streams a commit."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from coevo.core.episodes import EndedEpisodes
from coevo.records.episode_logs import MAX_UNRECORDED, by_task
from coevo.records.results import EpisodeLog
from coevo.server.commits import Committer
from coevo.server.judge import Origin
from coevo.storage.store import Store

COMMIT_SECONDS = 1.0
_log = logging.getLogger("coevo.server")


class Delivery(NamedTuple):
    """A stream's `episodes`, which the commit's thread asks for in the form that `by_task` gives."""

    stream: str
    origin: Origin
    episodes: Callable[[], Iterable[dict[str, Any]]]
    report: int | None = None


class Recorder(Committer[Delivery, None]):
    def __init__(self, store: Store) -> None:
        super().__init__(self._record)
        self._store = store

    def _record(self, deliveries: list[Delivery]) -> list[None]:
        # A report and its retry may arrive together.
        unique = {
            (each.stream, each.origin.learner, each.report or -place): each
            for place, each in enumerate(deliveries)
        }
        try:
            self._store.add_episode_logs([log for each in unique.values() for log in _logs(each)])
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
            commit = self._recorder.submit(
                Delivery(self._stream, self._origin, partial(by_task, self._steps))
            )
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


def _logs(delivery: Delivery) -> Iterator[EpisodeLog]:
    stream, origin, episodes, report = delivery
    for own in episodes():
        mean = float(own["returns"].mean())
        yield EpisodeLog(
            stream=stream, learner=origin.learner, run=origin.run, mean_return=mean, report=report, **own
        )
