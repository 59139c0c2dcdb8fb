"""Offers, and who works on which of their tasks. None expires: an idle learner backs up a busy one."""

from collections.abc import Container
from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection, case, func, or_, select, true, update
from sqlalchemy.dialects.sqlite import insert

from coevo.core.errors import Conflict, quote
from coevo.core.scale import SCALE_VERSION
from coevo.records.reports import MAX_BATCH, Offer
from coevo.records.results import Assignment, Run
from coevo.records.returns import returns_group
from coevo.storage.rows import insert_new, to_record, unindexed
from coevo.storage.runs import run_head
from coevo.storage.schema import assessments, assignments, evaluations, offers, runs

# How long learners wait for an offer after a finished run was opened without a number of rounds.
TEACHER_AWAITED = timedelta(seconds=60)

# The latest workers of one name whose assignments are looked at, to be taken over.
REMEMBERED_WORKERS = 16

_OFFER = select(*(offers.c[each.name] for each in fields(Offer)))


class Worker(NamedTuple):
    """Who asks for an assignment. Those that share a learner's name differ in `worker`."""

    run: str
    learner: str
    worker: str = ""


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
    """The offered tasks that no learner which steers the run has completed."""
    return _left(connection, offer, run_head(connection, offer.run).steered_by)


def tasks_for(connection: Connection, offer: Offer, learner: str) -> list[str]:
    """The tasks that a learner may be given. One that does not steer the run works through all for itself."""
    return _left(connection, offer, _peers(connection, offer.run, learner))


def pending_assignment(connection: Connection, worker: Worker, max_tasks: int) -> Assignment | None:
    """A worker's latest assignment, with those of its tasks that its learner has yet to complete."""
    run, learner, _ = worker
    own = select(assignments).filter_by(**worker._asdict())
    latest = own.where(assignments.c.steps > 0).order_by(assignments.c.position.desc())
    if not (first := connection.execute(latest.limit(1)).first()):
        return None
    rows = own.where(assignments.c.position >= first.position).order_by(assignments.c.position)
    done = _completions(connection, run, first.round)
    left = [row.task_id for row in connection.execute(rows) if (row.task_id, learner) not in done]
    if not left:
        return None
    return replace(to_record(Assignment, first), task_id=left[0], task_ids=tuple(left[:max_tasks]))


def predecessor(connection: Connection, worker: Worker, living: Container[str]) -> str | None:
    """A worker of the same name that has gone, and left an assignment pending."""
    latest = (
        select(assignments.c.worker)
        .filter_by(run=worker.run, learner=worker.learner)
        .order_by(assignments.c.position.desc())
    )
    gone = (each for each in dict.fromkeys(connection.scalars(latest.limit(MAX_BATCH))) if each not in living)
    for other in islice(gone, REMEMBERED_WORKERS):
        if pending_assignment(connection, worker._replace(worker=other), 1):
            return str(other)
    return None


def take_over(connection: Connection, worker: Worker, other: str) -> None:
    """The two swap their assignments, so that the other's pending one is the worker's latest."""
    swapped = {worker.worker: other, other: worker.worker}
    own = update(assignments).filter_by(run=worker.run, learner=worker.learner)
    column = assignments.c.worker
    connection.execute(own.where(column.in_(swapped)).values(worker=case(swapped, value=column)))


def add_assignment(connection: Connection, offer: Offer, worker: Worker, max_tasks: int) -> Assignment | None:
    """Assign the waiting tasks that the fewest learners hold, and among those the ones given longest ago."""
    peers = _peers(connection, offer.run, worker.learner)
    given = (
        select(assignments.c.task_id, func.count(), func.max(assignments.c.position))
        .filter_by(run=offer.run, round=offer.round)
        .where(unindexed(assignments.c.learner).in_(peers) if peers else true())
        .group_by(assignments.c.task_id)
    )
    ranks = {task_id: (count, position) for task_id, count, position in connection.execute(given)}
    chosen = sorted(_left(connection, offer, peers), key=lambda id: ranks.get(id, (0, 0)))[:max_tasks]
    if not chosen:
        return None
    fresh = Assignment(
        run=offer.run,
        round=offer.round,
        learner=worker.learner,
        task_id=chosen[0],
        task_ids=tuple(chosen),
        steps=offer.steps,
    )
    # A task has a row. Only an assignment's first row has steps, which also marks where it begins.
    first = vars(fresh) | {"worker": worker.worker}
    others = (first | {"task_id": task_id, "steps": 0} for task_id in chosen[1:])
    insert_new(connection, assignments, [first, *others])
    return fresh


def _peers(connection: Connection, run: str, learner: str) -> list[str]:
    """The learners with which this one shares a round's work."""
    head = run_head(connection, run)
    return head.steered_by if head.is_steered_by(learner) else [learner]


def _left(connection: Connection, offer: Offer, learners: list[str]) -> list[str]:
    """The offered tasks that none of these learners has completed. No names stand for every learner."""
    completions = _completions(connection, offer.run, offer.round)
    done = {task_id for task_id, learner in completions if not learners or learner in learners}
    return [task_id for task_id in offer.task_ids if task_id not in done]


def _completions(connection: Connection, run: str, round: int) -> set[tuple[str, str]]:
    """Each task and learner with an evaluation or reported returns in a round."""
    # Filtering by round alone keeps SQLite to that index, which is the selective one.
    evaluated = select(evaluations.c.task_id, evaluations.c.learner).filter_by(run=run, round=round)
    reported = select(assessments.c.task_id, assessments.c.learner).where(
        assessments.c.group == returns_group(round),
        unindexed(assessments.c.run) == run,
        # Returns give no score on terrain, which has no scale.
        unindexed(assessments.c.scale_version).is_not(None),
    )
    return {
        (row.task_id, row.learner) for query in (evaluated, reported) for row in connection.execute(query)
    }
