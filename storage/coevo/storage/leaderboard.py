"""Learners ranked on one suite of tasks, with a board for each version of the scale."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Text, bindparam, func, literal, select, type_coerce

from coevo.records.results import Standing
from coevo.storage.schema import baselines, entries, unfinished
from coevo.storage.variants import Variants

# What may count of a learner's evaluations on a task. The best is not offered: it rewards sheer numbers.
ATTEMPTS = ("mean", "first", "last")

# A learner's name and its variant, which may be empty.
_Contestant = tuple[str, str]
# A time, a score and a number of attempts. For the mean, the score is the sum of theirs.
_Total = tuple[str, float, int]

# The suite is one JSON list, so that the statements are built once for suites of any size.
_SUITE = select(func.json_each(bindparam("suite")).table_valued("value"))
_TRIVIAL = select(baselines.c.task_id, baselines.c.version).where(
    baselines.c.task_id.in_(_SUITE), func.json_extract(baselines.c.evaluation, "$.trivial")
)


@dataclass
class _Tally:
    """One contestant's totals, by task."""

    totals: dict[str, _Total] = field(default_factory=dict)
    unfinished: int = 0


def standings(connection: Connection, task_ids: Sequence[str], attempt: str) -> list[Standing]:
    """The learners with a score on any of the tasks: the newest board first, and each from its best."""
    suite = set(task_ids)
    parameters = {"suite": json.dumps(list(suite))}
    trivial: dict[int, set[str]] = defaultdict(set)
    for task_id, version in connection.execute(_TRIVIAL, parameters):
        trivial[version].add(task_id)
    boards = _boards(connection, parameters, trivial, attempt)
    # Progress on terrain has no version, and counts on every board.
    terrain = boards.pop(0, {})
    found: list[Standing] = []
    for version in sorted(boards, reverse=True) or [0]:
        board = boards[version]
        for contestant, tally in terrain.items():
            board[contestant].totals |= tally.totals
            board[contestant].unfinished += tally.unfinished
        found += _ranked(board, len(suite) - len(trivial[version]), attempt, version)
    return found


def _boards(
    connection: Connection, parameters: Mapping[str, str], trivial: Mapping[int, set[str]], attempt: str
) -> dict[int, dict[_Contestant, _Tally]]:
    boards: dict[int, dict[_Contestant, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
    variants = Variants(connection)

    @cache
    def tally_of(version: int, learner: str, run: str, settings: str) -> _Tally:
        return boards[version][learner, variants.of(learner, run, settings)]

    for table, query in ((entries, _finished(attempt)), (unfinished, _UNFINISHED)):
        rows = connection.execute(query, parameters)
        for task_id, version, learner, run, settings, time, score, attempts in chain.from_iterable(
            rows.partitions(1000)
        ):
            if task_id in trivial[version]:
                continue
            tally, total = tally_of(version, learner, run, settings), (time, score, attempts)
            earlier = tally.totals.get(task_id)
            tally.totals[task_id] = _joined(earlier, total, attempt) if earlier else total
            if table is unfinished:
                tally.unfinished += 1
    return boards


@cache
def _finished(attempt: str) -> Any:
    row = entries.c
    # Times stay text, which sorts as they do and is quicker to read.
    time = literal("") if attempt == "mean" else type_coerce(row[f"{attempt}_time"], Text)
    score = row.score_sum if attempt == "mean" else row[f"{attempt}_score"]
    return select(
        row.task_id, row.scale_version, row.learner, row.run, row.settings, time, score, row.attempts
    ).where(row.task_id.in_(_SUITE))


# The same columns. Until the server has scored one, it counts as a random policy's.
_UNFINISHED: Any = select(
    unfinished.c.task_id,
    func.ifnull(unfinished.c.scale_version, 0),
    unfinished.c.learner,
    func.ifnull(unfinished.c.run, ""),
    literal(""),
    type_coerce(unfinished.c.create_time, Text),
    func.ifnull(unfinished.c.score, 0.0),
    literal(1),
).where(unfinished.c.task_id.in_(_SUITE))


def _joined(one: _Total, other: _Total, attempt: str) -> _Total:
    attempts = one[2] + other[2]
    if attempt == "mean":
        return "", one[1] + other[1], attempts
    time, score, _ = min(one, other) if attempt == "first" else max(one, other)
    return time, score, attempts


def _ranked(board: Mapping[_Contestant, _Tally], size: int, attempt: str, version: int) -> Iterator[Standing]:
    """A learner's score rests on its own evaluations alone, so that no newcomer can reorder the others."""
    means, order = {}, {}
    for contestant, tally in board.items():
        scores = [score / count if attempt == "mean" else score for _, score, count in tally.totals.values()]
        # A skipped task earns 0. Where one can be skipped, a task that was tried therefore earns no less.
        earned = scores if size == 1 else [score for score in scores if score > 0]
        means[contestant] = math.fsum(earned) / size
        order[contestant] = (-means[contestant], -len(scores), -math.fsum(scores), contestant)
    ranks: dict[float, int] = {}
    for place, contestant in enumerate(sorted(board, key=order.__getitem__), 1):
        (learner, variant), tally = contestant, board[contestant]
        yield Standing(
            rank=ranks.setdefault(means[contestant], place),
            learner=learner,
            score=means[contestant],
            tasks=len(tally.totals),
            skipped=size - len(tally.totals),
            evaluations=sum(count for _, _, count in tally.totals.values()),
            unfinished=tally.unfinished,
            scale_version=version or None,
            variant=variant or None,
        )
