"""What leaderboards are made from: running totals of evaluations, and those that were not finished."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select
from sqlalchemy.dialects.sqlite import insert

from coevo.records.results import EpisodeLog, Evaluation
from coevo.storage.schema import entries, unfinished

_KEY = ("task_id", "learner", "scale_version", "run", "settings")
# What is kept of the first attempt and of the last.
_FIGURES = ("time", "score", "error")
_ADD_STEPS = (
    "INSERT INTO streamed_steps VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET steps = steps + excluded.steps"
)


class Attempt(NamedTuple):
    """An evaluation that a learner asked for at `time`. One that is not `new` was stored before.

    A champion has the `settings` of its assessment, as JSON text.
    """

    evaluation: Evaluation
    time: datetime
    new: bool
    settings: str = ""


def _upsert() -> Any:
    statement = insert(entries)
    old, new = entries.c, statement.excluded
    earlier, later = new.first_time < old.first_time, new.last_time >= old.last_time
    changes = {
        "attempts": old.attempts + bindparam("new"),
        "score_sum": old.score_sum + bindparam("new") * new.score_sum,
        "error_sum": old.error_sum + case((bindparam("new") == 1, new.error_sum), else_=0),
        "steps": func.max(old.steps, new.steps),
        **{
            f"first_{name}": case((earlier, new[f"first_{name}"]), else_=old[f"first_{name}"])
            for name in _FIGURES
        },
        **{
            f"last_{name}": case((later, new[f"last_{name}"]), else_=old[f"last_{name}"]) for name in _FIGURES
        },
    }
    return statement.on_conflict_do_update(_KEY, set_=changes)


_COUNT = _upsert()


def count_attempts(connection: Connection, attempts: Iterable[Attempt]) -> None:
    """A repeated evaluation becomes the last again, but counts once. So a retried call changes nothing."""
    by_entry: dict[tuple[object, ...], list[dict[str, Any]]] = defaultdict(list)
    for attempt in attempts:
        if attempt.evaluation.score is not None:
            row = _row(attempt)
            by_entry[tuple(row[name] for name in _KEY)].append(row)
    changed = (
        rows
        for rows in by_entry.values()
        if any(row["new"] for row in rows) or not _is_last(connection, rows[-1])
    )
    if counted := list(chain.from_iterable(changed)):
        connection.execute(_COUNT, counted)


def count_streamed_steps(connection: Connection, logs: Iterable[EpisodeLog]) -> None:
    if rows := [(log.task_id, log.learner, log.run or "", int(log.lengths.sum())) for log in logs]:
        connection.exec_driver_sql(_ADD_STEPS, rows)


def _row(attempt: Attempt) -> dict[str, Any]:
    evaluation = attempt.evaluation
    return {
        "task_id": evaluation.task_id,
        "learner": evaluation.learner,
        "scale_version": evaluation.scale_version or 0,
        "run": evaluation.run or "",
        "settings": attempt.settings,
        "attempts": 1,
        "new": int(attempt.new),
        **dict.fromkeys(("score_sum", "first_score", "last_score"), evaluation.score),
        "steps": evaluation.training_steps or 0,
        **dict.fromkeys(("error_sum", "first_error", "last_error"), evaluation.standard_error),
        **dict.fromkeys(("first_time", "last_time"), attempt.time),
    }


def _is_last(connection: Connection, row: dict[str, Any]) -> bool:
    """Whether this is the learner's latest attempt on the task, in any run, with these settings."""
    pair = {name: row[name] for name in ("task_id", "learner")}
    own = select(entries).filter_by(**pair, scale_version=row["scale_version"], settings=row["settings"])
    latest = connection.execute(own.order_by(entries.c.last_time.desc()).limit(1)).first()
    if latest is None or (latest.run, latest.last_score) != (row["run"], row["last_score"]):
        return False
    later = select(unfinished).filter_by(**pair).where(unfinished.c.create_time > latest.last_time)
    return connection.execute(later.limit(1)).first() is None
