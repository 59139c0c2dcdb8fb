"""HistoryService: paged, filtered and sorted lists, lineage and leaderboards."""

import math
import re
import zlib
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import TextualSelect

from coevo.core.errors import InvalidArgument, check_choice, check_count, check_number, quote
from coevo.core.scale import SCALE_VERSION
from coevo.dynamics.task import check_treatment
from coevo.families.catalog import FAMILIES
from coevo.records.reports import MAX_BATCH, RUN_KINDS
from coevo.records.results import (
    SORTS,
    Assessment,
    Descent,
    EpisodeLog,
    Evaluation,
    Member,
    Record,
    Round,
    Run,
    Standing,
    TaskRecord,
)
from coevo.storage import listing, relatives
from coevo.storage.leaderboard import ATTEMPTS
from coevo.storage.listing import Cursor, Listing, Query
from coevo.storage.store import Store
from coevo.storage.task_listing import task_listing

DEFAULT_PAGE_SIZE = 100
MAX_SUITE = 100_000

_CHOICES = {
    "family": ("family", FAMILIES),
    "kind": ("kind of run", RUN_KINDS),
}


class HistoryService:
    """A list takes paging fields and filters, and gives a page and the next one's token."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list_runs(self, **request: Any) -> tuple[list[Run], str]:
        return self._list(Run, listing.RUNS, **request)

    def list_tasks(self, **request: Any) -> tuple[list[TaskRecord], str]:
        return self._list(TaskRecord, task_listing, **self._with_main_run(request))

    def list_rounds(self, **request: Any) -> tuple[list[Round], str]:
        return self._list(Round, listing.ROUNDS, **request)

    def list_members(self, **request: Any) -> tuple[list[Member], str]:
        return self._list(Member, listing.MEMBERS, **request)

    def list_evaluations(self, **request: Any) -> tuple[list[Evaluation], str]:
        return self._list(Evaluation, listing.EVALUATIONS, **request)

    def list_assessments(self, curves: bool, **request: Any) -> tuple[list[Assessment], str]:
        source = listing.ASSESSMENTS_WITH_CURVES if curves else listing.ASSESSMENTS
        return self._list(Assessment, source, **listing.with_audits(self._with_main_run(request)))

    def list_episode_logs(self, **request: Any) -> tuple[list[EpisodeLog], str]:
        return self._list(EpisodeLog, listing.EPISODE_LOGS, **request)

    def list_ancestors(self, **request: Any) -> tuple[list[Descent], str]:
        return self._relatives(relatives.ANCESTORS, **request)

    def list_descendants(self, **request: Any) -> tuple[list[Descent], str]:
        return self._relatives(relatives.DESCENDANTS, **request)

    def rank_learners(
        self, task_ids: Sequence[str], run: str | None = None, attempt: str = "mean"
    ) -> list[Standing]:
        check_choice("attempt", attempt, ATTEMPTS)
        if bool(task_ids) == (run is not None):
            raise InvalidArgument("a leaderboard needs one suite: either some tasks, or a run")
        if run is not None:
            suite = self._store.run_task_ids(run, MAX_SUITE + 1)
        else:
            # A whole id need not be stored: it names a task of the suite that nobody has tried.
            suite = [id.lower() for id in task_ids if re.fullmatch("[0-9a-fA-F]{32}", id)]
            prefixes = [id for id in task_ids if not re.fullmatch("[0-9a-fA-F]{32}", id)]
            suite += [task.id for task in self._store.tasks(prefixes)]
        check_count("the number of a suite's tasks", len(suite), 0, MAX_SUITE)
        contest = run if run is not None and self._store.run_head(run).kind == "contest" else None
        return self._store.standings(suite, attempt, contest)

    def _list[Kept: Record](
        self,
        kind: type[Kept],
        source: Listing[Kept] | Callable[[Query], Listing[Kept]],
        /,
        page_size: int,
        page_token: str,
        sort: str = "time",
        **filters: Any,
    ) -> tuple[list[Kept], str]:
        check_choice(
            "sort", sort, (sign + name for name in ("time", *SORTS.get(kind, ())) for sign in ("", "-"))
        )
        ranges = _ranges(filters, SORTS.get(kind, ()))
        query = Query(self._checked(filters), ranges, sort.removeprefix("-"), sort.startswith("-"))
        chosen = source if isinstance(source, Listing) else source(query)
        read = partial(self._store.page, chosen, query)
        return _paged(read, f"{kind.__name__} {query}", page_size, page_token)

    def _relatives(
        self, walk: TextualSelect, page_size: int, page_token: str, **filters: Any
    ) -> tuple[list[Descent], str]:
        filters = self._checked(filters)
        read = partial(self._store.relatives, walk, filters["task_id"], filters.get("run"))
        return _paged(read, f"{walk.element} {filters}", page_size, page_token)

    def _with_main_run(self, request: dict[str, Any]) -> dict[str, Any]:
        return request | {"main_run": self._store.main_run(request["run"])} if "run" in request else request

    def _checked(self, filters: dict[str, Any]) -> dict[str, Any]:
        """Filters that name what exists, with a task's whole id."""
        if "run" in filters:
            self._store.run_head(filters["run"])
        elif filters.keys() & {"round", "key"}:
            raise InvalidArgument("rounds and genome keys are counted within a run, so name the run too")
        if "task_id" in filters:
            filters["task_id"] = self._store.tasks([filters["task_id"]])[0].id
        if "scale_version" in filters:
            check_count("the scale's version", filters["scale_version"], 1, SCALE_VERSION)
        if "treatment" in filters:
            check_treatment(filters["treatment"])
        for name, (what, choices) in _CHOICES.items():
            if name in filters:
                check_choice(what, filters[name], choices)
        return filters


