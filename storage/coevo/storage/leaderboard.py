"""Learners ranked on one suite of tasks, with a board for each version of the scale."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, Text, func, literal, select, type_coerce

from coevo.records.results import Standing
from coevo.storage.rows import select_among
from coevo.storage.schema import baselines, entries, unfinished
from coevo.storage.variants import Variants

# A learner's name and variant, and its rows of totals on each task.
_Contestant = tuple[str, str | None]
_Totals = dict[str, list[Any]]

# What counts of a learner's evaluations on a task. The best is not offered: it rewards sheer numbers.
ATTEMPTS: dict[str, Callable[[list[Any]], float]] = {
    "mean": lambda rows: math.fsum(row.score_sum for row in rows) / sum(row.attempts for row in rows),
    "first": lambda rows: min(rows, key=attrgetter("first_time")).first_score,
    "last": lambda rows: max(rows, key=attrgetter("last_time")).last_score,
}

# Times stay text, which sorts as they do and is quicker to read.
_FINISHED = select(
    *entries.c["task_id", "learner", "scale_version", "run", "settings", "attempts"],
    *entries.c["score_sum", "first_score", "last_score"],
    *(type_coerce(entries.c[name], Text).label(name) for name in ("first_time", "last_time")),
    literal(0).label("unfinished"),
)
_UNFINISHED = select(
    *unfinished.c["task_id", "learner", "scale_version"],
    func.ifnull(unfinished.c.run, "").label("run"),
    literal("").label("settings"),
    *(literal(1).label(name) for name in ("attempts", "unfinished")),
    *(
        func.ifnull(unfinished.c.score, 0.0).label(name)
        for name in ("score_sum", "first_score", "last_score")
    ),
    *(type_coerce(unfinished.c.create_time, Text).label(name) for name in ("first_time", "last_time")),
)


def standings(connection: Connection, task_ids: Sequence[str], attempt: str) -> list[Standing]:
    """The learners with a score on any of the tasks: the newest board first, and each from its best."""
    suite, variants = list(set(task_ids)), Variants(connection)
    trivial: dict[int | None, set[str]] = defaultdict(set)
    scales = select(baselines.c.task_id, baselines.c.version, baselines.c.evaluation)
    for task_id, version, scale in select_among(connection, scales, baselines.c.task_id, suite):
        if scale["trivial"]:
            trivial[version].add(task_id)

    # Progress on terrain has no version, and counts on every board.
    totals: dict[int | None, dict[_Contestant, _Totals]] = defaultdict(lambda: defaultdict(dict))
    for query, table in ((_FINISHED, entries), (_UNFINISHED, unfinished)):
        for row in select_among(connection, query, table.c.task_id, suite):
            task_id, learner, version, run, settings, *_ = row
            if task_id not in trivial[version]:
                board = totals[version or None]
                board[learner, variants.of(learner, run, settings)].setdefault(task_id, []).append(row)

    found: list[Standing] = []
    versions: list[int | None] = [*sorted(filter(None, totals), reverse=True)]
    for version in versions or [None]:
        board = totals[version]
        for contestant, own in totals[None].items():
            board[contestant] |= own
        found += _ranked(board, len(suite) - len(trivial[version]), attempt, version)
    return found


def _ranked(
    board: Mapping[_Contestant, _Totals], size: int, attempt: str, version: int | None
) -> Iterator[Standing]:
    """A learner's score rests on its own evaluations alone, so that no newcomer can reorder the others."""
    # A skipped task earns 0. Where one can be skipped, a task that was tried therefore earns no less.
    least = 0.0 if size > 1 else -math.inf
    order = []
    for (learner, variant), own in board.items():
        scores = list(map(ATTEMPTS[attempt], own.values()))
        mean = math.fsum(max(score, least) for score in scores) / size
        order.append((-mean, size - len(own), -math.fsum(scores), learner, variant or ""))
    ranks: dict[float, int] = {}
    for place, (negated, skipped, _, learner, variant) in enumerate(sorted(order), 1):
        rows = [row for on_task in board[learner, variant or None].values() for row in on_task]
        yield Standing(
            rank=ranks.setdefault(negated, place),
            learner=learner,
            score=-negated,
            tasks=size - skipped,
            skipped=skipped,
            evaluations=sum(row.attempts for row in rows),
            unfinished=sum(row.unfinished for row in rows),
            scale_version=version,
            variant=variant or None,
        )
