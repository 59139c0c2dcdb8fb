"""A comparison's run. Each built-in learner has an entry of its own, which other comparisons share."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from coevo.client import Client, RoundReport
from coevo.core import pool
from coevo.core.errors import InvalidArgument, NotFound, check_choice, check_count, quote
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.task import DynamicsTask
from coevo.records.content import JsonObject, content_id, dump_json
from coevo.studies.compare.summary import Contestant, LearnerResult, summarise
from coevo.studies.suites.built_in import PPO, SMALLEST_POPULATION, built_in_learners, check_budget, enter
from coevo.studies.suites.entries import Entry, TaskResult, entry_settings
from coevo.studies.suites.scoring import SuiteTask

# As many as a figure has colours.
MAX_LEARNERS = 8
MAX_POPULATION = 100_000
QUICK_TASKS, QUICK = 6, {"steps": 200_000, "seeds": 2}


def suite_id(suite: Sequence[SuiteTask]) -> str:
    return content_id([(each.task.id, each.scale) for each in suite])


@dataclass(frozen=True)
class Comparison:
    """Each built-in learner trains on each task with so many `seeds`, each time for up to `steps`.

    A search's `population` follows from the budget unless it is given.
    Any other name is that of a learner whose results on the suite are in the record.
    """

    learners: Sequence[str]
    suite: Sequence[SuiteTask]
    steps: int = 1_000_000
    seeds: int = 3
    seed: int = 0
    population: int | None = None

    def __post_init__(self) -> None:
        check_count("the number of learners", len(self.learners), 1, MAX_LEARNERS)
        check_count("the seed", self.seed, 0, MAX_SEED)
        if self.population is not None:
            check_count("the population", self.population, SMALLEST_POPULATION, MAX_POPULATION)
        for learner, count in Counter(self.learners).items():
            entry_settings(learner, self.steps, self.seeds)
            if count > 1:
                raise InvalidArgument(f"the learner {quote(learner)} is named more than once")
        for learner in self.built_in:
            for each in self.suite:
                check_budget(learner, each.task, self.steps, self.population)

    @property
    def built_in(self) -> list[str]:
        return [each for each in self.learners if each in built_in_learners()]

    def to_json(self) -> JsonObject:
        sizes = {"tasks": len(self.suite), "steps": self.steps, "seeds": self.seeds, "seed": self.seed}
        chosen = {} if self.population is None else {"population": self.population}
        return {"compared": list(self.learners), "suite": suite_id(self.suite), **sizes, **chosen}


class ComparisonRun:
    """Opening it again finds the tasks that are already stored.

    Raises:
        NotFound: A learner is not built in, and lacks a result on some task. Nothing is stored then.
    """

    def __init__(self, client: Client, comparison: Comparison, name: str | None = None) -> None:
        self._client, self.comparison = client, comparison
        self._own = [self._find(each) for each in comparison.learners if each not in comparison.built_in]
        settings = comparison.to_json()
        name = f"compare-{content_id(settings)[:6]}" if name is None else name
        self.name = client.open_run(name, "study", settings).name
        self._entries = list(map(self._open_entry, comparison.built_in))

    def pending(self) -> list[tuple[Entry, DynamicsTask]]:
        """What the built-in learners have yet to train on."""
        tasks = {each.task.id: each.task for each in self.comparison.suite}
        done = {entry: entry.done() for entry in self._entries}
        return [(entry, task) for entry in done for id, task in tasks.items() if id not in done[entry]]

    def complete(self, advance: Callable[[int], None] = lambda tasks: None) -> list[LearnerResult]:
        """Train what is pending, and give the results from the best. Any thread may call `advance`."""
        comparison = self.comparison

        def train(job: tuple[Entry, DynamicsTask]) -> None:
            enter(self._client, *job, comparison.steps, comparison.seed, comparison.population)
            advance(1)

        pool.parallel_map(train, self.pending())
        contestants = [*(_contestant(each) for each in self._entries), *self._own]
        results = summarise(contestants, comparison.suite, comparison.steps, comparison.seed)
        self._record(results)
        return results

    def _open_entry(self, learner: str) -> Entry:
        comparison = self.comparison
        settings = entry_settings(learner, comparison.steps, comparison.seeds) | {"seed": comparison.seed}
        if learner != PPO:
            settings["population"] = comparison.population
        return Entry.open(self._client, f"scoring-{content_id(settings)[:8]}", settings)

    def _find(self, learner: str) -> Contestant:
        """The learner's entry that suits the budget best, or else all its evaluations."""
        wanted, entries = {each.task.id for each in self.comparison.suite}, Entry.stored(self._client)
        for entry in sorted((each for each in entries if each.learner == learner), key=self._misfit):
            if entry.done() >= wanted:
                return _contestant(entry)
        returns: dict[str, list[float]] = defaultdict(list)
        for each in self._client.list_evaluations(learner=learner):
            returns[each.task_id].append(each.mean_return)
        if not returns:
            known = dict.fromkeys([*built_in_learners(), *(each.learner for each in entries)])
            check_choice("learner", learner, list(known)[:20])
        if missing := wanted - returns.keys():
            raise NotFound(
                f"the learner {quote(learner)} has no evaluation on {len(missing):,} of the suite's "
                f"{len(wanted):,} tasks, such as {min(missing)}; score it with coevo.studies.score_learner"
            )
        return Contestant(learner, {id: TaskResult(own) for id, own in returns.items()})

    def _misfit(self, entry: Entry) -> tuple[int, int]:
        """First come the budgets that fit, from the nearest; then unstated ones; then those that do not."""
        if entry.steps is None:
            return 1, 0
        return 0 if entry.steps <= self.comparison.steps else 2, abs(entry.steps - self.comparison.steps)

    def _record(self, results: Sequence[LearnerResult]) -> None:
        """A round holds the results for the report. Another follows when a learner was scored anew."""
        figures = json.loads(dump_json({"results": [asdict(each) | {"scores": {}} for each in results]}))
        last = next(self._client.list_rounds(self.name, sort="-time", limit=1), None)
        if not last or last.statistics != figures:
            number = last.number + 1 if last else 1
            self._client.record_round(RoundReport(run=self.name, number=number, steps=0, statistics=figures))


def stored_results(client: Client, name: str) -> list[LearnerResult]:
    """The latest results of a comparison, without each task's score. An unfinished one has none."""
    rounds = client.list_rounds(name, sort="-time", limit=1)
    return [LearnerResult(**each) for last in rounds for each in last.statistics["results"]]


def _contestant(entry: Entry) -> Contestant:
    return Contestant(entry.learner, entry.results(), entry.run, entry.steps, entry.seeds)
