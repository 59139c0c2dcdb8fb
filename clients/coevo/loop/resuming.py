"""Finding the stored run that some settings continue, whichever release began it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from coevo.core.errors import NotFound
from coevo.loop.upgrades import stored_settings
from coevo.records.content import JsonObject, check_same_settings, content_id, dump_json, flatten
from coevo.records.results import Run

if TYPE_CHECKING:
    from coevo.client import Client


@dataclass(frozen=True)
class RunRequest:
    """A kind of run and its `settings`. A run from before some setting existed has that one's default."""

    kind: str
    settings: JsonObject
    defaults: JsonObject = field(default_factory=dict)

    def open(self, client: Client, name: str, rounds: int | None = None) -> Run:
        """The run of this name, which is created if it is new. Remote learners stay for `rounds` in all.

        Raises:
            Conflict: The name belongs to a run with other settings.
        """
        try:
            run = client.get_run(name)
        except NotFound:
            return client.open_run(name, self.kind, self.settings, rounds=rounds)
        if run.kind == self.kind:
            check_same_settings(name, self._as_today(run), as_stored(self.settings))
        return client.open_run(name, self.kind, run.settings, rounds=rounds)

    def usual_name(self, prefix: str, stored: Iterable[Run]) -> str:
        """A prefix and a hash of the settings, in the form in which they were stored if they have been."""
        run = self.find(prefix, None, stored)
        return run.name if run else _hashed(prefix, self.settings)

    def find(self, prefix: str, name: str | None, stored: Iterable[Run]) -> Run | None:
        """The stored run with these settings and this name, or else with their usual name."""
        for run in stored:
            usual = run.name.startswith(prefix) and run.name == _hashed(prefix, run.settings)
            named = usual if name is None else run.name == name
            if named and self._as_today(run) == as_stored(self.settings):
                return run
        return None

    def _as_today(self, run: Run) -> JsonObject:
        asked, defaults = flatten(self.settings), as_stored(self.defaults)
        return {name: value for name, value in defaults.items() if name in asked} | stored_settings(run)


def as_stored(settings: JsonObject) -> JsonObject:
    """Settings by dotted name, with the types that a stored run gives back."""
    return flatten(json.loads(dump_json(settings)))


def _hashed(prefix: str, settings: JsonObject) -> str:
    return f"{prefix}-{content_id(settings)[:6]}"
