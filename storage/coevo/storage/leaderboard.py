"""Learners ranked on one suite of tasks, with a board for each version of the scale."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection, Text, bindparam, case, func, literal, or_, select, type_coerce

from coevo.records.reports import MAX_INTEGER
from coevo.records.results import Standing
from coevo.storage.schema import baselines, entries, streamed_steps, unfinished
from coevo.storage.variants import Variants

# What may count of a learner's evaluations on a task. The best is not offered: it rewards sheer numbers.
ATTEMPTS = ("mean", "first", "last")

# A learner's name and its variant, which may be empty.
_Contestant = tuple[str, str]
# The standard errors on each side of a 95% interval.
_SPREAD = 1.96

# The suite is one JSON list, so that the statements are built once for suites of any size.
_SUITE = select(func.json_each(bindparam("suite")).table_valued("value"))
_TRIVIAL = select(baselines.c.task_id, baselines.c.version).where(
    baselines.c.task_id.in_(_SUITE), func.json_extract(baselines.c.evaluation, "$.trivial")
)


_STREAMED = (
    select(streamed_steps.c.learner, streamed_steps.c.task_id, func.total(streamed_steps.c.steps))
    .where(streamed_steps.c.task_id.in_(_SUITE))
    .group_by(streamed_steps.c.task_id, streamed_steps.c.learner)
)


class _Total(NamedTuple):
    """Attempts on one task. For the mean, the score and its standard error are the sums of theirs."""

    time: str
    score: float
    error: float | None
    attempts: int
    steps: int


@dataclass
class _Tally:
    """One contestant's totals, by task."""

    totals: dict[str, _Total] = field(default_factory=dict)
    unfinished: int = 0


def standings(
    connection: Connection, task_ids: Sequence[str], attempt: str, contest: str | None
) -> list[Standing]:
    """The learners with a score on any of the tasks: the newest board first, and each from its best.

    In a `contest`, only that run's evaluations count.
    """
    suite = set(task_ids)
    parameters = {"suite": json.dumps(list(suite)), "contest": contest}
    trivial: dict[int, set[str]] = defaultdict(set)
    for task_id, version in connection.execute(_TRIVIAL, parameters):
        trivial[version].add(task_id)
    boards = _boards(connection, parameters, trivial, attempt)
    # Progress on terrain has no version, and counts on every board.
    terrain = boards.pop(0, {})
    streamed = {
        (learner, task_id): int(steps)
        for learner, task_id, steps in connection.execute(_STREAMED, parameters)
    }
    found: list[Standing] = []
    for version in sorted(boards, reverse=True) or [0]:
        board = boards[version]
        for contestant, tally in terrain.items():
            board[contestant].totals |= tally.totals
            board[contestant].unfinished += tally.unfinished
        found += _ranked(board, len(suite) - len(trivial[version]), attempt, version, streamed)
    return found


def _boards(
    connection: Connection, parameters: Mapping[str, object], trivial: Mapping[int, set[str]], attempt: str
) -> dict[int, dict[_Contestant, _Tally]]:
    boards: dict[int, dict[_Contestant, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
    variants = Variants(connection)

    @cache
    def tally_of(version: int, learner: str, run: str, settings: str) -> _Tally:
        return boards[version][learner, variants.of(learner, run, settings)]

    for table, query in ((entries, _finished(attempt)), (unfinished, _UNFINISHED)):
        rows = connection.execute(query, parameters)
        for task_id, version, learner, run, settings, *figures in chain.from_iterable(rows.partitions(1000)):
            if task_id in trivial[version]:
                continue
            tally, total = tally_of(version, learner, run, settings), _Total(*figures)
            earlier = tally.totals.get(task_id)
            tally.totals[task_id] = _joined(earlier, total, attempt) if earlier else total
            if table is unfinished:
                tally.unfinished += 1
    return boards


def _counted(table: Any) -> Any:
    contest = bindparam("contest", type_=Text)
    return table.c.task_id.in_(_SUITE) & or_(contest.is_(None), table.c.run == contest)


@cache
def _finished(attempt: str) -> Any:
    row = entries.c
    figures: tuple[Any, ...]
    if attempt == "mean":
        figures = literal(""), row.score_sum, row.error_sum
    else:
        # Times stay text, which sorts as they do and is quicker to read.
        figures = type_coerce(row[f"{attempt}_time"], Text), row[f"{attempt}_score"], row[f"{attempt}_error"]
    key = row.task_id, row.scale_version, row.learner, row.run, row.settings
    return select(*key, *figures, row.attempts, row.steps).where(_counted(entries))


# The same columns. Until the server has scored one, it counts as a random policy's.
_UNFINISHED: Any = select(
    unfinished.c.task_id,
    func.ifnull(unfinished.c.scale_version, 0),
    unfinished.c.learner,
    func.ifnull(unfinished.c.run, ""),
    literal(""),
    type_coerce(unfinished.c.create_time, Text),
    func.ifnull(unfinished.c.score, 0.0),
    case((unfinished.c.score.is_(None), 0.0), else_=unfinished.c.standard_error),
    literal(1),
    literal(0),
).where(_counted(unfinished))


def _joined(one: _Total, other: _Total, attempt: str) -> _Total:
    attempts, steps = one.attempts + other.attempts, max(one.steps, other.steps)
    if attempt == "mean":
        # Attempts may share their starts, so their errors are taken to add up in full.
        error = None if one.error is None or other.error is None else one.error + other.error
        return _Total("", one.score + other.score, error, attempts, steps)
    counted = (min if attempt == "first" else max)(one, other, key=lambda total: total[:2])
    return counted._replace(attempts=attempts, steps=steps)


def _margin(tally: _Tally, size: int, attempt: str) -> float | None:
    """Half the width of the score's interval. Tasks have their own starts, and so independent errors."""
    errors = []
    for total in tally.totals.values():
        if total.error is None:
            return None
        errors.append(total.error / total.attempts if attempt == "mean" else total.error)
    return _SPREAD * math.hypot(*errors) / size


def _ranked(
    board: Mapping[_Contestant, _Tally],
    size: int,
    attempt: str,
    version: int,
    streamed: Mapping[tuple[str, str], int],
) -> Iterator[Standing]:
    """A learner's score rests on its own evaluations alone, so that no newcomer can reorder the others."""
    means, order = {}, {}
    for contestant, tally in board.items():
        scores = [
            each.score / each.attempts if attempt == "mean" else each.score for each in tally.totals.values()
        ]
        # A skipped task earns 0. Where one can be skipped, a task that was tried therefore earns no less.
        earned = scores if size == 1 else [score for score in scores if score > 0]
        means[contestant] = math.fsum(earned) / size
        order[contestant] = (-means[contestant], -len(scores), -math.fsum(scores), contestant)
    ranks: dict[float, int] = {}
    for place, contestant in enumerate(sorted(board, key=order.__getitem__), 1):
        (learner, variant), tally = contestant, board[contestant]
        score, margin = means[contestant], _margin(tally, size, attempt)
        steps = sum(max(each.steps, streamed.get((learner, id), 0)) for id, each in tally.totals.items())
        yield Standing(
            rank=ranks.setdefault(score, place),
            learner=learner,
            score=score,
            tasks=len(tally.totals),
            skipped=size - len(tally.totals),
            evaluations=sum(each.attempts for each in tally.totals.values()),
            unfinished=tally.unfinished,
            scale_version=version or None,
            variant=variant or None,
            low=None if margin is None else score - margin,
            high=None if margin is None else score + margin,
            steps=min(steps, MAX_INTEGER) or None,
        )
