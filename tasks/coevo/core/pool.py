"""The process's one bounded pool of compute threads. Kernels are serial and release the GIL."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

from coevo.core.cores import usable_cores
from coevo.core.errors import Cancelled, check_count

MAX_THREADS = 1024


_executor = ThreadPoolExecutor(MAX_THREADS, "coevo-compute")
_lock = threading.Lock()
_threads = min(usable_cores(), MAX_THREADS)
# Each thread that computes, and for whom.
_busy: dict[object, object] = {}
_party: ContextVar[object] = ContextVar("party", default=None)
_worker: ContextVar[object | None] = ContextVar("worker", default=None)
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())


def _forget_threads() -> None:
    """A forked child has none of its parent's threads, and would wait for them for ever."""
    global _executor, _lock
    _executor, _lock = ThreadPoolExecutor(MAX_THREADS, "coevo-compute"), threading.Lock()
    _busy.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def threads() -> int:
    """The most threads that compute at once: by default, the usable cores."""
    return _threads


def set_threads(count: int) -> None:
    """Change the thread limit. Results never depend on it."""
    global _threads
    check_count("threads", count, 1, MAX_THREADS)
    _threads = count


@contextmanager
def cancellable(stop: threading.Event) -> Iterator[None]:
    """Within this block, parallel work raises `Cancelled` at its next chunk once `stop` is set."""
    token = _stops.set((*_stops.get(), stop))
    try:
        yield
    finally:
        _stops.reset(token)


def work_for(party: object) -> None:
    """Count the current context's parallel work as a party's. Parties that compete get even shares."""
    _party.set(party)


def check_cancelled() -> None:
    """Raise `Cancelled` if an enclosing `cancellable` block was stopped."""
    for stop in _stops.get():
        if stop.is_set():
            raise Cancelled("the work was cancelled")


def parallel_map[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order. The caller works too and idle threads join it, so calls may nest."""
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    pending = enumerate(items)
    failed = threading.Event()

    party, helpers = _party.get(), list[Future[None]]()

    # The caller alone recruits. Were that a closure here, a cycle would keep the results in memory.
    def drain(worker: object, recruit: Callable[[int], None] | None = None) -> None:
        _worker.set(worker)
        _stops.set((*_stops.get(), failed))
        try:
            for index, item in pending:
                check_cancelled()
                if recruit and (party or not helpers):
                    recruit(len(items) - index - 1)
                results[index] = function(item)
                if party and not recruit and _leaves(worker, party):
                    break
        except BaseException as error:
            failures.append(error)
            failed.set()
        finally:
            _busy.pop(worker, None)

    def recruit(most: int) -> None:
        with _lock:
            recruits = [object() for _ in range(min(most, _room(party)))]
            _busy.update(dict.fromkeys(recruits, party))
        helpers.extend(_executor.submit(copy_context().run, drain, each) for each in recruits)

    outer = _worker.get()
    caller = outer or object()
    _busy[caller] = party
    try:
        copy_context().run(drain, caller, recruit)
        # While the caller waits, its place is free for the helpers' own nested work.
        wait(helpers)
    finally:
        failed.set()
        if outer:
            _busy[outer] = party
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def _room(party: object) -> int:
    """How many more threads a party may have. It is negative if others need some of its threads."""
    idle = _threads - len(_busy)
    if not party:
        return idle
    held = Counter(list(_busy.values()))
    return max(idle, _threads // len(held) - held[party])


def _leaves(helper: object, party: object) -> bool:
    with _lock:
        if leaves := _room(party) < 0:
            del _busy[helper]
        return leaves
