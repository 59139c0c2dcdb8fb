"""Each caller's fair share of threads and memory. A caller is a named token, or else a connection."""

import asyncio
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from weakref import WeakValueDictionary

from coevo.core import pool
from coevo.core.errors import Exhausted

# A call of up to this many multiply-adds, a few milliseconds, never waits behind a larger one.
SMALL_WORK = 3 * 10**8
# The queries that one caller may have running.
QUERIES = 4
MAX_THREADS = 1024
_CANCEL_CHECK_SECONDS = 0.05

_wait_turn: ContextVar[Callable[[], None]] = ContextVar("wait_turn", default=lambda: None)


def wait_turn() -> None:
    """Say that the current call is large, and wait until its caller may run another such.

    The call must hold nothing that other calls wait for.
    """
    _wait_turn.get()()


class Turns:
    """Each party's large calls run in order. Those that have some share the threads, and each gets one."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queues: dict[object, deque[object]] = defaultdict(deque)

    @contextmanager
    def offered(self, party: object) -> Iterator[None]:
        """Within this block, `wait_turn` takes a turn, which lasts to the end of the block."""
        ticket = _Ticket()
        _wait_turn.set(partial(self._take, party, ticket))
        try:
            yield
        finally:
            if ticket.queued:
                self._give_up(party, ticket)

    def _take(self, party: object, ticket: _Ticket) -> None:
        with self._changed:
            if ticket.queued:
                return
            ticket.queued = True
            (queue := self._queues[party]).append(ticket)
            # The extra thread decodes or commits while the others compute.
            while queue.index(ticket) >= max((pool.threads() + 1) // len(self._queues), 1):
                pool.check_cancelled()
                self._changed.wait(_CANCEL_CHECK_SECONDS)

    def _give_up(self, party: object, ticket: _Ticket) -> None:
        with self._changed:
            self._queues[party].remove(ticket)
            if not self._queues[party]:
                del self._queues[party]
            self._changed.notify_all()


class _Ticket:
    queued = False


class Share:
    """What one caller holds. It belongs to the event loop's thread."""

    def __init__(self, threads: ThreadPoolExecutor, turns: Turns, most_bytes: int) -> None:
        self._threads, self._turns, self._most_bytes = threads, turns, most_bytes
        self._bytes = 0
        # Calls that may compute, queries and light calls each queue apart, and so never hold up the others.
        self._lanes = {
            "work": asyncio.Semaphore(max(16, 2 * pool.threads())),
            "read": asyncio.Semaphore(QUERIES),
            "light": asyncio.Semaphore(4),
        }

    def hold(self, size: int) -> None:
        """Count more bytes of memory as this caller's, or fewer."""
        if size > 0 and self._bytes + size > self._most_bytes:
            raise Exhausted(
                f"this caller's requests and streams would take over {self._most_bytes // 2**20:,} MiB; "
                "close some streams, or send less at once"
            )
        self._bytes += size

    async def run[Result](self, lane: str, function: Callable[[], Result]) -> Result:
        """Run `function` on a thread. It stops at its next chunk if the call is cancelled."""
        stop = threading.Event()

        def run() -> Result:
            pool.work_for(self)
            with pool.cancellable(stop), self._turns.offered(self):
                return function()

        try:
            async with self._lanes[lane]:
                return await asyncio.get_running_loop().run_in_executor(
                    self._threads, copy_context().run, run
                )
        finally:
            # gRPC cancels the handler when the caller leaves or its deadline passes.
            stop.set()


share: ContextVar[Share] = ContextVar("share")


class Shares:
    def __init__(self, most_bytes: int) -> None:
        self._threads = ThreadPoolExecutor(MAX_THREADS, "coevo-call")
        self._new = partial(Share, self._threads, Turns(), most_bytes)
        self._shares: WeakValueDictionary[object, Share] = WeakValueDictionary()

    def close(self) -> None:
        """Wait for the calls that are still running."""
        self._threads.shutdown(cancel_futures=True)

    def of(self, party: object) -> Share:
        """A share lasts for as long as some call holds it."""
        return self._shares.get(party) or self._shares.setdefault(party, self._new())
