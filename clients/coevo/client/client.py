"""The typed connection to a server."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, cast

from numpy.typing import ArrayLike

from coevo.client.channel import Channel, batches
from coevo.core.errors import check_count
from coevo.core.policy import Population
from coevo.core.scale import Baselines
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.task import DynamicsTask
from coevo.records.content import JsonObject, dump_json
from coevo.records.reports import MAX_BATCH, AssessmentReport, RoundReport
from coevo.records.results import Assessment, Evaluation, Member, PopulationScores, Round, Run, TaskRecord

MAX_GENERATED = 1_000_000


def connect(address: str) -> "Client":
    """A client of the server at HOST:PORT. If none is there, its first call raises `Unavailable`."""
    return Client(address)


class Client:
    """Threads may share one client, and every call is safe to repeat. A task id may be a unique prefix.

    Lists are iterators that fetch pages as they go, from the oldest record to the newest.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self._channel = Channel(address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect, and cancel the calls in flight."""
        self._channel.close()

    def generate_tasks(self, distribution: Distribution, seed: int, count: int) -> list[DynamicsTask]:
        """The first `count` tasks of a seed. Nothing is stored."""
        check_count("the number of tasks", count, 0, MAX_GENERATED)
        tasks: list[DynamicsTask] = []
        while wanted := min(count - len(tasks), MAX_BATCH):
            tasks += self._channel.call(
                "generate_tasks", distribution=distribution, seed=seed, count=wanted, skip=len(tasks)
            )
        return tasks

    def create_tasks(self, tasks: Iterable[DynamicsTask]) -> list[str]:
        """Store those of the tasks that are new, in order, and give the ids of all."""
        ids: list[str] = []
        for batch in batches(tasks, lambda task: len(task.definition)):
            ids += self._channel.call("create_tasks", tasks=batch)
        return ids

    def get_task(self, task_id: str) -> DynamicsTask:
        """A stored task."""
        return cast(DynamicsTask, self._channel.call("get_task", task_id=task_id))

    def simulators(self, tasks: Sequence[DynamicsTask]) -> list[Simulator]:
        """Store the tasks, and pair each with the server's resolved reward, to simulate in this process."""
        return list(map(Simulator, tasks, self._resolve("resolve_rewards", tasks)))

    def baselines(self, tasks: Sequence[DynamicsTask]) -> list[Baselines]:
        """Store the tasks, and give each one's scales for scores."""
        return self._resolve("resolve_baselines", tasks)

    def score(
        self, task: DynamicsTask | str, population: Population, starts: ArrayLike | None = None
    ) -> PopulationScores:
        """Every policy's episodes from `starts` (by default the search starts). Nothing is recorded."""
        target = {"task_id" if isinstance(task, str) else "task": task}
        scores = self._channel.call("score_population", population=population, starts=starts, **target)
        return cast(PopulationScores, scores)

    def evaluate(
        self,
        task: DynamicsTask | str,
        policy: Population,
        learner: str,
        *,
        run: str | None = None,
        round: int | None = None,
    ) -> Evaluation:
        """Have the server run one policy from the task's held-out starts, and store all three."""
        task_id = task if isinstance(task, str) else self.create_tasks([task])[0]
        evaluation = self._channel.call(
            "evaluate_policy", task_id=task_id, policy=policy, learner=learner, run=run, round=round
        )
        return cast(Evaluation, evaluation)

    def get_policy(self, policy_id: str) -> Population:
        """The policy of an evaluation."""
        return cast(Population, self._channel.call("get_policy", policy_id=policy_id))

    def record_assessments(self, reports: Iterable[AssessmentReport]) -> list[Assessment]:
        """Store reports on stored tasks, in order. Each batch (1,000, or 32 MiB) is one transaction."""
        assessments: list[Assessment] = []
        for batch in batches(reports, _report_size):
            assessments += self._channel.call("record_assessments", reports=batch)
        return assessments

    def open_run(self, name: str, kind: str, settings: JsonObject) -> Run:
        """Create a run or find it again. Other settings than it has raise `Conflict`."""
        return cast(Run, self._channel.call("open_run", name=name, kind=kind, settings=settings))

    def get_run(self, name: str) -> Run:
        """A stored run."""
        return cast(Run, self._channel.call("get_run", name=name))

    def get_checkpoint(self, name: str) -> bytes | None:
        """The checkpoint of a run's latest round, or None before its first."""
        return cast(bytes | None, self._channel.call("get_checkpoint", name=name))

    def record_round(self, report: RoundReport) -> Round:
        """Store a run's next round and its checkpoint, in one transaction. Its tasks must be stored."""
        return cast(Round, self._channel.call("record_round", report=report))

    def list_runs(self, *, kind: str | None = None) -> Iterator[Run]:
        return self._channel.pages("list_runs", kind=kind)

    def list_tasks(self, run: str | None = None, *, treatment: str | None = None) -> Iterator[TaskRecord]:
        return self._channel.pages("list_tasks", run=run, treatment=treatment)

    def list_rounds(self, run: str | None = None) -> Iterator[Round]:
        return self._channel.pages("list_rounds", run=run)

    def list_members(
        self,
        run: str | None = None,
        *,
        round: int | None = None,
        key: int | None = None,
        task: str | None = None,
    ) -> Iterator[Member]:
        return self._channel.pages("list_members", run=run, round=round, key=key, task_id=task)

    def list_evaluations(
        self,
        run: str | None = None,
        *,
        round: int | None = None,
        task: str | None = None,
        learner: str | None = None,
        treatment: str | None = None,
    ) -> Iterator[Evaluation]:
        return self._channel.pages(
            "list_evaluations", run=run, round=round, task_id=task, learner=learner, treatment=treatment
        )

    def list_assessments(
        self,
        run: str | None = None,
        *,
        task: str | None = None,
        learner: str | None = None,
        treatment: str | None = None,
        group: str | None = None,
        curves: bool = False,
    ) -> Iterator[Assessment]:
        filters = {"run": run, "task_id": task, "learner": learner, "treatment": treatment, "group": group}
        return self._channel.pages("list_assessments", curves=curves, **filters)

    def _resolve(self, method: str, tasks: Sequence[DynamicsTask]) -> list[Any]:
        ids = self.create_tasks(tasks)
        results: list[Any] = []
        while rest := ids[len(results) : len(results) + MAX_BATCH]:
            results += self._channel.call(method, task_ids=rest)
        return results


def _report_size(report: AssessmentReport) -> int:
    weights = report.champions.weights.nbytes if report.champions else 0
    return report.curves.nbytes + weights + len(dump_json(report.settings)) + len(dump_json(report.metrics))
