"""Offers, and who works on which of their tasks. None expires: an idle learner backs up a busy one."""

from dataclasses import fields
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, func, or_, select, update
from sqlalchemy.dialects.sqlite import insert

from coevo.core.errors import Conflict, quote
from coevo.core.scale import SCALE_VERSION
from coevo.records.reports import Offer
from coevo.records.results import Assignment, Run
from coevo.storage.rows import to_record
from coevo.storage.schema import assignments, evaluations, offers, runs

# How long learners wait for an offer after a finished run was opened without a number of rounds.
TEACHER_AWAITED = timedelta(seconds=60)

_OFFER = select(*(offers.c[each.name] for each in fields(Offer)))


def current_offer(connection: Connection, run: str) -> Offer | None:
    """The latest offer. Another scale finds other tasks trivial, so a teacher must make its offer anew."""
    row = connection.execute(_OFFER.filter_by(run=run, scale_version=SCALE_VERSION)).first()
    return Offer(**row._mapping) if row else None


def replace_offer(connection: Connection, offer: Offer, rounds_done: int) -> None:
    if offer.round != rounds_done + 1:
        raise Conflict(f"the next round of run {quote(offer.run)} is {rounds_done + 1}, not {offer.round}")
    current = current_offer(connection, offer.run)
    if current and current.round == offer.round and current.task_ids != offer.task_ids:
        raise Conflict(
            f"round {offer.round} of run {quote(offer.run)} already offers other tasks; "
            "is another teacher working on this run?"
        )
    connection.execute(
        insert(offers).prefix_with("OR REPLACE"), vars(offer) | {"scale_version": SCALE_VERSION}
    )


def reopen(connection: Connection, run: Run, rounds: int | None) -> None:
    """Note that a teacher has come to a run between two rounds, and means to reach `rounds` if it says so."""
    between_rounds = update(offers).where(offers.c.run == run.name, offers.c.round <= run.rounds)
    if rounds is None:
        connection.execute(between_rounds.values(awaited_until=datetime.now(UTC) + TEACHER_AWAITED))
    else:
        connection.execute(between_rounds.values(last=rounds <= run.rounds, awaited_until=None))


def is_over(connection: Connection, run: str) -> bool:
    """Whether the last round is stored, and no teacher is expected to go on."""
    unawaited = or_(offers.c.awaited_until.is_(None), offers.c.awaited_until < datetime.now(UTC))
    ended = select(offers.c.run).join(runs).where(offers.c.last, offers.c.round <= runs.c.rounds, unawaited)
    return connection.scalar(ended.where(offers.c.run == run)) is not None


def waiting_tasks(connection: Connection, offer: Offer) -> list[str]:
    """The offered tasks that nobody has completed."""
    done = set(connection.scalars(select(evaluations.c.task_id).filter_by(run=offer.run, round=offer.round)))
    return [task_id for task_id in offer.task_ids if task_id not in done]


def pending_assignment(connection: Connection, run: str, learner: str) -> Assignment | None:
    latest = select(assignments).filter_by(run=run, learner=learner).order_by(assignments.c.position.desc())
    if row := connection.execute(latest.limit(1)).first():
        # Filtering by round alone keeps SQLite to that index, which is the selective one.
        results = select(evaluations.c.task_id, evaluations.c.learner).filter_by(run=run, round=row.round)
        if (row.task_id, learner) not in connection.execute(results).all():
            return to_record(Assignment, row)
    return None


def fresh_assignment(connection: Connection, offer: Offer, learner: str) -> Assignment | None:
    """The waiting task that the fewest learners hold, and among those the one given out longest ago."""
    given = (
        select(assignments.c.task_id, func.count(), func.max(assignments.c.position))
        .filter_by(run=offer.run, round=offer.round)
        .group_by(assignments.c.task_id)
    )
    ranks = {task_id: (count, position) for task_id, count, position in connection.execute(given)}
    chosen = min(waiting_tasks(connection, offer), key=lambda id: ranks.get(id, (0, 0)), default=None)
    if chosen is None:
        return None
    return Assignment(run=offer.run, round=offer.round, learner=learner, task_id=chosen, steps=offer.steps)
