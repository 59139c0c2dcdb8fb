"""A learner's side of a curriculum: it asks for trials ahead of need, and tells results in batches."""

import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self

from coevo.client.client import connect
from coevo.client.forks import Relay, TrialCalls
from coevo.core.errors import Cancelled, CoevoError, InvalidArgument, check_count, quote
from coevo.records.checks import check_type, checked_items
from coevo.records.trials import MAX_TRIALS, ROUND_TRIALS, Report, Trial, checked_report

MAX_ASKED = 1_000_000
# Trials that are fetched before they are asked for, and the longest that a result is held back.
MAX_STOCK = 1024
HELD_SECONDS = 0.25

# This process's open curricula. A copy of one is the very same object here.
_open: dict[str, Curriculum] = {}
_forking = threading.local()


class Curriculum:
    """Gives trials, and takes their results. `coevo.curriculum` makes one, with its teacher.

    Threads may share it. So may other processes, by a fork or by pickling, for as long as it is open.

    Attributes:
        run: The name under which it is stored.
        address: Its server's HOST:PORT, for learners in other languages.
    """

    # The latest round on offer, and the trials that were taken in the stock's round.
    _round: int
    _taken: int

    def __init__(
        self, calls: TrialCalls, address: str, run: str, patience: float, resources: ExitStack, key: str = ""
    ) -> None:
        self.run, self.address = run, address
        self._patience, self._key = patience, key or uuid.uuid4().hex
        self._begin(calls, resources)
        # Ordinary exit handlers run too late: this process's own server has lost its threads by then.
        threading._register_atexit(_close_quietly, self._key)  # type: ignore[attr-defined]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _join, (self._key, self.address, self.run, self._patience)

    def ask(self, count: int = 1) -> list[Trial]:
        """So many new trials, each with its `parameters` and a `seed`. It never waits for the teacher."""
        if type(count) is not int or not 0 <= count <= MAX_ASKED:
            check_count("the number of trials", count, 0, MAX_ASKED)
        with self._asking:
            self._check_open()
            if self._stock and self._stock[0].id // ROUND_TRIALS < self._round:
                self._stock.clear()
                self._ahead, self._taken = self._taken, 0
            while (lacking := count - len(self._stock)) > 0:
                wanted = max(lacking, min(max(self._ahead, self._taken), MAX_STOCK))
                self._stock += self._calls.ask_trials(self.run, min(wanted, MAX_TRIALS), False)
            self._taken += count
            return [self._stock.popleft() for _ in range(count)]

    def held_out(self) -> list[Trial]:
        """A trial at each of the space's 100 held-out points. Their results do not reach the teacher."""
        self._check_open()
        return self._calls.ask_trials(self.run, 0, True)

    def tell(
        self, trial: Trial | Iterable[Trial], episode_return: Any, steps: Any = None, *, wait: bool = True
    ) -> None:
        """Report a trial's return, or the returns of a list of trials. A trial's first result stands.

        Args:
            trial: What `ask` or `held_out` gave, in any process.
            episode_return: A number for each trial. True and false count as 1 and 0.
            steps: Each episode's length, for the record.
            wait: Whether to return only once the result is on disk. Otherwise it goes with the next batch.

        Raises:
            InvalidArgument: A return is not finite, or a trial is from another curriculum. Nothing is stored.
            NotFound: Nobody was given a trial.
        """
        if isinstance(trial, Trial):
            reports = [checked_report(self._id_of(trial), episode_return, steps or 0)]
        else:
            ids = list(map(self._id_of, checked_items("the trials", trial, Trial)))
            lengths = [0] * len(ids) if steps is None else _one_each("steps", steps, len(ids))
            reports = list(
                map(checked_report, ids, _one_each("returns", episode_return, len(ids)), lengths, strict=True)
            )
        self._report(reports, wait)

    def reject(self, trial: Trial, *, wait: bool = True) -> None:
        """Report that a trial's task could not be built. The teacher then avoids its like."""
        check_type("the trial", trial, Trial)
        self._report([(self._id_of(trial), None, 0)], wait)

    def flush(self) -> None:
        """Return once every result that was told here is on disk."""
        with self._sending:
            while self._held:
                batch = [self._held.popleft() for _ in range(min(len(self._held), MAX_TRIALS))]
                try:
                    self._send(batch)
                except InvalidArgument, LookupError:
                    raise
                except BaseException:
                    self._held.extendleft(reversed(batch))
                    raise
            self._sent_at = time.monotonic()

    def close(self) -> None:
        """Store what is held back, and disconnect."""
        if self._key in _open:
            with self._resources:
                try:
                    self.flush()
                finally:
                    del _open[self._key]

    def _begin(self, calls: TrialCalls, resources: ExitStack) -> None:
        self._calls, self._resources = calls, resources
        self._asking, self._sending = threading.Lock(), threading.Lock()
        self._stock, self._held = deque[Trial](), deque[Report]()
        self._round = self._total = self._taken = self._ahead = 0
        self._sent_at = time.monotonic()
        _open[self._key] = self

    def _report(self, reports: list[Report], wait: bool) -> None:
        self._check_open()
        if wait:
            self.flush()
            for start in range(0, len(reports), MAX_TRIALS):
                self._send(reports[start : start + MAX_TRIALS])
        else:
            self._held += reports
            if len(self._held) >= MAX_TRIALS or time.monotonic() - self._sent_at > HELD_SECONDS:
                self.flush()

    def _send(self, reports: Sequence[Report]) -> None:
        told = self._calls.tell_trials(self.run, reports)
        self._total, self._round = max(self._total, told.total), max(self._round, told.round)

    def _id_of(self, trial: Trial) -> int:
        if trial.run != self.run:
            raise InvalidArgument(
                f"trial {trial.id} is from the run {quote(trial.run)}, not {quote(self.run)}"
            )
        return trial.id

    def _check_open(self) -> None:
        if self._key not in _open:
            raise Cancelled(f"the curriculum {quote(self.run)} is closed")

    def _enter_child(self, relay: Relay) -> None:
        # The parent's server and connection stay referenced, so that nothing here ever closes them.
        self._inherited = vars(self).copy()
        self._begin(relay.enter_child(), ExitStack())


def _one_each(what: str, values: Any, count: int) -> list[Any]:
    try:
        listed = list(values.tolist() if hasattr(values, "tolist") else values)
    except TypeError:
        raise InvalidArgument(f"a list of trials needs a list of {what}, not {quote(values)}") from None
    if len(listed) != count:
        raise InvalidArgument(f"{count:,} trials need as many {what}, not {len(listed):,}")
    return listed


def _join(key: str, address: str, run: str, patience: float) -> Curriculum:
    """What a pickled curriculum becomes. In another process it has no teacher."""
    if key not in _open:
        resources = ExitStack()
        client = resources.enter_context(connect(address, patience=patience))
        return Curriculum(client, address, run, patience, resources, key)
    return _open[key]


def _close_quietly(key: str) -> None:
    with suppress(CoevoError, KeyError):
        _open[key].close()


def _before_fork() -> None:
    _forking.relays = [(each, Relay(each._calls)) for each in list(_open.values())]


def _after_fork_in_parent() -> None:
    for _, relay in vars(_forking).pop("relays"):
        relay.serve()


def _after_fork_in_child() -> None:
    for curriculum, relay in vars(_forking).pop("relays"):
        curriculum._enter_child(relay)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
    )
