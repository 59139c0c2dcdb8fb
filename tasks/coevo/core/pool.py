"""The process's one bounded pool of compute threads. Kernels are serial and release the GIL."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

from coevo.core.cores import usable_cores
from coevo.core.errors import Cancelled, check_count

MAX_THREADS = 1024


_executor = ThreadPoolExecutor(MAX_THREADS, "coevo-compute")
_lock = threading.Lock()
_threads = min(usable_cores(), MAX_THREADS)
_busy: set[object] = set()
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

    def drain(worker: object) -> None:
        _worker.set(worker)
        _stops.set((*_stops.get(), failed))
        try:
            for index, item in pending:
                check_cancelled()
                results[index] = function(item)
        except BaseException as error:
            failures.append(error)
            failed.set()
        finally:
            _busy.discard(worker)

    outer = _worker.get()
    caller = outer or object()
    with _lock:
        _busy.add(caller)
        recruits = [object() for _ in range(min(len(items) - 1, _threads - len(_busy)))]
        _busy.update(recruits)
    helpers = [_executor.submit(copy_context().run, drain, recruit) for recruit in recruits]
    try:
        copy_context().run(drain, caller)
        # While the caller waits, its place is free for the helpers' own nested work.
        wait(helpers)
    finally:
        failed.set()
        if outer:
            _busy.add(outer)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]
