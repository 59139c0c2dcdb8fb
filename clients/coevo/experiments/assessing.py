"""Assessing tasks: several fresh searches on each, recorded with their TIC."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from coevo.client import AssessmentReport
from coevo.core.devices import device_name
from coevo.core.errors import check_count
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED, derive_seed
from coevo.dynamics.simulator import Simulator
from coevo.learners.elitist import run_searches
from coevo.learners.search import SearchJob, SearchSettings
from coevo.records.reports import MAX_CURVE_VALUES, MAX_CURVES, MAX_SEARCH_EPISODES

LEARNER = "elitist"


@dataclass(frozen=True)
class Protocol:
    """`runs` searches on a task. Their seeds follow from `seed` and the task's id."""

    search: SearchSettings = SearchSettings()  # noqa: RUF009 (frozen)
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
    simulators: Sequence[Simulator],
    protocol: Protocol,
    device: str = "cpu",
    advance: Callable[[int], None] = lambda generations: None,
) -> list[AssessmentReport]:
    """A report on each task. This stores nothing, and the same inputs give the same reports."""
    seeds = [protocol.seeds(simulator.task.id) for simulator in simulators]
    jobs = [
        SearchJob(simulator, seed) for simulator, own in zip(simulators, seeds, strict=True) for seed in own
    ]
    results = run_searches(jobs, protocol.search, device, advance=advance)
    reports = []
    for index, simulator in enumerate(simulators):
        runs = results[index * protocol.runs : (index + 1) * protocol.runs]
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
            )
        )
    return reports
