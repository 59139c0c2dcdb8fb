"""The client's queries. Lists are iterators that fetch pages as they go."""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from google.protobuf.message import Message

from coevo.client.channel import Channel, Method
from coevo.core.errors import InvalidArgument, check_choice, check_count, missing_extra, quote
from coevo.families.base import Task
from coevo.records.checks import check_type, checked_items
from coevo.records.reports import MAX_BATCH, MAX_INTEGER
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
from coevo.v1 import history_pb2 as pb
from coevo.v1 import runs_pb2
from coevo.wire import codec
from coevo.wire.codec import Codec, build

if TYPE_CHECKING:
    import pandas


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
    min_estimated_tic: float | None
    max_estimated_tic: float | None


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


class Records[Listed](Iterator[Listed]):
    """An iterator over records of one kind."""

    def __init__(self, kind: type[Listed], records: Iterable[Listed]) -> None:
        self.kind, self._records = kind, iter(records)

    def __next__(self) -> Listed:
        return next(self._records)

    def to_frame(self) -> pandas.DataFrame:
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
        self._channel, self._call, self.address = channel, channel.call, channel.address

    def get_run(self, name: str) -> Run:
        """A stored run."""
        check_type("a run's name", name, str)
        request = build(runs_pb2.GetRunRequest, name=name)
        return codec.RUN.decode(self._call(lambda api: api.runs.GetRun, request))

    def list_runs(self, *, kind: str | None = None, **selection: Unpack[Selection]) -> Records[Run]:
        """Runs, of one kind or of all."""
        request = build(pb.ListRunsRequest, kind=kind)
        pages = self._pages(lambda api: api.history.ListRuns, request, selection)
        return _records(codec.RUN, (page.runs for page in pages))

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
        request = build(pb.ListTasksRequest, run=run, treatment=treatment, family=family, learner=learner)
        pages = self._pages(lambda api: api.history.ListTasks, request, selection)
        return _records(codec.TASK_RECORD, (page.tasks for page in pages))

    def list_rounds(self, run: str | None = None, **selection: Unpack[Selection]) -> Records[Round]:
        """Rounds, with their steps and statistics."""
        request = build(pb.ListRoundsRequest, run=run)
        pages = self._pages(lambda api: api.history.ListRounds, request, selection)
        return _records(codec.ROUND, (page.rounds for page in pages))

    def list_members(
        self,
        run: str | None = None,
        *,
        round: int | None = None,
        key: int | None = None,
        task: Task | str | None = None,
        **selection: Unpack[MemberSelection],
    ) -> Records[Member]:
        """The genomes of each round, with their parents and the teacher's figures."""
        request = build(pb.ListMembersRequest, run=run, round=round, key=key, task_id=_id(task))
        pages = self._pages(lambda api: api.history.ListMembers, request, selection)
        return _records(codec.MEMBER, (page.members for page in pages))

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
        """Evaluations, which hold the scores that the server computed."""
        request = build(
            pb.ListEvaluationsRequest,
            run=run,
            round=round,
            task_id=_id(task),
            learner=learner,
            treatment=treatment,
            family=family,
        )
        pages = self._pages(lambda api: api.history.ListEvaluations, request, selection)
        return _records(codec.EVALUATION, (page.evaluations for page in pages))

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
        """Assessments. A run's include those of its audits, and one `task`'s are its history of TIC."""
        request = build(
            pb.ListAssessmentsRequest,
            run=run,
            task_id=_id(task),
            learner=learner,
            treatment=treatment,
            family=family,
            group=group,
            confirmed=confirmed,
            curves=curves,
        )
        pages = self._pages(lambda api: api.history.ListAssessments, request, selection)
        return _records(codec.ASSESSMENT, (page.assessments for page in pages))

    def list_episode_logs(
        self,
        run: str | None = None,
        *,
        task: Task | str | None = None,
        learner: str | None = None,
        **selection: Unpack[Selection],
    ) -> Records[EpisodeLog]:
        """The returns of training episodes, in the groups in which they were stored."""
        request = build(pb.ListEpisodeLogsRequest, run=run, task_id=_id(task), learner=learner)
        pages = self._pages(lambda api: api.history.ListEpisodeLogs, request, selection)
        return _records(codec.EPISODE_LOG, (page.episode_logs for page in pages))

    def list_ancestors(
        self, task: Task | str, run: str | None = None, *, limit: int | None = None
    ) -> Records[Descent]:
        """Each step from a parent to a child that leads to the task, newest first."""
        request = build(pb.ListAncestorsRequest, task_id=_needed_id(task), run=run)
        pages = self._pages(lambda api: api.history.ListAncestors, request, {"limit": limit})
        return _records(codec.DESCENT, (page.descents for page in pages))

    def list_descendants(
        self, task: Task | str, run: str | None = None, *, limit: int | None = None
    ) -> Records[Descent]:
        """Each step from a parent to a child that leads from the task, oldest first."""
        request = build(pb.ListDescendantsRequest, task_id=_needed_id(task), run=run)
        pages = self._pages(lambda api: api.history.ListDescendants, request, {"limit": limit})
        return _records(codec.DESCENT, (page.descents for page in pages))

    def leaderboard(
        self, tasks: Iterable[Task | str] = (), *, run: str | None = None, attempt: str = "mean"
    ) -> Records[Standing]:
        """Learners ranked on some tasks, or on a run's. `attempt` is "mean", "first" or "last".

        Each version of the scale has a board of its own, and the newest comes first.
        """
        suite = checked_items("the tasks", [tasks] if isinstance(tasks, str) else tasks, Task | str)
        ids = list(map(_needed_id, suite))
        request = build(pb.RankLearnersRequest, task_ids=ids, run=run, attempt=attempt)
        return _records(codec.STANDING, [self._call(lambda api: api.history.RankLearners, request).standings])

    def _pages[Request: Message, Response: Message](
        self, method: Method[Request, Response], request: Request, selection: Mapping[str, Any]
    ) -> Iterator[Response]:
        """A list's pages. The selection is checked at once, and each page is fetched when it is reached."""
        known = sorted({*request.DESCRIPTOR.fields_by_name} - {"page_size", "page_token", "task_id"})
        for name, value in selection.items():
            check_choice("keyword", name, ["limit", *known])
            if name == "limit" and value is not None:
                check_count("the limit", value, 0, MAX_INTEGER)
        times = {name: zoned(name, selection.get(name)) for name in ("since", "until")}
        codec.encode(request, {**selection, **times})

        def fetch(left: float) -> Iterator[Response]:
            token = ""
            while left:
                codec.encode(request, {"page_size": min(left, MAX_BATCH), "page_token": token})
                yield (page := self._call(method, request))
                records, token, *_ = codec.checked_fields(page).values()
                left = left - len(records) if token else 0

        return fetch(math.inf if selection.get("limit") is None else selection["limit"])


def _records[Wire: Message, Listed](
    kind: Codec[Wire, Listed], pages: Iterable[Iterable[Wire]]
) -> Records[Listed]:
    return Records(kind.kind, (kind.decode(each) for page in pages for each in page))


def _id(task: Task | str | None) -> str | None:
    return None if task is None else _needed_id(task)


def _needed_id(task: Task | str) -> str:
    check_type("the task", task, Task | str)
    return task if isinstance(task, str) else task.id


def zoned(name: str, time: datetime | None) -> datetime | None:
    if not isinstance(time, datetime | None):
        raise InvalidArgument(f"{name} must be a datetime, not {quote(time)}")
    try:
        return time if time is None or time.tzinfo else time.astimezone()
    except ValueError, OverflowError:
        raise InvalidArgument(f"{time} is too far from the present; give it a time zone") from None
