"""Reading as much of a run as a page can show, however large the run is."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice
from statistics import fmean

import numpy as np

from coevo.client import Assessment, Client, Evaluation, Member, Round, Run
from coevo.core.arrays import Doubles
from coevo.records.content import flatten
from coevo.records.reports import MAX_FIGURE

# Rounds, and members and evaluations in all: for the charts, and again for the lineage.
CHART_ROUNDS, LINEAGE_ROUNDS, MAX_RECORDS = 129, 40, 20_000
ROUND_EVALUATIONS = 1000
MAX_POINTS = 500
# A member's figures, and what a page calls them.
TASK_FIGURES = {
    "estimated_tic": "estimated TIC",
    "difficulty": "difficulty",
    "score": "score",
    "fitness": "fitness",
}
SAME, MIRRORED = "the same", "one minus this"
# The statuses of members that were given a fitness.
BREEDING = ("kept", "played")
PERCENTILES = (10, 25, 75, 90)
# Rounds that may be recorded between reading a run and listing its newest rounds.
_SLACK = 5


@dataclass(frozen=True)
class StoredRound:
    """A round's members, and its first `ROUND_EVALUATIONS` evaluations."""

    number: int
    members: list[Member]
    evaluations: list[Evaluation]

    @cached_property
    def spreads(self) -> dict[str, Doubles]:
        """The mean and then the `PERCENTILES` of each figure that some member has."""
        found = {}
        for figure in TASK_FIGURES:
            if values := [value for each in self.members if (value := getattr(each, figure)) is not None]:
                found[figure] = np.append(fmean(values), np.percentile(values, PERCENTILES))
        return found

    @cached_property
    def means(self) -> dict[str, float]:
        return {figure: float(spread[0]) for figure, spread in self.spreads.items()}

    @cached_property
    def repeats(self) -> set[tuple[str, str, str]]:
        """Each figure that follows from an earlier one in every member that was judged, and how."""
        judged = [each for each in self.members if each.status in BREEDING]
        own = {name: np.array([getattr(each, name) for each in judged], np.float64) for name in TASK_FIGURES}
        return {
            (earlier, later, relation)
            for earlier, later in combinations(TASK_FIGURES, 2)
            for relation, values in ((SAME, own[earlier]), (MIRRORED, 1 - own[earlier]))
            if np.allclose(own[later], values, rtol=0, atol=1e-6, equal_nan=True)
        }

    @cached_property
    def held_out(self) -> dict[str, float]:
        """Each learner's mean score."""
        scores = defaultdict(list)
        for each in self.evaluations:
            if each.score is not None:
                scores[each.learner].append(each.score)
        return {learner: fmean(own) for learner, own in scores.items()}

    @cached_property
    def species(self) -> Counter[int]:
        return Counter(each.species for each in self.members)

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(each.status for each in self.members)


@dataclass(frozen=True)
class Sample:
    """`spread` holds rounds from all over a run, and `latest` its last rounds without a gap."""

    spread: list[StoredRound]
    latest: list[StoredRound]


@dataclass(frozen=True)
class Timeline:
    """Evenly spaced rounds and the last, the steps that the run had taken by each, and their `figures_of`."""

    rounds: list[Round]
    steps: list[int]
    figures: list[dict[str, float]]

    @property
    def total_steps(self) -> int:
        return self.steps[-1] if self.steps else 0

    @property
    def numbers(self) -> list[int]:
        return [each.number for each in self.rounds]

    @property
    def names(self) -> list[str]:
        """Of the statistics that are a number in some round."""
        return sorted(set[str]().union(*self.figures))

    def statistic(self, name: str) -> list[float | None]:
        return [each.get(name) for each in self.figures]


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= MAX_FIGURE


def figures_of(recorded: Round) -> dict[str, float]:
    """A round's statistics by dotted name. Clients may report anything, and only numbers count."""
    return {name: value for name, value in flatten(recorded.statistics).items() if is_number(value)}


def read_round(client: Client, run: str, number: int) -> StoredRound:
    return StoredRound(
        number, list(client.list_members(run, round=number)), _evaluations(client, run, number)
    )


def _evaluations(client: Client, run: str, number: int) -> list[Evaluation]:
    return list(client.list_evaluations(run, round=number, limit=ROUND_EVALUATIONS))


