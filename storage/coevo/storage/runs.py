"""Runs, and the order of their rounds."""

import json
import secrets
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, select

from coevo.core.errors import Conflict, NotFound, quote
from coevo.records.reports import RoundReport
from coevo.records.results import Round, Run
from coevo.storage.rows import insert_new, to_record
from coevo.storage.schema import rounds, runs

# Each study with each run that its settings name as one of its parts.
STUDY_PARTS = """
SELECT study.name AS study, named.atom AS part
FROM runs AS study, json_tree(study.settings, '$.runs') AS named
WHERE study.kind = 'study' AND named.type = 'text'
"""


class RunHead(NamedTuple):
    """What calls check of a run, without its settings. `key` stands for it in hashes, whatever its name."""

    name: str
    kind: str
    owner: str | None
    key: str
    steered_by: list[str]
    opened: str

    def is_steered_by(self, learner: str) -> bool:
        return not self.steered_by or learner in self.steered_by


def run_head(connection: Connection, name: str) -> RunHead:
    # Plain SQL, because most calls ask this.
    query = 'SELECT kind, owner, "key", steered_by, create_time FROM runs WHERE name = ?'
    for kind, owner, key, steered_by, opened in connection.exec_driver_sql(query, (name,)):
        return RunHead(name, kind, owner, key, json.loads(steered_by), opened)
    raise _unknown(name)


def stored_run(connection: Connection, name: str) -> Run:
    for row in connection.execute(select(runs).filter_by(name=name)):
        return to_record(Run, row)
    raise _unknown(name)


def add_run(connection: Connection, run: Run) -> Run:
    """The stored run of this name, which is `run` unless there already was one."""
    taken = connection.scalar(select(runs.c.position).filter_by(key=run.name))
    insert_new(connection, runs, [vars(run) | {"key": secrets.token_hex(16) if taken else run.name}])
    return stored_run(connection, run.name)


def main_run(connection: Connection, name: str) -> str:
    """The earlier run, itself no audit, that an audit's settings name. Any other run is its own."""
    if run_head(connection, name).kind != "audit":
        return name
    audited = stored_run(connection, name).settings.get("audited")
    if not isinstance(audited, str) or not audited.isprintable():
        return name
    opened = connection.scalar(select(runs.c.position).filter_by(name=name))
    earlier = select(runs.c.name).where(
        runs.c.name == audited, runs.c.kind != "audit", runs.c.position < opened
    )
    return connection.scalar(earlier) or name


def study_of(connection: Connection, name: str, besides: Collection[str] = ()) -> str | None:
    """A study that needs this run."""
    studies = connection.exec_driver_sql(
        f"SELECT study FROM ({STUDY_PARTS}) WHERE part = ?", (name,)
    ).scalars()
    return min((study for study in studies if study not in besides), default=None)


def recorded_round(connection: Connection, report: RoundReport, digest: str) -> Round | None:
    """The round if this very report is stored, or None if it is the next one. Otherwise a `Conflict`."""
    expected = stored_run(connection, report.run).rounds + 1
    if report.number == expected:
        return None
    row = connection.execute(select(rounds).filter_by(run=report.run, number=report.number)).first()
    if row is None:
        raise Conflict(f"the next round of run {quote(report.run)} is {expected}, not {report.number}")
    if row.digest != digest:
        raise Conflict(
            f"round {report.number} of run {quote(report.run)} is already recorded with other content; "
            "is another process working on this run?"
        )
    return to_record(Round, row)


def _unknown(name: str) -> NotFound:
    return NotFound(f"there is no run named {quote(name)}")
