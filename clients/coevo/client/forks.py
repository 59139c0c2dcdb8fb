"""Trials for a forked child. It cannot use gRPC, so its parent makes the calls that it pipes over."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, Protocol, Self

from coevo.core import errors
from coevo.records.trials import Report, Told, Trial


class TrialCalls(Protocol):
    def ask_trials(self, run: str, count: int, held_out: bool) -> list[Trial]: ...

    def tell_trials(self, run: str, reports: Sequence[Report]) -> Told: ...


class Relay:
    """Made before a fork. The parent then calls `serve`, and the child `enter_child`."""

    def __init__(self, calls: TrialCalls) -> None:
        self._calls, self._lock = calls, threading.Lock()
        self._parents_end, self._childs_end = Pipe()

    def serve(self) -> None:
        self._childs_end.close()
        threading.Thread(target=self._answer_child, name="coevo-relay", daemon=True).start()

    def enter_child(self) -> Self:
        self._parents_end.close()
        return self

    def ask_trials(self, run: str, count: int, held_out: bool) -> list[Trial]:
        return [Trial(run, *fields) for fields in self._ask_parent("ask", run, count, held_out)]

    def tell_trials(self, run: str, reports: Sequence[Report]) -> Told:
        return Told(*self._ask_parent("tell", run, reports))

    def _ask_parent(self, *request: object) -> Any:
        try:
            with self._lock:
                self._childs_end.send_bytes(json.dumps(request, default=int).encode())
                error, answer = json.loads(self._childs_end.recv_bytes())
        except OSError, EOFError:
            raise errors.Unavailable("the process that opened this curriculum has ended") from None
        if error:
            raise getattr(errors, error, errors.Unavailable)(answer)
        return answer

    def _answer_child(self) -> None:
        with self._parents_end as pipe, suppress(OSError, EOFError):
            while True:
                try:
                    answer = None, self._call(*json.loads(pipe.recv_bytes()))
                except errors.CoevoError as error:
                    pipe.send_bytes(json.dumps([type(error).__name__, str(error)]).encode())
                else:
                    pipe.send_bytes(json.dumps(answer).encode())

    def _call(self, method: str, *arguments: Any) -> object:
        if method == "tell":
            return self._calls.tell_trials(*arguments)
        return [(each.id, each.seed, each.parameters) for each in self._calls.ask_trials(*arguments)]
