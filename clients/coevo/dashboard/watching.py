"""Pages of runs that may be growing. Asking for one again costs little until its runs change."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from coevo.client import Client, Run
from coevo.report.pages.reading import RunReader, StoredRound, Timeline

KEPT_RUNS, KEPT_PAGES = 12, 24
# How long one answer may spend on reading rounds. The next answer reads on, so a large run opens coarsely.
READING_SECONDS = 0.25
# An assessment, or an evaluation that comes after its round, shows within this time.
FRESH_SECONDS = 10.0


@dataclass(frozen=True)
class Watched:
    """A run as it stands. If `hurried`, more of its rounds are still to be read."""

    run: Run
    timeline: Timeline
    spread: list[StoredRound]
    hurried: bool


@dataclass
class _Made:
    state: Hashable = None
    until: float = 0.0
    html: str = ""


class Watcher:
    def __init__(self, client: Client) -> None:
        self._client, self._lock = client, threading.Lock()
        # A deleted run's name may be used again, so its time is part of the key.
        self._reader = lru_cache(KEPT_RUNS)(lambda name, create_time: RunReader(client))
        self._made = lru_cache(KEPT_PAGES)(lambda address: _Made())

    def page(self, address: str, names: Sequence[str], make: Callable[[list[Watched]], str]) -> str:
        with self._lock:
            runs, made = list(map(self._client.get_run, names)), self._made(address)
            state = tuple((run.create_time, run.rounds) for run in runs)
            if state != made.state or time.monotonic() > made.until:
                watched = list(self._watch(runs))
                made.html, made.state = make(watched), state
                made.until = time.monotonic() + FRESH_SECONDS * (not any(each.hurried for each in watched))
            return made.html

    def _watch(self, runs: Sequence[Run]) -> Iterator[Watched]:
        """Each answer begins on at least one new run, and leaves others to the next if time is up."""
        deadline, began = time.monotonic() + READING_SECONDS, False
        for place, run in enumerate(runs):
            reader = self._reader(run.name, run.create_time)
            if run.rounds and not reader.begun:
                if began and time.monotonic() > deadline:
                    yield Watched(run, Timeline([], [], []), [], hurried=True)
                    continue
                began = True
            timeline = reader.timeline(run)
            spread = reader.spread(run, (deadline - time.monotonic()) / (len(runs) - place))
            yield Watched(run, timeline, spread, reader.hurried)
