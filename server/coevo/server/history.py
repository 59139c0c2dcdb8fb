"""HistoryService: paged, filtered lists."""

import re
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice, quote
from coevo.dynamics.task import TREATMENTS
from coevo.families.catalog import FAMILIES
from coevo.records.reports import MAX_BATCH, RUN_KINDS
from coevo.records.results import Assessment, EpisodeLog, Evaluation, Member, Round, Run, TaskRecord
from coevo.storage import listing
from coevo.storage.rows import Kept
from coevo.storage.store import Store

DEFAULT_PAGE_SIZE = 100


class HistoryService:
    """Each method takes paging fields and filters, and gives a page and the next one's token."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list_runs(self, **request: Any) -> tuple[list[Run], str]:
        return self._page(listing.RUNS, **request)

    def list_tasks(self, **request: Any) -> tuple[list[TaskRecord], str]:
        return self._page(listing.RUN_TASKS if "run" in request else listing.TASKS, **request)

    def list_rounds(self, **request: Any) -> tuple[list[Round], str]:
        return self._page(listing.ROUNDS, **request)

    def list_members(self, **request: Any) -> tuple[list[Member], str]:
        return self._page(listing.MEMBERS, **request)

    def list_evaluations(self, **request: Any) -> tuple[list[Evaluation], str]:
        return self._page(listing.EVALUATIONS, **request)

    def list_assessments(self, curves: bool, **request: Any) -> tuple[list[Assessment], str]:
        return self._page(listing.ASSESSMENTS_WITH_CURVES if curves else listing.ASSESSMENTS, **request)

    def list_episode_logs(self, **request: Any) -> tuple[list[EpisodeLog], str]:
        return self._page(listing.EPISODE_LOGS, **request)

    def _page(
        self, records: listing.Listing[Kept], page_size: int, page_token: str, **filters: Any
    ) -> tuple[list[Kept], str]:
        if page_size < 0:
            raise InvalidArgument(f"page_size cannot be negative, but is {page_size}")
        if not re.fullmatch(r"[0-9]{0,18}", page_token):
            raise InvalidArgument(f"{quote(page_token)} is not a page token that this server gave")
        if "run" in filters:
            self._store.run(filters["run"])
        elif filters.keys() & {"round", "key"}:
            raise InvalidArgument("rounds and genome keys are counted within a run, so name the run too")
        if "task_id" in filters:
            filters["task_id"] = self._store.tasks([filters["task_id"]])[0].id
        if "treatment" in filters:
            check_choice("reward treatment", filters["treatment"], (*TREATMENTS, "polynomial"))
        if "family" in filters:
            check_choice("family", filters["family"], FAMILIES)
        if "kind" in filters:
            check_choice("kind of run", filters["kind"], RUN_KINDS)
        size = min(page_size or DEFAULT_PAGE_SIZE, MAX_BATCH)
        page, position = self._store.page(records, filters, int(page_token or 0), size)
        return page, str(position or "")
