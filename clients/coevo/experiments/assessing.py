"""Assessing tasks: several fresh searches on each, recorded with their TIC."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise

import numpy as np

from coevo.client import AssessmentReport
from coevo.core import pool
from coevo.core.devices import device_name
from coevo.core.errors import check_count
from coevo.core.innovation import Innovation, innovation_metrics, split_gain
from coevo.core.policy import Population, parameter_count
from coevo.core.seeds import MAX_SEED, derive_seed
from coevo.dynamics.starts import SEARCH_EPISODES
from coevo.families.base import AnySimulator
from coevo.families.catalog import family_of
from coevo.learners.elitist import run_searches
from coevo.learners.search import SearchJob, SearchResult, SearchSettings
from coevo.records.reports import MAX_CURVE_VALUES, MAX_CURVES, MAX_SEARCH_EPISODES

LEARNER = "elitist"
_BATCH_BYTES = 2**29  # Of policies, were every generation to bring a new champion.

Job = SearchJob[AnySimulator]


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


def search_tasks(
    simulators: Sequence[AnySimulator],
    protocol: Protocol,
    device: str = "cpu",
    advance: Callable[[int], None] = lambda generations: None,
) -> list[AssessmentReport]:
    """A report on each task. This stores nothing, and the same inputs give the same reports."""
    seeds = [protocol.seeds(simulator.task.id) for simulator in simulators]
    jobs = [
        SearchJob(simulator, seed) for simulator, own in zip(simulators, seeds, strict=True) for seed in own
    ]
    results = [
        result
        for batch in _batches(jobs, protocol.search, device)
        for result in _search_batch(batch, protocol.search, device, advance)
    ]
    reports = []
    for index, simulator in enumerate(simulators):
        runs, innovations = zip(*results[index * protocol.runs : (index + 1) * protocol.runs], strict=True)
        reports.append(
            AssessmentReport(
                task_id=simulator.task.id,
                learner=LEARNER,
                settings=asdict(protocol.search),
                seeds=seeds[index],
                steps=sum(run.steps for run in runs),
                curves=np.array([run.curve for run in runs]),
                episodes=protocol.search.episodes,
                champions=Population.join([run.champion for run in runs]),
                device=device_name(device),
                metrics=innovation_metrics([each for each in innovations if each]),
            )
        )
    return reports


def _batches(jobs: list[Job], settings: SearchSettings, device: str) -> list[list[Job]]:
    """Batches of about equal size, whose champions fit in memory."""
    if not jobs:
        return []
    parameters = max(parameter_count(settings.layers(job.simulator.task)) for job in jobs)
    fitting = _BATCH_BYTES // (4 * parameters * (settings.generations + settings.elites))
    count = -(-len(jobs) // max(fitting, pool.threads() if device == "cpu" else 1))
    return [jobs[low:high] for low, high in pairwise(len(jobs) * part // count for part in range(count + 1))]


def _search_batch(
    jobs: list[Job], settings: SearchSettings, device: str, advance: Callable[[int], None]
) -> list[tuple[SearchResult, Innovation | None]]:
    """Each search's result with no policy but the last champion, and its innovation if the family has any."""
    results = run_searches(jobs, settings, device, keep_champions=True, advance=advance)

    def measure(index: int) -> tuple[SearchResult, Innovation | None]:
        simulator, result = jobs[index].simulator, results[index]
        assert result.champions
        family = family_of(simulator.task)
        starts = family.search_starts(simulator.task, min(settings.episodes, SEARCH_EPISODES))
        behaviours = family.behaviours(simulator, result.champions, starts)
        innovation = None if behaviours is None else split_gain(result.curve, behaviours)
        # A copy, because the elites may be a view that would keep the whole batch's policies alive.
        return replace(result, elites=result.champion, champions=None), innovation

    return pool.parallel_map(measure, range(len(jobs)))
