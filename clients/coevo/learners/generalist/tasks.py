"""The sampled tasks that the generalist learns from, beside its teacher's."""

from dataclasses import replace

from coevo.core.seeds import MAX_SEED, generator
from coevo.dynamics.endless import EndlessTasks
from coevo.dynamics.polynomial import Term
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask

_ACTION, _LEVEL = 0, 3


def sample_tasks(distribution: Distribution, count: int, seed: int, generation: int) -> list[DynamicsTask]:
    """A quarter each: plain, faster, faster with sampled rewards, and mechanical. All are for training.

    In a mechanical task, B is the angle's speed, and the action is a force among sampled ones.
    """
    rewarded = replace(distribution, treatment="polynomial")
    streams = [
        EndlessTasks(distribution),
        EndlessTasks(distribution, fastest=4),
        EndlessTasks(rewarded, fastest=4),
        EndlessTasks(replace(rewarded, terms=3), fastest=2),
    ]
    random, tasks = generator(seed, "generalist's tasks", generation), list[DynamicsTask]()
    for place, stream in enumerate(streams):
        names = stream.names((count + place) // len(streams), int(random.integers(MAX_SEED - count)))
        tasks += map(stream.task, names)
    for place in range(len(tasks) - len(names), len(tasks)):
        gear, force = random.choice([-1, 1], 2) * [12 ** random.random(), 0.2 * 10 ** random.random()]
        rates = (Term(gear, (_LEVEL,)),), (*tasks[place].rates[1], Term(force, (_ACTION,)))
        tasks[place] = replace(tasks[place], rates=rates)
    return tasks
