"""Worker processes on this machine, for jobs that hold Python's lock too much to share one."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

from coevo.core import pool
from coevo.core.errors import Unavailable


@contextmanager
def open_processes() -> Iterator[Executor | None]:
    """A process for each compute thread, or None where there is one. They end with this block or process."""
    if pool.threads() == 1:
        yield None
        return
    # A forked child cannot use gRPC.
    context = multiprocessing.get_context("spawn")
    listener, lifeline = context.Pipe(duplex=False)
    executor = _Processes(pool.threads(), context, _serve, (listener,))
    try:
        yield executor
    except BrokenProcessPool:
        raise Unavailable(
            "a worker process died; what was recorded is kept, so run the command again"
        ) from None
    finally:
        lifeline.close()
        executor.shutdown(cancel_futures=True)


@contextmanager
def deaf_children() -> Iterator[None]:
    """Processes that this block starts do not hear Ctrl-C, even while they load. Their parent stops them."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    # Starting the tracker later would lift the block.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Processes(ProcessPoolExecutor):
    def submit[Result](
        self, function: Callable[..., Result], /, *arguments: Any, **keywords: Any
    ) -> Future[Result]:
        with deaf_children():
            return super().submit(function, *arguments, **keywords)


def _serve(listener: Connection) -> None:
    def end_with_parent() -> None:
        wait([listener])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pool.set_threads(1)
    threading.Thread(target=end_with_parent, daemon=True).start()
