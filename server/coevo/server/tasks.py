"""TaskService: tasks, and the rewards and baselines that are derived from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from coevo.core.errors import InvalidArgument, check_count
from coevo.core.pool import check_cancelled, parallel_map, threads
from coevo.core.scale import Baselines
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.advice import MAX_ADVISED
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import AnyDistribution, AnySimulator, Task
from coevo.families.catalog import DYNAMICS, calibrated, check_new, family_of, simulators_for
from coevo.records.reports import MAX_BATCH
from coevo.server.once import ComputedOnce
from coevo.server.shares import wait_turn
from coevo.storage.listing import PAGE_BYTES
from coevo.storage.store import Store
from coevo.v1 import tasks_pb2 as api
from coevo.v1.tasks_pb2_grpc import TaskServiceServicer
from coevo.wire import codec

if TYPE_CHECKING:
    from coevo.dynamics.advisor import Advisor

# Enough to keep the threads busy and share a commit; few enough that a cancelled call loses little.
TASKS_PER_THREAD = 16
# A plan takes a few megabytes for two variables, and tens of them for more.
KEPT_PLANS = 8

# A task's place in a list, its simulator, and its baselines if its family has them.
Prepared = tuple[int, AnySimulator, Baselines | None]


class TaskService(TaskServiceServicer):
    """Kernels are imported where they are first used, because numba is slow to load."""

    def __init__(self, store: Store, device: str) -> None:
        self._store = store
        self._device = device
        self._rewards = ComputedOnce(store.rewards, self.compute_rewards, store.add_rewards)
        self._baselines = ComputedOnce(store.baselines, self._compute_baselines, store.add_baselines)
        self._advisor = lru_cache(KEPT_PLANS)(self._plan)

    def GenerateTasks(self, request: api.GenerateTasksRequest, _: object) -> api.GenerateTasksResponse:
        source: AnyDistribution
        if request.HasField("distribution"):
            source = codec.DISTRIBUTION.decode(request.distribution)
        elif request.HasField("terrain"):
            source = codec.TERRAIN_DISTRIBUTION.decode(request.terrain)
        else:
            raise InvalidArgument("generating tasks needs a `distribution` or a `terrain`")
        check_count("the number of tasks in one call", request.count, 1, MAX_BATCH)
        check_count("skip", request.skip, 0, MAX_SEED)
        if request.count > TASKS_PER_THREAD:
            wait_turn()
        sampled = (source.sample(request.seed, request.skip + index) for index in range(request.count))
        tasks = _fitting(sampled, lambda task: len(task.definition))
        return api.GenerateTasksResponse(tasks=map(codec.TASK.encode, tasks))

    def CreateTasks(self, request: api.CreateTasksRequest, _: object) -> api.CreateTasksResponse:
        check_count("the number of tasks in one call", len(request.tasks), 0, MAX_BATCH)
        tasks = [check_new(codec.TASK.decode(each), self.get_task) for each in request.tasks]
        self._store.add_tasks(tasks)
        return api.CreateTasksResponse(task_ids=[task.id for task in tasks])

    def GetTask(self, request: api.GetTaskRequest, _: object) -> api.Task:
        return codec.TASK.encode(self.get_task(request.task_id))

    def ResolveRewards(self, request: api.ResolveRewardsRequest, _: object) -> api.ResolveRewardsResponse:
        rewards = _fitting(self._resolved(self._rewards, request.task_ids), _reward_size)
        return api.ResolveRewardsResponse(rewards=map(codec.REWARD.encode, rewards))

    def ResolveBaselines(
        self, request: api.ResolveBaselinesRequest, _: object
    ) -> api.ResolveBaselinesResponse:
        baselines = list(self._resolved(self._baselines, request.task_ids))
        return api.ResolveBaselinesResponse(baselines=map(codec.BASELINES.encode, baselines))

    def Advise(self, request: api.AdviseRequest, _: object) -> api.Advice:
        fields = codec.checked_fields(request, codec.decode)
        check_count("the number of states in one call", len(np.atleast_1d(fields["states"])), 1, MAX_ADVISED)
        advisor = self._advisor(DYNAMICS.check(self.get_task(fields.pop("task_id")), "the planner's advice"))
        return codec.ADVICE.encode(advisor.advise(**fields))

    def get_task(self, task_id: str) -> Task:
        return self._store.tasks([task_id])[0]

    def simulators(self, tasks: Sequence[Task]) -> list[AnySimulator]:
        """A simulator for each stored task."""
        return simulators_for(tasks, self._rewards.get)

    def baselines(self, tasks: Sequence[Task]) -> list[Baselines | None]:
        """The baselines of each stored task whose family has them."""
        having = calibrated(tasks)
        found = dict(zip((task.id for task in having), self._baselines.get(having), strict=True))
        return [found.get(task.id) for task in tasks]

    def prepared(self, tasks: Sequence[Task]) -> Iterator[list[Prepared]]:
        """Stored tasks, in groups that are worth running in parallel."""
        for indices in _groups(range(len(tasks))):
            group = [tasks[index] for index in indices]
            yield list(zip(indices, self.simulators(group), self.baselines(group), strict=True))

    def compute_rewards(self, tasks: Sequence[DynamicsTask]) -> list[ResolvedReward]:
        """The reward of each task, without the store."""
        from coevo.dynamics.rewards import resolve_reward

        return parallel_map(lambda task: resolve_reward(task, self._device), tasks)

    def _plan(self, task: DynamicsTask) -> Advisor:
        from coevo.dynamics.advisor import Advisor

        return Advisor(Simulator(task, self._rewards.get([task])[0]))

    def _compute_baselines(self, tasks: Sequence[DynamicsTask]) -> list[Baselines]:
        from coevo.dynamics.baselines import compute_baselines

        return parallel_map(
            compute_baselines, list(map(Simulator, tasks, self._rewards.get(tasks), strict=True))
        )

    def _resolved[Item](self, results: ComputedOnce[Item], task_ids: Sequence[str]) -> Iterator[Item]:
        check_count("the number of tasks in one call", len(task_ids), 0, MAX_BATCH)
        tasks = self._store.tasks(list(task_ids))
        for task in tasks:
            if not family_of(task).calibrated:
                raise InvalidArgument(
                    f"{task.id} is a {task.family} task, which has no resolved reward or reference return; "
                    "a policy's score on it is its mean progress"
                )
        return (each for group in _groups(calibrated(tasks)) for each in results.get(group))


def _groups[Item](items: Sequence[Item]) -> list[Sequence[Item]]:
    """Work on several tasks is large, so it first waits for its turn."""
    if len(items) > 1:
        wait_turn()
    size = TASKS_PER_THREAD * threads()
    return [items[start : start + size] for start in range(0, len(items), size)]


def _fitting[Item](items: Iterable[Item], size: Callable[[Item], int]) -> list[Item]:
    """As many of the first items as fit in one response, and at least one."""
    taken: list[Item] = []
    held = 0
    for item in items:
        check_cancelled()
        held += size(item)
        if taken and held > PAGE_BYTES:
            break
        taken.append(item)
    return taken


def _reward_size(reward: ResolvedReward) -> int:
    arrays = sum(array.nbytes for array in (reward.bumps, reward.table) if array is not None)
    return arrays + len(str(reward.rate))
