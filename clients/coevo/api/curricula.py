"""`coevo.curriculum`."""

import logging
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from coevo.api.connection import open_client
from coevo.client import Client, Curriculum
from coevo.client.curriculum import HELD_SECONDS
from coevo.client.forks import Relay
from coevo.core.errors import CoevoError, PermissionDenied
from coevo.dynamics.task import DynamicsTask
from coevo.loop.teaching import DEFAULT_TEACHER, CurriculumSettings, Teaching
from coevo.records.checks import check_type
from coevo.records.trials import Report
from coevo.spaces.parameters import ParameterSpace
from coevo.spaces.systems import parameter_space

# How long other processes wait for a named server that has gone. One's own never comes back to its address.
PATIENCE_SECONDS = 60

AnySpace = ParameterSpace | DynamicsTask | str | Path | Mapping[str, Any]

_log = logging.getLogger("coevo.client")


def curriculum(
    space: AnySpace,
    run: str | None = None,
    teacher: str = DEFAULT_TEACHER,
    seed: int = 0,
    db: str | Path | None = None,
    server: str | None = None,
    **settings: Any,
) -> Curriculum:
    """Open a curriculum for your own environment, or go on with the stored one of that name.

    It stays open until the end of its `with` block, its `close`, or the program's end. With a named
    token that does not own the `run`, it only asks and tells, and leaves the teaching to the owner.

    Args:
        space: A file of parameters, a dict of the same form, a `ParameterSpace`, or a task whose
            parameters have ranges.
        run: Its name in the record. By default that follows from the space and the settings.
        teacher: Any of `coevo.teachers.TEACHERS` that can serve parameters.
        seed: With the order of the results, this fixes every trial.
        db: The database of a server that runs in this process.
        server: A running server's HOST:PORT, in place of that.
        settings: The teacher's own, as `coevo teach --set` takes them.

    Raises:
        InvalidArgument: The space or a setting is wrong.
        Conflict: The name `run` belongs to a run with another space or other settings.

    Examples:
        >>> space = {"parameters": {"digits": {"low": 1, "high": 9, "integer": True, "easy": 1}}}
        >>> with coevo.curriculum(space, run="sums") as curriculum:
        ...     for trial in curriculum.ask(8):
        ...         curriculum.tell(trial, trial.parameters["digits"] < 4)
    """
    chosen = CurriculumSettings.of(load_space(space), teacher, seed, **settings)
    with ExitStack() as resources:
        client = resources.enter_context(open_client(db, server))
        try:
            teaching = Teaching(client, chosen, run)
        except PermissionDenied:
            if run is None:
                raise
            # It is another token's run, whose own teacher must be at work.
            return Curriculum(
                client, client.address, client.get_run(run).name, PATIENCE_SECONDS, resources.pop_all()
            )
        return _Taught(client, teaching, PATIENCE_SECONDS if server else 1, resources.pop_all())


def load_space(space: AnySpace) -> ParameterSpace:
    check_type("a space", space, ParameterSpace | DynamicsTask | str | Path | Mapping)
    if isinstance(space, DynamicsTask):
        return parameter_space(space)
    if isinstance(space, str | Path):
        return ParameterSpace.from_file(space)
    return space if isinstance(space, ParameterSpace) else ParameterSpace.from_table(dict(space))


class _Taught(Curriculum):
    """A result that completes a round has it taught at once, so that one learner's run can be repeated.

    A thread teaches on the results of other processes.
    """

    def __init__(self, client: Client, teaching: Teaching, patience: float, resources: ExitStack) -> None:
        super().__init__(client, client.address, teaching.run, patience, resources)
        self._teaching: Teaching | None = teaching
        self._round, self._due = teaching.round, teaching.due
        self._teaches, closed = threading.Lock(), threading.Event()
        thread = threading.Thread(target=self._watch, args=(closed,), name="coevo-teacher", daemon=True)
        thread.start()
        resources.callback(closed.set)

    def _report(self, reports: list[Report], wait: bool) -> None:
        super()._report(reports, wait)
        if self._teaching and self._total + len(self._held) >= self._due:
            self._teach()

    def _teach(self) -> None:
        with self._teaches:
            assert self._teaching
            self.flush()
            self._teaching.advance()
            self._round, self._due = max(self._round, self._teaching.round), self._teaching.due

    def _watch(self, closed: threading.Event) -> None:
        while not closed.wait(HELD_SECONDS):
            try:
                self._teach()
            except CoevoError as error:
                if not closed.is_set():
                    _log.warning("the teacher of %r will try again: %s", self.run, error)

    def _enter_child(self, relay: Relay) -> None:
        super()._enter_child(relay)
        self._teaching = None
