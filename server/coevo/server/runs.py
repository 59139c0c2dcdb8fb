"""RunService: runs, rounds and checkpoints."""

from dataclasses import replace

from coevo.core.errors import Conflict, InvalidArgument, check_choice, check_count, quote
from coevo.core.pool import check_cancelled, parallel_map
from coevo.core.scale import SCALE_VERSION
from coevo.dynamics.starts import EVALUATION_EPISODES
from coevo.families.base import Task
from coevo.families.catalog import calibrated
from coevo.records.content import JsonObject, check_name, check_same_settings, content_id
from coevo.records.reports import MAX_INTEGER, RUN_KINDS, RoundReport
from coevo.records.results import Run
from coevo.server.access import Access
from coevo.server.callers import caller
from coevo.server.judge import Judge, Origin, admit_work
from coevo.server.tasks import TaskService
from coevo.storage.store import Evaluated, Store
from coevo.v1 import runs_pb2 as api
from coevo.v1.runs_pb2_grpc import RunServiceServicer
from coevo.wire import codec


class RunService(RunServiceServicer):
    def __init__(self, store: Store, access: Access, tasks: TaskService, judge: Judge) -> None:
        self._store = store
        self._access = access
        self._tasks = tasks
        self._judge = judge

    def OpenRun(self, request: api.OpenRunRequest, _: object) -> api.Run:
        name, kind, settings = request.name, request.kind, codec.JSON.decode(request.settings)
        rounds = request.rounds if request.HasField("rounds") else None
        check_name("a run's name", name)
        check_choice("kind of run", kind, RUN_KINDS)
        if rounds is not None:
            check_count("the number of rounds", rounds, 0, MAX_INTEGER)
        suite = self._contest_tasks(settings) if kind == "contest" else []
        run = self._store.add_run(
            Run(name=name, kind=kind, settings=settings, owner=caller.get().name), suite
        )
        self._access.written_run(name)
        if run.kind != kind:
            raise Conflict(f"run {quote(name)} is of the kind {run.kind}, not {kind}; choose another name")
        check_same_settings(name, run.settings, settings)
        if kind == "teach" and run.rounds:
            self._store.reopen(name, rounds)
        return codec.RUN.encode(run)

    def GetRun(self, request: api.GetRunRequest, _: object) -> api.Run:
        return codec.RUN.encode(self._store.run(request.name))

    def GetCheckpoint(self, request: api.GetCheckpointRequest, _: object) -> api.GetCheckpointResponse:
        self._access.managed_run(request.name)
        return api.GetCheckpointResponse(checkpoint=self._store.checkpoint(request.name))

    def RecordRound(self, request: api.RecordRoundRequest, _: object) -> api.Round:
        report = codec.ROUND_REPORT.decode(request.report)
        run = self._access.written_run(report.run)
        if run.kind == "contest":
            raise Conflict(f"the contest {quote(run.name)} has no rounds")
        self._access.check_learner(report.learner)
        tasks = self._store.tasks([member.task_id for member in report.members])
        members = [
            replace(member, task_id=task.id) for member, task in zip(report.members, tasks, strict=True)
        ]
        report = replace(report, members=members)
        digest = content_id(report)
        if recorded := self._store.recorded_round(report, digest):
            return codec.ROUND.encode(recorded)
        evaluated = self._evaluate_champions(report, tasks, run.key)
        check_cancelled()
        versions = {task.id: SCALE_VERSION for task in calibrated(tasks)}
        return codec.ROUND.encode(self._store.add_round(report, digest, evaluated, versions))

    def _contest_tasks(self, settings: JsonObject) -> list[str]:
        ids = settings.get("tasks")
        if (
            not ids
            or not isinstance(ids, list)
            or not all(isinstance(id, str) and id.isprintable() for id in ids)
        ):
            raise InvalidArgument('a contest\'s settings must list the ids of its stored tasks under "tasks"')
        return [task.id for task in self._store.tasks(ids)]

    def _evaluate_champions(self, report: RoundReport, tasks: list[Task], key: str) -> dict[int, Evaluated]:
        champions = [member.champion for member in report.members if member.champion]
        keys = [member.key for member in report.members if member.champion]
        tasks = [task for member, task in zip(report.members, tasks, strict=True) if member.champion]
        admit_work((task, each, EVALUATION_EPISODES) for task, each in zip(tasks, champions, strict=True))
        origin = Origin(report.learner, report.run, report.number, key)
        evaluated: list[Evaluated] = []
        for group in self._tasks.prepared(tasks):
            evaluated += parallel_map(
                lambda job: self._judge.evaluate(job[1], job[2], champions[job[0]], origin)[0], group
            )
        return dict(zip(keys, evaluated, strict=True))
