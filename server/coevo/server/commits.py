"""Many callers to one commit. Waiting for the disk takes far longer than writing another row."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

from coevo.core.errors import Exhausted, Unavailable


def in_groups[Item, Result](
    write: Callable[[list[Item]], Sequence[Result]],
) -> Callable[[list[list[Item]]], list[list[Result]]]:
    """`write`, for callers that each bring several items, which are stored all or not at all."""

    def write_groups(groups: list[list[Item]]) -> list[list[Result]]:
        results = iter(write(list(chain.from_iterable(groups))))
        return [list(islice(results, len(group))) for group in groups]

    return write_groups


class Committer[Item, Result]:
    """One thread, which commits everything that arrived during its last commit.

    `write` stores some items in one transaction, and gives a result for each.
    """

    def __init__(self, write: Callable[[list[Item]], Sequence[Result]]) -> None:
        self._write = write
        self._thread = ThreadPoolExecutor(1, "coevo-commit")
        self._lock = threading.Lock()
        self._waiting: list[tuple[Item, Future[Result]]] = []

    def close(self) -> None:
        """Commit what is waiting."""
        self._thread.shutdown()

    def submit(self, item: Item) -> Future[Result]:
        """The item's result, once it is on disk. The item is written even if nobody waits for that."""
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if not self._waiting:
                self._thread.submit(self._commit)
            self._waiting.append((item, future))
        return future

    def _commit(self) -> None:
        with self._lock:
            taken, self._waiting = self._waiting, []
        self._settle(taken)

    def _settle(self, taken: list[tuple[Item, Future[Result]]]) -> None:
        try:
            results = self._write([item for item, _ in taken])
        except Exception as error:
            for item, future in taken:
                if len(taken) == 1 or isinstance(error, Exhausted | Unavailable):
                    future.set_exception(error)
                else:
                    # Unlike a full disk or a held lock, this may be the fault of one item alone.
                    self._settle([(item, future)])
        else:
            for (_, future), result in zip(taken, results, strict=True):
                future.set_result(result)
