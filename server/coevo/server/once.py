"""Results per task that are computed on first need and then read from the store."""

import threading
from collections.abc import Callable, Mapping, Sequence

from coevo.core.pool import check_cancelled
from coevo.dynamics.task import DynamicsTask

_CANCEL_CHECK_SECONDS = 0.05


class ComputedOnce[Result]:
    """A call claims the tasks that nobody is working on, and then waits for the rest.

    If the other call fails or is cancelled, its tasks are claimed again.
    """

    def __init__(
        self,
        load: Callable[[Sequence[str]], dict[str, Result]],
        compute: Callable[[Sequence[DynamicsTask]], list[Result]],
        save: Callable[[Mapping[str, Result]], None],
    ) -> None:
        self._load, self._compute, self._save = load, compute, save
        self._claimed: set[str] = set()
        self._changed = threading.Condition()

    def get(self, tasks: Sequence[DynamicsTask]) -> list[Result]:
        """The result for each of these stored tasks. It is always the stored one, whoever computed it."""
        by_id = {task.id: task for task in tasks}
        found = self._load(list(by_id))
        while missing := [id for id in by_id if id not in found]:
            claimed = self._claim(missing)
            try:
                # Another call may have finished between the last look and the claim.
                finished = self._load(claimed)
                if needed := [id for id in claimed if id not in finished]:
                    results = self._compute([by_id[id] for id in needed])
                    self._save(dict(zip(needed, results, strict=True)))
            finally:
                self._release(claimed)
            found |= self._load(missing)
        return [found[task.id] for task in tasks]

    def _claim(self, ids: list[str]) -> list[str]:
        with self._changed:
            while not (free := [id for id in ids if id not in self._claimed]):
                check_cancelled()
                self._changed.wait(_CANCEL_CHECK_SECONDS)
            self._claimed.update(free)
            return free

    def _release(self, ids: list[str]) -> None:
        with self._changed:
            self._claimed.difference_update(ids)
            self._changed.notify_all()
