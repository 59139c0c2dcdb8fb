"""ScoreService: populations, evaluations and assessments."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import lru_cache

from coevo.core.errors import Conflict, InvalidArgument, NotFound, check_count, quote
from coevo.core.pool import check_cancelled, parallel_map
from coevo.dynamics.starts import EVALUATION_EPISODES, SEARCH_EPISODES
from coevo.families.base import AnySimulator, Starts, Task
from coevo.families.catalog import check_new, simulation_of, simulators_for
from coevo.records.reports import MAX_BATCH, AssessmentReport, check_single
from coevo.records.results import Evaluation
from coevo.server.access import Access, EvaluationRequest
from coevo.server.callers import caller
from coevo.server.calls import Later
from coevo.server.commits import Committer, in_groups
from coevo.server.judge import Judge, admit_work
from coevo.server.tasks import Prepared, TaskService
from coevo.storage.store import Evaluated, Judged, Store
from coevo.v1 import scores_pb2 as api
from coevo.v1 import values_pb2
from coevo.v1.scores_pb2_grpc import ScoreServiceServicer
from coevo.wire import codec

CACHED_SIMULATORS = 32


def _chosen_starts(task: Task, request: api.ScorePopulationRequest) -> Starts:
    family = simulation_of(task)
    given: dict[str, Starts] = {}
    if request.HasField("starts"):
        given["states"] = codec.decode(request.starts)
    if request.HasField("seeds"):
        given["seeds"] = codec.decode(request.seeds)
    for kind in given.keys() - {family.start_kind}:
        raise InvalidArgument(f"a {family.name} task's episodes start from {family.start_kind}, not {kind}")
    return given[family.start_kind] if given else family.search_starts(task, SEARCH_EPISODES)


class ScoreService(ScoreServiceServicer):
    def __init__(self, store: Store, access: Access, tasks: TaskService, judge: Judge) -> None:
        self._store = store
        self._access = access
        self._tasks = tasks
        self._judge = judge
        self._evaluations = Committer(in_groups(store.add_evaluations))
        self._assessments = Committer(in_groups(store.add_assessments))
        # A remote learner names the same task in call after call.
        self._simulator = lru_cache(CACHED_SIMULATORS)(self._load_simulator)
        self._stored_simulator = lru_cache(CACHED_SIMULATORS)(lambda task: tasks.simulators([task])[0])
        self._task = lru_cache(CACHED_SIMULATORS)(tasks.get_task)
        self._baselines = lru_cache(CACHED_SIMULATORS)(lambda task: tasks.baselines([task])[0])

    def close(self) -> None:
        """Commit what is waiting."""
        self._evaluations.close()
        self._assessments.close()

    def forget(self) -> None:
        """Empty the caches, since tasks may have been deleted."""
        for cached in (self._simulator, self._stored_simulator, self._task, self._baselines):
            cached.cache_clear()

    def ScorePopulation(self, request: api.ScorePopulationRequest, _: object) -> api.PopulationScores:
        if not request.HasField("target"):
            raise InvalidArgument("scoring needs a task or a task_id")
        population = codec.POPULATION.decode(request.population)
        task = codec.TASK.decode(request.task) if request.HasField("task") else self._task(request.task_id)
        check_new(task, self._task)
        chosen = _chosen_starts(task, request)
        admit_work([(task, population, len(chosen) if chosen.ndim else 1)])
        return codec.SCORES.encode(self._judge.score(self._simulator(task), population, chosen))

    def EvaluatePolicy(self, request: api.EvaluatePolicyRequest, _: object) -> Later[api.Evaluation]:
        return Later(
            self._evaluate(request, [request.task_id]), lambda stored: codec.EVALUATION.encode(stored[0])
        )

    def EvaluateOnTasks(
        self, request: api.EvaluateOnTasksRequest, _: object
    ) -> Later[api.EvaluateOnTasksResponse]:
        check_count("the number of tasks in one call", len(request.task_ids), 1, MAX_BATCH)
        return Later(
            self._evaluate(request, list(request.task_ids)),
            lambda stored: api.EvaluateOnTasksResponse(evaluations=map(codec.EVALUATION.encode, stored)),
        )

    def GetPolicy(self, request: api.GetPolicyRequest, _: object) -> values_pb2.Population:
        policy = self._store.policy(request.policy_id)
        self._access.check_policy(policy.id)
        return codec.POPULATION.encode(policy)

    def RecordAssessments(
        self, request: api.RecordAssessmentsRequest, _: object
    ) -> Later[api.RecordAssessmentsResponse]:
        check_count("the number of reports in one call", len(request.reports), 0, MAX_BATCH)
        reports = list(map(codec.ASSESSMENT_REPORT.decode, request.reports))
        tasks = self._stored_tasks([report.task_id for report in reports])
        reports = [
            report if report.task_id == task.id else replace(report, task_id=task.id)
            for report, task in zip(reports, tasks, strict=True)
        ]
        keys = self._run_keys(reports)
        admit_work(
            (task, report.champions, EVALUATION_EPISODES + (report.episodes or 0))
            for report, task in zip(reports, tasks, strict=True)
            if report.champions
        )
        judged: list[Judged] = []
        for group in self._prepared(tasks):
            judged += parallel_map(
                lambda job: self._judge.assess(job[1], job[2], reports[job[0]], keys[job[0]]), group
            )
        check_cancelled()
        return Later(
            self._assessments.submit(judged),
            lambda stored: api.RecordAssessmentsResponse(assessments=map(codec.ASSESSMENT.encode, stored)),
        )

    def _run_keys(self, reports: Sequence[AssessmentReport]) -> list[str | None]:
        """The key of each report's run, if the caller may record the report."""
        for learner in {report.learner for report in reports}:
            self._access.check_learner(learner)
        keys: dict[str | None, str] = {}
        for name in {report.run for report in reports if report.run is not None}:
            run = self._access.joined_run(name)
            if run.kind == "contest":
                raise Conflict(f"the contest {quote(name)} takes only evaluations, on starts of its own")
            if run.owner != caller.get().name:
                # An assessment would make any other task one of the run's.
                self._access.check_held(run, [report.task_id for report in reports if report.run == name])
            keys[name] = run.key
        return [keys.get(report.run) for report in reports]

    def _evaluate(self, request: EvaluationRequest, task_ids: Sequence[str]) -> Future[list[Evaluation]]:
        policy = codec.POPULATION.decode(request.policy)
        check_single("what is evaluated", policy)
        tasks = self._stored_tasks(task_ids)
        origin = self._access.origin(request, [task.id for task in tasks])
        admit_work((task, policy, EVALUATION_EPISODES) for task in tasks)
        evaluated: list[Evaluated] = []
        for group in self._prepared(tasks):
            evaluated += parallel_map(
                lambda job: self._judge.evaluate(job[1], job[2], policy, origin)[0], group
            )
        check_cancelled()
        return self._evaluations.submit(evaluated)

    def _stored_tasks(self, ids: Sequence[str]) -> list[Task]:
        return [self._task(ids[0])] if len(ids) == 1 else self._store.tasks(ids)

    def _prepared(self, tasks: Sequence[Task]) -> Iterable[list[Prepared]]:
        if len(tasks) != 1:
            return self._tasks.prepared(tasks)
        return [[(0, self._stored_simulator(tasks[0]), self._baselines(tasks[0]))]]

    def _load_simulator(self, task: Task) -> AnySimulator:
        try:
            self._store.tasks([task.id])
        except NotFound:
            return simulators_for([task], self._tasks.compute_rewards)[0]
        return self._stored_simulator(task)
