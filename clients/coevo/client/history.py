"""The client's queries. Lists are iterators that fetch pages as they go."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

from coevo.client.channel import Channel
from coevo.core.errors import InvalidArgument, check_choice, check_count, missing_extra, quote
from coevo.families.base import Task
from coevo.records.checks import check_type, checked_items
from coevo.records.reports import MAX_INTEGER
from coevo.records.results import (
    Assessment,
    Descent,
    EpisodeLog,
    Evaluation,
    Member,
    Round,
    Run,
    Standing,
    TaskRecord,
)
from coevo.records.rows import columns_of
from coevo.wire.methods import METHODS

if TYPE_CHECKING:
    import pandas

Listed = TypeVar("Listed")


class Selection(TypedDict, total=False):
    """What every list takes. `sort` is "time" or a figure, and a leading "-" reverses it.

    `since` is inclusive and `until` is not. A time without a zone is local.
    """

    sort: str | None
    since: datetime | None
    until: datetime | None
    limit: int | None


class _ByDifficulty(Selection, total=False):
    min_difficulty: float | None
    max_difficulty: float | None


class _ByTic(Selection, total=False):
    min_tic: float | None
    max_tic: float | None
    min_gain: float | None
    max_gain: float | None


class TaskSelection(_ByDifficulty, _ByTic):
    pass


class MemberSelection(_ByDifficulty, total=False):
    min_fitness: float | None
    max_fitness: float | None
    scale_version: int | None


class EvaluationSelection(Selection, total=False):
    min_score: float | None
    max_score: float | None
    scale_version: int | None


class AssessmentSelection(_ByTic, total=False):
    min_final_score: float | None
    max_final_score: float | None
    scale_version: int | None


class Records(Iterator[Listed]):
    """An iterator over records of one kind."""

    def __init__(self, kind: type[Listed], records: Iterable[Listed]) -> None:
        self.kind, self._records = kind, iter(records)

    def __next__(self) -> Listed:
        return next(self._records)

    def to_frame(self) -> "pandas.DataFrame":
        """The remaining records as a data frame, without their arrays."""
        try:
            import pandas
        except ImportError as error:
            raise missing_extra("a data frame", "pandas") from error
        columns = columns_of(self.kind)
        rows = [[read(record) for read in columns.values()] for record in self]
        return pandas.DataFrame(rows, columns=list(columns))


class History:
    """Sorting by a figure, or bounding it, leaves out the records that lack it.

    A list that is sorted by any figure but TIC gives each version of the scale in turn, from the newest.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def list_runs(self, *, kind: str | None = None, **selection: Unpack[Selection]) -> Records[Run]:
        return self._list(Run, "list_runs", selection, kind=kind)

    def list_tasks(
        self,
        run: str | None = None,
        *,
        treatment: str | None = None,
        family: str | None = None,
        learner: str | None = None,
        **selection: Unpack[TaskSelection],
    ) -> Records[TaskRecord]:
        """Tasks, each once, with their latest figures in that run and of that learner."""
        filters = {"run": run, "treatment": treatment, "family": family, "learner": learner}
        return self._list(TaskRecord, "list_tasks", selection, **filters)

    def list_rounds(self, run: str | None = None, **selection: Unpack[Selection]) -> Records[Round]:
        return self._list(Round, "list_rounds", selection, run=run)

    def list_members(
        self,
        run: str | None = None,
        *,
        round: int | None = None,
        key: int | None = None,
        task: Task | str | None = None,
        **selection: Unpack[MemberSelection],
    ) -> Records[Member]:
        return self._list(Member, "list_members", selection, run=run, round=round, key=key, task_id=_id(task))

    def list_evaluations(
        self,
        run: str | None = None,
        *,
        round: int | None = None,
        task: Task | str | None = None,
        learner: str | None = None,
        treatment: str | None = None,
        family: str | None = None,
        **selection: Unpack[EvaluationSelection],
    ) -> Records[Evaluation]:
        filters = {"task_id": _id(task), "learner": learner, "treatment": treatment, "family": family}
        return self._list(Evaluation, "list_evaluations", selection, run=run, round=round, **filters)

    def list_assessments(
        self,
        run: str | None = None,
        *,
        task: Task | str | None = None,
        learner: str | None = None,
        treatment: str | None = None,
        family: str | None = None,
        group: str | None = None,
        confirmed: bool | None = None,
        curves: bool = False,
        **selection: Unpack[AssessmentSelection],
    ) -> Records[Assessment]:
        """Assessments. Those of one `task` are its history of TIC."""
        filters = {"task_id": _id(task), "learner": learner, "treatment": treatment, "family": family}
        own = {"run": run, "group": group, "confirmed": confirmed, "curves": curves}
        return self._list(Assessment, "list_assessments", selection, **own, **filters)

    def list_episode_logs(
        self,
        run: str | None = None,
        *,
        task: Task | str | None = None,
        learner: str | None = None,
        **selection: Unpack[Selection],
    ) -> Records[EpisodeLog]:
        filters = {"run": run, "task_id": _id(task), "learner": learner}
        return self._list(EpisodeLog, "list_episode_logs", selection, **filters)

    def list_ancestors(
        self, task: Task | str, run: str | None = None, *, limit: int | None = None
    ) -> Records[Descent]:
        """Each step from a parent to a child that leads to the task, newest first."""
        check_type("the task", task, Task | str)
        return self._list(Descent, "list_ancestors", {"limit": limit}, task_id=_id(task), run=run)

    def list_descendants(
        self, task: Task | str, run: str | None = None, *, limit: int | None = None
    ) -> Records[Descent]:
        """Each step from a parent to a child that leads from the task, oldest first."""
        check_type("the task", task, Task | str)
        return self._list(Descent, "list_descendants", {"limit": limit}, task_id=_id(task), run=run)

    def leaderboard(
        self, tasks: Iterable[Task | str] = (), *, run: str | None = None, attempt: str = "mean"
    ) -> Records[Standing]:
        """Learners ranked on some tasks, or on a run's. `attempt` is "mean", "first" or "last".

        Each version of the scale has a board of its own, and the newest comes first.
        """
        ids = list(
            map(_id, checked_items("the tasks", [tasks] if isinstance(tasks, str) else tasks, Task | str))
        )
        return Records(Standing, self._channel.call("rank_learners", task_ids=ids, run=run, attempt=attempt))

    def _list(self, kind: type[Listed], method: str, selection: Any, /, **filters: Any) -> Records[Listed]:
        known = {*METHODS[method].request.DESCRIPTOR.fields_by_name} - {"page_size", "page_token", *filters}
        for name, value in selection.items():
            check_choice("keyword", name, ["limit", *sorted(known)])
            if value is None:
                continue
            if name == "limit":
                check_count("the limit", value, 0, MAX_INTEGER)
            elif name in ("since", "until"):
                if not isinstance(value, datetime):
                    raise InvalidArgument(f"{name} must be a datetime, not {quote(value)}")
                value = _zoned(value)
            filters[name] = value
        return Records(kind, self._channel.pages(method, **filters))


def _id(task: Task | str | None) -> str | None:
    check_type("the task", task, Task | str | None)
    return task.id if isinstance(task, Task) else task


def _zoned(time: datetime) -> datetime:
    try:
        return time if time.tzinfo else time.astimezone()
    except (ValueError, OverflowError):
        raise InvalidArgument(f"{time} is too far from the present; give it a time zone") from None
