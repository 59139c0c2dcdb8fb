"""Assessing tasks: several fresh searches on each, recorded with their TIC."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import pairwise

import numpy as np

from coevo.client import Assessment, AssessmentReport, Client
from coevo.core import pool
from coevo.core.devices import device_name
from coevo.core.errors import check_choice, check_count
from coevo.core.innovation import Innovation, innovation_metrics, split_gain
from coevo.core.policy import Population, parameter_count
from coevo.core.scale import Scale
from coevo.core.seeds import MAX_SEED, derive_seed
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import SEARCH_EPISODES, search_starts
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import AnySimulator
from coevo.families.catalog import simulation_of
from coevo.learners.elitist.catalog import SEARCHES, Job, Search
from coevo.learners.elitist.search import check_device
from coevo.learners.elitist.settings import SearchJob, SearchResult, SearchSettings
from coevo.records.reports import MAX_CURVE_VALUES, MAX_CURVES, MAX_SEARCH_EPISODES

LEARNER = "elitist"
_BATCH_BYTES = 2**29  # Of policies, were every generation to bring a new champion.
# Fewer searches in one launch leave part of a large GPU idle.
CUDA_SEARCHES = 200
# The most that an executor is given at a time, in searches and in the bytes of their tasks.
SEARCHES_AHEAD = 1024
_BYTES_AHEAD = 2**28

Found = tuple[SearchResult, Innovation | None]


@dataclass(frozen=True)
class Protocol:
    """`runs` searches on a task. Their seeds follow from `seed` and the task's id."""

    search: SearchSettings = SearchSettings()
    runs: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        # What the server would refuse to store is refused before the work is done.
        check_count("runs", self.runs, 1, MAX_CURVES)
        check_count("generations", self.search.generations, 1, MAX_CURVE_VALUES // self.runs)
        check_count("episodes", self.search.episodes, 1, MAX_SEARCH_EPISODES)
        check_count("the seed", self.seed, 0, MAX_SEED)

    def seeds(self, task_id: str) -> list[int]:
        return [derive_seed(self.seed, "assessment", task_id, run) for run in range(self.runs)]

    def jobs(self, simulator: AnySimulator) -> list[Job]:
        return [SearchJob(simulator, seed) for seed in self.seeds(simulator.task.id)]


def assess_tasks(
    client: Client,
    tasks: Sequence[DynamicsTask],
    protocol: Protocol,
    record: Callable[[Sequence[Simulator], Sequence[AssessmentReport]], None],
    device: str = "cpu",
    advance: Callable[[int], None] = lambda generations: None,
    executor: Executor | None = None,
) -> None:
    """Search the tasks, and give them to `record` once each and in their order, whichever finishes first.

    Any thread may call `advance` and `record`. The server's work on a batch overlaps other searches.
    """

    def prepare(batch: Sequence[DynamicsTask]) -> list[Simulator]:
        simulators = client.simulators(batch)
        # Asked for now, while a GPU or a cluster is busy with another batch, and not after the last search.
        client.baselines(batch)
        return simulators

    if executor:
        # Several at a time, so that the server can give each a thread.
        step = pool.threads()
        prepared = (
            each for first in range(0, len(tasks), step) for each in prepare(tasks[first : first + step])
        )
        with closing(_spread(prepared, protocol, device, advance, executor)) as reports:
            for simulator, report in reports:
                record([simulator], [report])
        return

    batches = split_batches(tasks, protocol.runs, device)
    finished: dict[int, tuple[list[Simulator], list[AssessmentReport]]] = {}
    lock, due = threading.Lock(), 0

    def assess(index: int) -> None:
        nonlocal due
        simulators = prepare(batches[index])
        reports = search_tasks(simulators, protocol, device, advance)
        with lock:
            finished[index] = simulators, reports
            while due in finished:
                record(*finished.pop(due))
                due += 1

    # Threads that run out of batches join the searches that remain.
    pool.parallel_map(assess, range(len(batches)))


def split_batches(tasks: Sequence[DynamicsTask], runs: int, device: str) -> list[Sequence[DynamicsTask]]:
    """One task at a time on the CPU, so that an interruption loses little. Even, full launches on a GPU."""
    least = 1 if device == "cpu" else -(-CUDA_SEARCHES // runs)
    count = len(tasks) // least or min(len(tasks), 1)
    return [tasks[len(tasks) * index // count : len(tasks) * (index + 1) // count] for index in range(count)]


def search_tasks(
    simulators: Sequence[AnySimulator],
    protocol: Protocol,
    device: str = "cpu",
    advance: Callable[[int], None] = lambda generations: None,
    executor: Executor | None = None,
    learner: str = LEARNER,
) -> list[AssessmentReport]:
    """A report on each task. This stores nothing, and the same inputs give the same reports."""
    check_choice("learner", learner, SEARCHES)
    if executor:
        return [report for _, report in _spread(simulators, protocol, device, advance, executor, learner)]
    jobs = [job for simulator in simulators for job in protocol.jobs(simulator)]
    found = [
        each
        for batch in _batches(jobs, protocol.search, device)
        for each in _search_batch(SEARCHES[learner], batch, protocol.search, device, advance)
    ]
    return [
        _report(
            simulator, protocol, found[index * protocol.runs : (index + 1) * protocol.runs], device, learner
        )
        for index, simulator in enumerate(simulators)
    ]


def newest_scale(assessments: Iterable[Assessment]) -> list[Assessment]:
    """Those on the newest version of the scale among them, so that no summary mixes two."""
    listed = list(assessments)
    newest = max((each.scale_version or 0 for each in listed), default=0)
    return [each for each in listed if (each.scale_version or 0) == newest]


def search_scale(client: Client, simulator: Simulator, episodes: int) -> Scale:
    """The scale on a search's starts. The server has it already for the usual number of them."""
    if episodes == SEARCH_EPISODES:
        return client.baselines([simulator.task])[0].search
    from coevo.dynamics.baselines import compute_scale

    return compute_scale(simulator, search_starts(simulator.task, episodes))


def _report(
    simulator: AnySimulator, protocol: Protocol, found: Sequence[Found], device: str, learner: str
) -> AssessmentReport:
    runs, innovations = zip(*found, strict=True)
    return AssessmentReport(
        task_id=simulator.task.id,
        learner=learner,
        settings=asdict(protocol.search),
        seeds=protocol.seeds(simulator.task.id),
        steps=sum(run.steps for run in runs),
        curves=np.array([run.curve for run in runs]),
        episodes=protocol.search.episodes,
        champions=Population.join([run.champion for run in runs]),
        device=device_name(device),
        metrics=innovation_metrics([each for each in innovations if each]),
    )


def _spread[Searched: AnySimulator](
    simulators: Iterable[Searched],
    protocol: Protocol,
    device: str,
    advance: Callable[[int], None],
    executor: Executor,
    learner: str = LEARNER,
) -> Generator[tuple[Searched, AssessmentReport]]:
    """Each task's report, in order, from one job per search. A task is fetched once there is room for it."""
    waiting: deque[tuple[Searched, Future[list[Found]]]] = deque()
    found: list[Found] = []

    def collect(room: int) -> Iterator[tuple[Searched, AssessmentReport]]:
        while waiting and (len(waiting) > room or waiting[0][1].done()):
            simulator, future = waiting[0]
            found.extend(future.result())
            waiting.popleft()
            advance(protocol.search.generations)
            if len(found) == protocol.runs:
                yield simulator, _report(simulator, protocol, found, device, learner)
                found.clear()

    try:
        for simulator in simulators:
            check_device(simulator.task, device, executor)
            size = simulator.words.nbytes if isinstance(simulator, Simulator) else 1
            for job in protocol.jobs(simulator):
                search = executor.submit(_search_batch, SEARCHES[learner], [job], protocol.search, device)
                waiting.append((simulator, search))
                yield from collect(min(SEARCHES_AHEAD, _BYTES_AHEAD // size))
        yield from collect(0)
    finally:
        for _, future in waiting:
            future.cancel()


def _batches(jobs: list[Job], settings: SearchSettings, device: str) -> list[list[Job]]:
    """Batches of about equal size, whose champions fit in memory."""
    if not jobs:
        return []
    parameters = max(parameter_count(settings.layers(job.simulator.task)) for job in jobs)
    fitting = _BATCH_BYTES // (4 * parameters * (settings.generations + settings.elites))
    count = -(-len(jobs) // max(fitting, pool.threads() if device == "cpu" else 1))
    return [jobs[low:high] for low, high in pairwise(len(jobs) * part // count for part in range(count + 1))]


def _search_batch(
    search: Search,
    jobs: list[Job],
    settings: SearchSettings,
    device: str,
    advance: Callable[[int], None] = lambda generations: None,
) -> list[Found]:
    """Each search's result with no policy but the last champion, and its innovation if the family has any."""
    results = search(jobs, settings, device, advance=advance)

    def measure(index: int) -> Found:
        simulator, result = jobs[index].simulator, results[index]
        family = simulation_of(simulator.task)
        starts = family.search_starts(simulator.task, min(settings.episodes, SEARCH_EPISODES))
        behaviours = family.behaviours(simulator, result.champions, starts) if result.champions else None
        innovation = None if behaviours is None else split_gain(result.curve, behaviours)
        # A copy, because the elites may be a view that would keep the whole batch's policies alive.
        return replace(result, elites=result.champion, champions=None), innovation

    return pool.parallel_map(measure, range(len(jobs)))
