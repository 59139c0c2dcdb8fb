"""The typed connection to a server."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, overload

from numpy.typing import ArrayLike

from coevo.client.channel import Channel, batches
from coevo.client.credentials import Credentials
from coevo.client.heartbeat import Heartbeat
from coevo.client.housekeeping import Housekeeping
from coevo.client.reporting import ReportedBatch, Reporter, abandon_reports
from coevo.client.stream import RemoteBatch
from coevo.client.worker import Worker
from coevo.core.arrays import Floats
from coevo.core.episodes import Batch, play_out, whole_numbers
from coevo.core.errors import InvalidArgument, NotFound, StreamLost, Unavailable, check_count, quote
from coevo.core.policy import Population
from coevo.core.scale import Baselines
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.advice import Advice, listed_steps
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import AnyDistribution, AnySimulator, PopulationScores, Task
from coevo.families.catalog import family_of, simulators_for
from coevo.records.checks import check_type, checked_items
from coevo.records.content import JsonObject, dump_json
from coevo.records.files import new_file
from coevo.records.reports import MAX_BATCH, AssessmentReport, Offer, RoundReport
from coevo.records.results import Assessment, Assignment, Evaluation, Replay, Round, Run
from coevo.records.returns import Returns, check_covered
from coevo.terrain.sampling import TerrainDistribution
from coevo.terrain.task import TerrainTask
from coevo.v1 import assignments_pb2, episodes_pb2, replays_pb2, runs_pb2, scores_pb2, tasks_pb2
from coevo.wire import codec
from coevo.wire.codec import build

MAX_GENERATED = 1_000_000

# One network, or any function from observations (episodes, observations) to actions (episodes, actions).
Policy = Population | Callable[[Floats], ArrayLike]
# What completes an assignment: one policy for all its tasks, a policy by task id, or reported returns.
Submission = Policy | Mapping[str, Policy] | Returns

_log = logging.getLogger("coevo.client")


def connect(address: str, credentials: Credentials | None = None, patience: float = 60) -> Client:
    """A client of the server at HOST:PORT. If none is there, its first call raises `Unavailable`.

    Later calls wait up to `patience` seconds for a restart. Credentials default to the environment's.

    Examples:
        >>> with coevo.serve("coevo.db") as address, coevo.connect(address) as client:
        ...     [task_id] = client.create_tasks([coevo.load_task("pendulum")])
        ...     client.get_task(task_id).name
        'pendulum'
    """
    check_type("the address", address, str)
    check_type("the credentials", credentials, Credentials | None)
    return Client(Channel(address, credentials or Credentials.from_environment(), patience))


class Client(Housekeeping):
    """Threads may share one client, and every call is safe to repeat. An id may be a unique prefix."""

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self._worker = Worker(channel)

    def __deepcopy__(self, memo: object) -> Self:
        # Gymnasium copies an environment's keywords, and a connection can only be shared.
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect, and cancel the calls in flight."""
        abandon_reports(self._channel)
        self._channel.close()

    @overload
    def generate_tasks(self, distribution: Distribution, seed: int, count: int) -> list[DynamicsTask]: ...

    @overload
    def generate_tasks(
        self, distribution: TerrainDistribution, seed: int, count: int
    ) -> list[TerrainTask]: ...

    def generate_tasks(self, distribution: AnyDistribution, seed: int, count: int) -> Sequence[Task]:
        """The first `count` tasks of a seed. Nothing is stored."""
        check_type("the distribution", distribution, AnyDistribution)
        check_count("the seed", seed, 0, MAX_SEED)
        check_count("the number of tasks", count, 0, MAX_GENERATED)
        if isinstance(distribution, TerrainDistribution):
            request = tasks_pb2.GenerateTasksRequest(terrain=codec.TERRAIN_DISTRIBUTION.encode(distribution))
        else:
            request = tasks_pb2.GenerateTasksRequest(distribution=codec.DISTRIBUTION.encode(distribution))
        tasks: list[Task] = []
        while wanted := min(count - len(tasks), MAX_BATCH):
            request.seed, request.count, request.skip = seed, wanted, len(tasks)
            tasks += map(codec.TASK.decode, self._call(lambda api: api.tasks.GenerateTasks, request).tasks)
        return tasks

    def create_tasks(self, tasks: Iterable[Task]) -> list[str]:
        """Store those of the tasks that are new, in order, and give the ids of all."""
        ids: list[str] = []
        for batch in batches(checked_items("the tasks", tasks, Task), lambda task: len(task.definition)):
            request = tasks_pb2.CreateTasksRequest(tasks=map(codec.TASK.encode, batch))
            ids += self._call(lambda api: api.tasks.CreateTasks, request).task_ids
        return ids

    def get_task(self, task_id: str) -> Task:
        """A stored task."""
        check_type("a task's id", task_id, str)
        request = build(tasks_pb2.GetTaskRequest, task_id=task_id)
        return codec.TASK.decode(self._call(lambda api: api.tasks.GetTask, request))

    @overload
    def simulators(self, tasks: Sequence[DynamicsTask]) -> list[Simulator]: ...

    @overload
    def simulators(self, tasks: Sequence[Task]) -> Sequence[AnySimulator]: ...

    def simulators(self, tasks: Sequence[Task]) -> Sequence[AnySimulator]:
        """Store the tasks, and make each ready to simulate in this process, with any resolved reward."""
        tasks = list(checked_items("the tasks", tasks, Task))
        self.create_tasks(tasks)
        return simulators_for(tasks, self._rewards)

    def baselines(self, tasks: Sequence[Task]) -> list[Baselines]:
        """Store the tasks, and give each one's scales for scores. Terrain has none, and is refused."""
        ids = self.create_tasks(tasks)
        found: list[tasks_pb2.Baselines] = []
        while rest := ids[len(found) : len(found) + MAX_BATCH]:
            request = tasks_pb2.ResolveBaselinesRequest(task_ids=rest)
            found += self._call(lambda api: api.tasks.ResolveBaselines, request).baselines
        return list(map(codec.BASELINES.decode, found))

    def advise(
        self,
        task: Task | str,
        states: ArrayLike,
        actions: ArrayLike | None = None,
        steps_left: ArrayLike | None = None,
    ) -> Advice:
        """Store the task, and give the planner's advice in up to 4,096 states, as an `Advisor` would."""
        [task_id] = self._stored([task])
        left = None if steps_left is None else listed_steps(steps_left)
        request = build(tasks_pb2.AdviseRequest, task_id=task_id)
        codec.encode(request, {"states": states, "actions": actions, "steps_left": left})
        return codec.ADVICE.decode(self._call(lambda api: api.tasks.Advise, request))

    def score(
        self,
        task: Task | str,
        population: Population,
        starts: ArrayLike | None = None,
        *,
        seeds: ArrayLike | None = None,
    ) -> PopulationScores:
        """Every policy's episodes from `starts`, or on terrain from `seeds`. Nothing is recorded.

        The default is the task's search starts.
        """
        check_type("the task", task, Task | str)
        check_type("the population", population, Population)
        if isinstance(task, str):
            request = build(scores_pb2.ScorePopulationRequest, task_id=task)
        else:
            request = scores_pb2.ScorePopulationRequest(task=codec.TASK.encode(task))
        whole_seeds = None if seeds is None else whole_numbers("seeds", seeds, MAX_SEED)
        # The arrays are written in place, since they may be large.
        codec.encode(request, {"population": population, "starts": starts, "seeds": whole_seeds})
        return codec.SCORES.decode(self._call(lambda api: api.scores.ScorePopulation, request))

    def evaluate(
        self,
        task: Task | str,
        policy: Policy,
        learner: str,
        *,
        run: str | None = None,
        round: int | None = None,
        training_steps: int | None = None,
    ) -> Evaluation:
        """Run one policy from the task's held-out starts, and store the result.

        A network goes to the server. A function stays here, and is called for each step of a stream.
        That counts on the leaderboard from its start, even if the function raises.
        `training_steps` is how long the policy was trained, which the leaderboard shows.
        """
        check_type("the task", task, Task | str)
        if not isinstance(policy, Population) and not callable(policy):
            raise InvalidArgument(f"the policy must be a Population or a function, not {quote(policy)}")
        [task_id] = self._stored([task])
        origin: dict[str, Any] = {
            "learner": learner,
            "run": run,
            "round": round,
            "training_steps": training_steps,
        }
        if isinstance(policy, Population):
            request = build(scores_pb2.EvaluatePolicyRequest, task_id=task_id, **origin)
            request.policy.CopyFrom(codec.POPULATION.encode(policy))
            return codec.EVALUATION.decode(self._call(lambda api: api.scores.EvaluatePolicy, request))
        opening = build(episodes_pb2.Examination, task_id=task_id, **origin)
        with RemoteBatch(self._channel, episodes_pb2.PlayRequest(examination=opening)) as batch:
            play_out(batch, policy)
            return batch.evaluation()

    def play(
        self,
        tasks: Sequence[Task | str],
        slots: int,
        learner: str,
        *,
        run: str | None = None,
        autoreset: str = "disabled",
        seed: int = 0,
        max_episode_steps: int | None = None,
    ) -> RemoteBatch:
        """Open a batch of episodes, each on one of the tasks. The server records their returns."""
        check_count("the seed", seed, 0, MAX_SEED)
        opening = build(
            episodes_pb2.Training,
            task_ids=self._stored(tasks),
            slots=slots,
            learner=learner,
            run=run,
            autoreset=autoreset,
            seed=seed,
            max_episode_steps=max_episode_steps,
        )
        return RemoteBatch(self._channel, episodes_pb2.PlayRequest(training=opening))

    def reporting(self, batch: Batch, learner: str, *, run: str | None = None) -> ReportedBatch:
        """A batch that runs in this process on stored tasks, with its episodes recorded as reported."""
        if not hasattr(batch, "use_tasks"):
            raise InvalidArgument(f"a batch of episodes is needed, not {quote(batch)}")
        return ReportedBatch(batch, Reporter(self._channel, learner, run))

    def offer_tasks(self, offer: Offer) -> list[str]:
        """Offer a round's stored tasks to learners, and give the ids of those that nobody has completed."""
        check_type("the offer", offer, Offer)
        request = assignments_pb2.OfferTasksRequest(offer=codec.OFFER.encode(offer))
        return list(self._call(lambda api: api.assignments.OfferTasks, request).waiting_task_ids)

    def next_assignment(
        self, run: str, learner: str, max_tasks: int | Literal["all"] = 1
    ) -> Assignment | None:
        """The pending assignment or a new one, waiting for the teacher. None once the run is over.

        Each client is a worker of its own, and so is each `work`. Workers may share a learner's name.
        """
        return self._worker.next_assignment(run, learner, max_tasks)

    def submit(self, assignment: Assignment, result: Submission) -> list[Evaluation]:
        """Complete an assignment, and give each task's evaluation. Reported `Returns` give none."""
        check_type("the assignment", assignment, Assignment)
        ids, learner, run, round = assignment.task_ids, assignment.learner, assignment.run, assignment.round
        if isinstance(result, Returns):
            if not family_of(self.get_task(assignment.task_id)).calibrated:
                raise InvalidArgument("returns give no score on terrain, so submit a policy")
            self.record_assessments(result.reports(assignment))
            return []
        if isinstance(result, Population) and len(ids) > 1:
            request = build(
                scores_pb2.EvaluateOnTasksRequest, task_ids=ids, learner=learner, run=run, round=round
            )
            request.policy.CopyFrom(codec.POPULATION.encode(result))
            answer = self._call(lambda api: api.scores.EvaluateOnTasks, request)
            return list(map(codec.EVALUATION.decode, answer.evaluations))
        policies = result if isinstance(result, Mapping) else dict.fromkeys(ids, result)
        check_covered(assignment, "the policies", policies)
        return [self.evaluate(id, policies[id], learner, run=run, round=round) for id in ids]

    def work(
        self,
        run: str,
        learner: str,
        learn: Callable[[Assignment], Submission],
        max_tasks: int | Literal["all"] = 1,
    ) -> Iterator[Evaluation]:
        """Submit what `learn` makes of each assignment of up to `max_tasks` tasks, until the run is over.

        An assignment whose stream is lost, as when the server restarts, is begun again.
        """
        if not callable(learn):
            raise InvalidArgument(f"learn must be a function of an assignment, not {quote(learn)}")
        with Heartbeat(self._channel, run, learner) as heartbeat, closing(Worker(self._channel)) as worker:
            while True:
                try:
                    with heartbeat.working():
                        if not (assignment := worker.next_assignment(run, learner, max_tasks)):
                            return
                        evaluations = self.submit(assignment, learn(assignment))
                except (StreamLost, Unavailable) as error:
                    if heartbeat.finished:
                        _log.info("the run ended without this assignment: %s", error)
                        return
                    if not isinstance(error, StreamLost):
                        raise
                    _log.warning("beginning the assignment again: %s", error)
                else:
                    yield from evaluations

    def get_policy(self, policy_id: str | None) -> Population:
        """The policy of an evaluation."""
        if policy_id is None:
            raise NotFound(
                "that evaluation was streamed, so its policy stayed with the learner, or it was pruned"
            )
        check_type("a policy's id", policy_id, str)
        request = build(scores_pb2.GetPolicyRequest, policy_id=policy_id)
        return codec.POPULATION.decode(self._call(lambda api: api.scores.GetPolicy, request))

    def record_assessments(self, reports: Iterable[AssessmentReport]) -> list[Assessment]:
        """Store reports on stored tasks, in order. Each batch (1,000, or 32 MiB) is one transaction."""
        assessments: list[Assessment] = []
        for batch in batches(checked_items("the reports", reports, AssessmentReport), _report_size):
            request = scores_pb2.RecordAssessmentsRequest(reports=map(codec.ASSESSMENT_REPORT.encode, batch))
            answer = self._call(lambda api: api.scores.RecordAssessments, request)
            assessments += map(codec.ASSESSMENT.decode, answer.assessments)
        return assessments

    def open_run(self, name: str, kind: str, settings: JsonObject, *, rounds: int | None = None) -> Run:
        """Create a run or find it again. Other settings than it has raise `Conflict`.

        A teacher gives the `rounds` in all that it means to reach, so that learners know whether to wait.
        """
        content = codec.JSON.encode(settings)
        request = build(runs_pb2.OpenRunRequest, name=name, kind=kind, settings=content, rounds=rounds)
        return codec.RUN.decode(self._call(lambda api: api.runs.OpenRun, request))

    def open_contest(self, name: str, tasks: Sequence[Task | str]) -> Run:
        """Store the tasks, and open a run in which each evaluation has new starts that nobody knows."""
        tasks = list(checked_items("the tasks", tasks, Task | str))
        check_count("the number of a contest's tasks", len(tasks), 1, MAX_BATCH)
        self._stored(tasks)
        ids = {(self.get_task(each) if isinstance(each, str) else each).id for each in tasks}
        return self.open_run(name, "contest", {"tasks": sorted(ids)})

    def get_checkpoint(self, name: str) -> bytes | None:
        """The checkpoint of a run's latest round, or None before its first."""
        check_type("a run's name", name, str)
        request = build(runs_pb2.GetCheckpointRequest, name=name)
        answer = self._call(lambda api: api.runs.GetCheckpoint, request)
        return answer.checkpoint if answer.HasField("checkpoint") else None

    def record_round(self, report: RoundReport) -> Round:
        """Store a run's next round and its checkpoint, in one transaction. Its tasks must be stored."""
        check_type("the report", report, RoundReport)
        request = runs_pb2.RecordRoundRequest(report=codec.ROUND_REPORT.encode(report))
        return codec.ROUND.decode(self._call(lambda api: api.runs.RecordRound, request))

    def replay(self, evaluation: Evaluation | str) -> Replay:
        """Run a stored evaluation again, from its policy or streamed actions. Nothing is recorded."""
        check_type("the evaluation", evaluation, Evaluation | str)
        id = evaluation if isinstance(evaluation, str) else evaluation.id
        request = build(replays_pb2.ReplayEvaluationRequest, evaluation_id=id)
        return codec.REPLAY.decode(self._call(lambda api: api.replays.ReplayEvaluation, request))

    def back_up(self, path: str | Path) -> None:
        """Copy the server's database, as it is at one moment, to a new file on this machine."""
        with new_file(path, private=True) as draft:
            self._channel.retry(partial(self._channel.download, draft))

    def _stored(self, tasks: Sequence[Task | str]) -> list[str]:
        tasks = list(checked_items("the tasks", tasks, Task | str))
        self.create_tasks(task for task in tasks if not isinstance(task, str))
        return [task if isinstance(task, str) else task.id for task in tasks]

    def _rewards(self, tasks: Sequence[DynamicsTask]) -> list[ResolvedReward]:
        rewards: list[ResolvedReward] = []
        while rest := tasks[len(rewards) : len(rewards) + MAX_BATCH]:
            request = tasks_pb2.ResolveRewardsRequest(task_ids=[task.id for task in rest])
            answer = self._call(lambda api: api.tasks.ResolveRewards, request)
            rewards += map(codec.REWARD.decode, answer.rewards)
        return rewards


def _report_size(report: AssessmentReport) -> int:
    weights = report.champions.weights.nbytes if report.champions else 0
    return report.curves.nbytes + weights + len(dump_json(report.settings)) + len(dump_json(report.metrics))
