"""Worker processes on this machine, for jobs that hold Python's lock too much to share one."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait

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
    executor = ProcessPoolExecutor(pool.threads(), context, _serve, (listener,))
    try:
        yield executor
    except BrokenProcessPool:
        raise Unavailable(
            "a worker process died; what was recorded is kept, so run the command again"
        ) from None
    finally:
        lifeline.close()
        executor.shutdown(cancel_futures=True)


def _serve(listener: Connection) -> None:
    def end_with_parent() -> None:
        wait([listener])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pool.set_threads(1)
    threading.Thread(target=end_with_parent, daemon=True).start()
