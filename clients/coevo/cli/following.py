"""`--follow`: a list that goes on with whatever is recorded next."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from time import sleep

from coevo.cli.output import blocks
from coevo.records.results import Record, TaskRecord

POLL_SECONDS = 0.5
_FIRST_LOOK, _REMEMBERED = 4, 1000
# A record gets its time a little before its place in the list.
_COMMIT_DELAY = timedelta(minutes=1)
# With its time, these tell a record from all others, even after its run is renamed.
_IDENTITY = ("create_time", "id", "number", "round", "key", "stream", "task_id")


def follow[Listed: Record](
    query: Callable[..., Iterable[Listed]], since: datetime | None, limit: int | None
) -> Iterator[list[Listed]]:
    """Blocks of records, each record once and in the order of recording, until there have been `limit`.

    Times do not keep to that order, so the new records are found by reading back to one that is known.
    """
    known = deque(reversed(list(query(sort="-time", limit=_FIRST_LOOK))), _REMEMBERED)
    records, given = query(since=since, limit=limit), 0
    while True:
        for block in blocks(records):
            known += block
            wanted = [each for each in block if not since or each.create_time >= since.astimezone()]
            if wanted := wanted[: limit and limit - given]:
                given += len(wanted)
                yield wanted
            if given == limit:
                return
        sleep(POLL_SECONDS)
        records = reversed(_after(known, query))


def follow_numbered[Listed](
    query: Callable[..., Iterable[Listed]], limit: int | None
) -> Iterator[list[Listed]]:
    """The same for a list without times, which only grows at its end."""
    given = 0
    while True:
        for block in blocks(query(skip=given, limit=limit and limit - given)):
            given += len(block)
            yield block
        if given == limit:
            return
        sleep(POLL_SECONDS)


def _after[Listed: Record](known: deque[Listed], query: Callable[..., Iterable[Listed]]) -> list[Listed]:
    """What was recorded after the known records, newest first."""
    identities = set(map(_identity, known))
    # The known ones may have been deleted. A task, though, may join a run long after it was stored.
    times = (each.create_time - _COMMIT_DELAY for each in known if not isinstance(each, TaskRecord))
    earliest, size = min(times, default=None), _FIRST_LOOK

    def is_new(record: Listed) -> bool:
        return _identity(record) not in identities and not (earliest and record.create_time < earliest)

    while len(found := list(takewhile(is_new, query(sort="-time", limit=size)))) >= size:
        size *= 16
    return found


def _identity(record: Record) -> Hashable:
    return tuple(getattr(record, name, None) for name in _IDENTITY)