def _ranges(filters: dict[str, Any], figures: Sequence[str]) -> dict[str, tuple[Any, Any]]:
    """Take the bounds out of the filters."""
    since, until = filters.pop("since", None), filters.pop("until", None)
    ranges: dict[str, tuple[Any, Any]] = {}
    if since or until:
        if since and until and since > until:
            raise InvalidArgument(f"since ({since}) is later than until ({until})")
        earliest = datetime.min.replace(tzinfo=(since or until).tzinfo) + (tick := timedelta(microseconds=1))
        ranges["create_time"] = (since, until and max(until, earliest) - tick)
    for name in figures:
        bounds = {end: filters.pop(end) for end in (f"min_{name}", f"max_{name}") if end in filters}
        for end, value in bounds.items():
            check_number(end, value, -math.inf, math.inf)
        low, high = bounds.get(f"min_{name}"), bounds.get(f"max_{name}")
        if low is not None and high is not None and low > high:
            raise InvalidArgument(f"min_{name} ({low:g}) is above max_{name} ({high:g})")
        if bounds:
            ranges[name] = (low, high)
    return ranges


def _paged[Kept: Record](
    read: Callable[[Cursor | None, int], tuple[list[Kept], Cursor | None]], asked: str, size: int, token: str
) -> tuple[list[Kept], str]:
    """A token holds a cursor, and a checksum of what was `asked`, so that it continues no other list."""
    if size < 0:
        raise InvalidArgument(f"page_size cannot be negative, but is {size}")
    checksum = f"{zlib.crc32(asked.encode()):08x}"
    parts = re.fullmatch(rf"{checksum}-([0-9]{{1,18}})-([0-9]{{1,18}})", token)
    if token and not parts:
        raise InvalidArgument(
            f"{quote(token)} is not a page token of this list, with these filters and order"
        )
    cursor = Cursor(int(parts[1]), int(parts[2])) if parts else None
    page, cursor = read(cursor, min(size or DEFAULT_PAGE_SIZE, MAX_BATCH))
    return page, f"{checksum}-{cursor.position}-{cursor.horizon}" if cursor else ""
