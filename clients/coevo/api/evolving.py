"""`coevo.evolve`."""

from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from coevo.api.connection import load_task, open_client
from coevo.client import Round
from coevo.families.base import Task
from coevo.loop.defaults import starting_from
from coevo.loop.run import Evolution
from coevo.loop.settings import RunSettings
from coevo.studies.summary import RunSummary, summarise_run


def evolve(
    family: str = "dynamics",
    *,
    run: str | None = None,
    rounds: int | None = None,
    start: Task | str | Path | None = None,
    measure: int | None = None,
    device: str = "cpu",
    db: str | Path | None = None,
    server: str | None = None,
    executor: Executor | None = None,
    on_round: Callable[[Round], None] = lambda played: None,
    **settings: Any,
) -> RunSummary:
    """Co-evolve tasks and a learner, and record every round. The same call resumes a run that was stopped.

    The keywords are the options of `coevo evolve`, such as `teacher`, `learner`, `criterion`, `tasks` and
    `seed`, and the names that its `--set` takes. `start` is its `--from`. An `executor` runs the searches
    elsewhere, and `on_round` hears of each round once it is recorded.

    Raises:
        InvalidArgument: A setting is wrong, or the teacher, the space and the learner cannot work together.
        Conflict: The name `run` belongs to a run with other settings.

    Examples:
        >>> summary = coevo.evolve(run="first", rounds=2, tasks=4, teacher="mutation", measure=0)
        >>> summary.rounds, summary.hardest[0].task.family
        (2, 'dynamics')
    """
    origin = None if start is None else load_task(start, db, server)
    chosen = RunSettings.of(family, **starting_from(origin, settings))
    measure = chosen.measured_tasks(measure)
    evolution = Evolution(chosen, chosen.usual_rounds if rounds is None else rounds, device, executor)
    with open_client(db, server, device=device) as client:
        for played in evolution.open(client, run):
            on_round(played)
        return summarise_run(client, evolution.context.run, measure, executor)