class RunReader:
    """Reads one run, and keeps what it has read: as the run grows, only its new rounds cost anything.

    Each method takes the run as it stands. Rounds that are recorded meanwhile are left to the next call.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._points: list[tuple[Round, int, dict[str, float]]] = []
        self._known: dict[int, StoredRound] = {}
        # Whether `spread` last ran out of time.
        self.hurried = False

    @property
    def begun(self) -> bool:
        return bool(self._points)

    def timeline(self, run: Run) -> Timeline:
        stride = 1
        while run.rounds > stride * (MAX_POINTS - 1) + 1:
            stride *= 2

        def wanted(each: Round) -> bool:
            return each.number == run.rounds or not (each.number - 1) % stride

        rounds, total = self._unread(run), self._points[-1][1] if self._points else 0
        points = [point for point in self._points if wanted(point[0])]
        for each in rounds:
            total += each.steps
            if wanted(each):
                points.append((each, total, figures_of(each)))
        self._points = points
        return Timeline(*map(list, zip(*self._points, strict=True))) if self._points else Timeline([], [], [])

    def spread(self, run: Run, seconds: float = math.inf) -> list[StoredRound]:
        """Rounds from all over the run. If time runs out there are fewer, and the next call reads on."""
        if self._known:
            # Evaluations may follow their round into the record.
            last = self._known[max(self._known)]
            evaluations = _evaluations(self._client, run.name, last.number)
            self._known[last.number] = replace(last, evaluations=evaluations)
        chosen = self._read(run, islice(_coarse_to_fine(run.rounds), CHART_ROUNDS), seconds)
        self._known = {each.number: each for each in chosen}
        return chosen

    def latest(self, run: Run) -> list[StoredRound]:
        return self._read(run, range(run.rounds, 0, -1)[:LINEAGE_ROUNDS], math.inf)

    def _read(self, run: Run, numbers: Iterable[int], seconds: float) -> list[StoredRound]:
        chosen: list[StoredRound] = []
        records, deadline, self.hurried = 0, time.monotonic() + seconds, False
        known = len(self._known)
        for number in numbers:
            if number not in self._known:
                if len(chosen) > 1 and len(self._known) > known and time.monotonic() > deadline:
                    self.hurried = True
                    continue
                self._known[number] = read_round(self._client, run.name, number)
            chosen.append(stored := self._known[number])
            records += len(stored.members) + len(stored.evaluations)
            if records >= MAX_RECORDS:
                break
        return sorted(chosen, key=lambda each: each.number)

    def _unread(self, run: Run) -> Iterator[Round]:
        """The rounds after the last one read. If that is far back or was undone, all are read afresh."""
        if self._points and 0 <= (missing := run.rounds - (last := self._points[-1][0]).number) <= MAX_POINTS:
            newest = self._client.list_rounds(run.name, sort="-time", limit=missing + 1 + _SLACK)
            found = [each for each in newest if last.number <= each.number <= run.rounds]
            if found and (found[-1].number, found[-1].create_time) == (last.number, last.create_time):
                return reversed(found[:-1])
        self._points, self._known = [], {}
        return islice(self._client.list_rounds(run.name), run.rounds)


def read_timeline(client: Client, run: Run) -> Timeline:
    return RunReader(client).timeline(run)


def read_sample(client: Client, run: Run) -> Sample:
    reader = RunReader(client)
    return Sample(reader.spread(run), reader.latest(run))


def _coarse_to_fine(rounds: int) -> Iterator[int]:
    """Every round's number, in an order that covers the run wherever it is cut short, and that changes
    little as the run grows."""
    yield from dict.fromkeys((rounds, 1) if rounds else ())
    for power in reversed(range(rounds.bit_length())):
        yield from range(1 + 2**power, rounds, 2 ** (power + 1))


def best_policy(evaluations: Iterable[Evaluation]) -> Evaluation | None:
    """The best evaluation whose policy is stored. A streamed one's stayed with its learner."""
    stored = (each for each in evaluations if each.policy_id)
    return max(
        stored, key=lambda each: (each.scale_version or 0, each.score or 0, each.mean_return), default=None
    )


def champions_of(client: Client, assessment: Assessment) -> list[Evaluation]:
    """The evaluations of an assessment's champions."""
    wanted = set(assessment.evaluation_ids)
    listed = client.list_evaluations(assessment.run, task=assessment.task_id)
    return list(islice((each for each in listed if each.id in wanted), len(wanted)))
