"""A batch of episodes that runs in this process, and reports them to a server."""

import logging
import os
import threading
import time
import uuid
import weakref
from collections.abc import Sequence
from contextvars import copy_context
from typing import Any

from numpy.typing import ArrayLike

from coevo.client.channel import Channel, Disconnected, run_is_over
from coevo.core.episodes import Batch, EndedEpisodes
from coevo.core.errors import CoevoError, StreamLost
from coevo.records.episode_logs import MAX_UNRECORDED, by_task
from coevo.v1.episodes_pb2 import ReportEpisodesRequest
from coevo.wire.codec import build, encode

# The time for which a report's episodes gather.
REPORT_SECONDS = 0.25

_log = logging.getLogger("coevo.client")
_open: set[Reporter] = set()


class Reporter:
    """A thread that sends episodes. A report that fails is kept, and its error goes to the next caller."""

    def __init__(self, channel: Channel, learner: str, run: str | None) -> None:
        self.channel = channel
        self._request = build(
            ReportEpisodesRequest, stream=uuid.uuid4().hex, number=1, learner=learner, run=run
        )
        self._steps: list[EndedEpisodes] = []
        self._waiting = 0
        self._adding, self._sending = threading.Lock(), threading.Lock()
        self._failure: CoevoError | None = None
        self.abandoned = False
        # An empty report checks the names.
        self._send()
        _open.add(self)
        threading.Thread(
            target=copy_context().run, args=(self._watch,), name="coevo-report", daemon=True
        ).start()

    def add(self, ended: EndedEpisodes) -> None:
        if self not in _open:
            raise StreamLost("this episode is not recorded, because its batch or its client was closed")
        with self._adding:
            self._steps.append(ended)
            self._waiting += len(ended.slots)
        if self._failure:
            failure, self._failure = self._failure, None
            raise failure
        if self._waiting > MAX_UNRECORDED:
            self.flush()

    def flush(self) -> None:
        """Return once every episode is on disk."""
        with self._sending:
            if self._request.episodes:
                self._send()
            with self._adding:
                steps, self._steps, self._waiting = self._steps, [], 0
            if steps:
                encode(self._request, {"episodes": by_task(steps)})
                self._send()

    def close(self) -> None:
        try:
            self.flush()
        finally:
            _open.discard(self)

    def abandon(self) -> None:
        """Close on behalf of a program that did not, without waiting for a server that has gone."""
        self.abandoned = True
        try:
            self.close()
        except CoevoError as error:
            _log.warning("the last episodes of an environment that was not closed are lost: %s", error)

    def _watch(self) -> None:
        while True:
            time.sleep(REPORT_SECONDS)
            if self not in _open:
                return
            if self.abandoned:
                return self.abandon()
            try:
                self.flush()
            except CoevoError as error:
                self._failure = error

    def _send(self) -> None:
        is_over = run_is_over.get()
        patient = run_is_over.set(lambda: self.abandoned or is_over())
        try:
            self.channel.call(lambda api: api.episodes.ReportEpisodes, self._request)
        except Disconnected as error:
            if not self._request.episodes:
                raise
            raise StreamLost(f"the latest episodes are not recorded: {error}") from None
        finally:
            run_is_over.reset(patient)
        self._request.number += 1
        del self._request.episodes[:]


class ReportedBatch:
    """A local `Batch` whose ended episodes go to a server. It has that batch's attributes."""

    def __init__(self, batch: Batch, reporter: Reporter) -> None:
        self.local, self._reporter = batch, reporter
        self.action_size, self.action_range = batch.action_size, batch.action_range
        self.observations, self.rewards = batch.observations, batch.rewards
        self.terminated, self.truncated = batch.terminated, batch.truncated
        # The collector may run on any thread, so it only leaves a mark.
        weakref.finalize(self, setattr, reporter, "abandoned", True)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.local, name)

    @property
    def closed(self) -> bool:
        return self._reporter not in _open

    def step(self, actions: ArrayLike) -> EndedEpisodes | None:
        if ended := self.local.step(actions):
            self._reporter.add(ended)
        return ended

    def reset(
        self,
        slots: ArrayLike | None = None,
        seeds: ArrayLike | None = None,
        task_ids: Sequence[str] = (),
        states: ArrayLike | None = None,
        cut: bool = False,
    ) -> EndedEpisodes | None:
        if ended := self.local.reset(slots, seeds, task_ids, states, cut):
            self._reporter.add(ended)
        return ended

    def use_tasks(self, task_ids: Sequence[str]) -> None:
        self.local.use_tasks(task_ids)

    def close(self) -> None:
        """Unless this raises, every episode that has ended is on disk."""
        if not self.closed:
            self._reporter.close()


def abandon_reports(channel: Channel | None = None) -> None:
    """Send what the open batches of a channel, or of all, still hold."""
    for reporter in list(_open):
        if channel in (None, reporter.channel):
            reporter.abandon()


# Ordinary exit handlers run too late: this process's own server has lost its threads by then.
threading._register_atexit(abandon_reports)  # type: ignore[attr-defined]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open.clear)
