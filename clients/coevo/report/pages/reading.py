"""Reading as much of a run as a page can show, however large the run is."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from coevo.client import Assessment, Client, Evaluation, Member, Round, Run
from coevo.records.content import flatten
from coevo.records.reports import MAX_FIGURE

# Rounds, and members and evaluations in all: for the charts, and again for the lineage.
CHART_ROUNDS, LINEAGE_ROUNDS, MAX_RECORDS = 129, 40, 20_000
ROUND_EVALUATIONS = 1000
MAX_POINTS = 500


@dataclass(frozen=True)
class StoredRound:
    """A round's members, and its first `ROUND_EVALUATIONS` evaluations."""

    number: int
    members: list[Member]
    evaluations: list[Evaluation]


@dataclass(frozen=True)
class Sample:
    """`spread` holds rounds from all over a run, and `latest` its last rounds without a gap."""

    spread: list[StoredRound]
    latest: list[StoredRound]


@dataclass(frozen=True)
class Timeline:
    """Evenly spaced rounds, the last among them, and the steps that the run had taken by each."""

    rounds: list[Round]
    steps: list[int]

    @property
    def total_steps(self) -> int:
        return self.steps[-1] if self.steps else 0

    def statistic(self, name: str) -> list[float | None]:
        """Each round's value under a dotted name. Clients may report anything, and only numbers count."""
        values = (flatten(each.statistics).get(name) for each in self.rounds)
        return [value if is_number(value) else None for value in values]


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= MAX_FIGURE


def read_timeline(client: Client, run: Run) -> Timeline:
    """Rounds that are recorded while a page is made are left to the next page."""
    stride, total, timeline = -(-run.rounds // MAX_POINTS), 0, Timeline([], [])
    for each in islice(client.list_rounds(run.name), run.rounds):
        total += each.steps
        if not (run.rounds - each.number) % stride:
            timeline.rounds.append(each)
            timeline.steps.append(total)
    return timeline


def read_sample(client: Client, run: Run) -> Sample:
    known: dict[int, StoredRound] = {}

    def read(numbers: Iterable[int], most: int) -> list[StoredRound]:
        chosen, records = [], 0
        for number in islice(numbers, most):
            if number not in known:
                members = list(client.list_members(run.name, round=number))
                evaluations = client.list_evaluations(run.name, round=number, limit=ROUND_EVALUATIONS)
                known[number] = StoredRound(number, members, list(evaluations))
            chosen.append(known[number])
            records += len(known[number].members) + len(known[number].evaluations)
            if records >= MAX_RECORDS:
                break
        return sorted(chosen, key=lambda each: each.number)

    return Sample(
        read(_coarse_to_fine(run.rounds), CHART_ROUNDS), read(range(run.rounds, 0, -1), LINEAGE_ROUNDS)
    )


def _coarse_to_fine(rounds: int) -> Iterator[int]:
    """Every round's number, in an order that covers the run evenly wherever it is cut short."""
    yield from dict.fromkeys((rounds, 1) if rounds else ())
    gaps = deque([(1, rounds)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            yield (middle := (low + high) // 2)
            gaps += (low, middle), (middle, high)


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
