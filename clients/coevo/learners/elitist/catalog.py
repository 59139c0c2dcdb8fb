"""The kinds of search for a policy, by name. Adding an entry makes one available to `coevo search`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from coevo.core import pool
from coevo.core.breeding import check_size
from coevo.core.errors import InvalidArgument
from coevo.families.base import AnySimulator
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import SearchJob, SearchResult, SearchSettings

Job = SearchJob[AnySimulator]


class Search(Protocol):
    def __call__(
        self, jobs: Sequence[Job], settings: SearchSettings, device: str, *, advance: Callable[[int], None]
    ) -> list[SearchResult]:
        """Each job's result. `advance` is told of generations as they finish."""


def on_cpu(search: Callable[[Job, SearchSettings], SearchResult]) -> Search:
    """The `Search` that runs `search` on each job, several at a time in threads."""

    def search_all(
        jobs: Sequence[Job], settings: SearchSettings, device: str, *, advance: Callable[[int], None]
    ) -> list[SearchResult]:
        if device != "cpu":
            raise InvalidArgument(f"this learner runs on the CPU, not on {device}")

        def run(job: Job) -> SearchResult:
            check_size(settings.layers(job.simulator.task), settings.population)
            result = search(job, settings)
            advance(settings.generations)
            return result

        return pool.parallel_map(run, jobs)

    return search_all


SEARCHES: dict[str, Search] = {"elitist": partial(run_searches, keep_champions=True)}
