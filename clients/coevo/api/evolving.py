"""`coevo.evolve`."""

from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from coevo.api.connection import open_client
from coevo.client import Round
from coevo.loop.run import Evolution
from coevo.loop.settings import RunSettings
from coevo.loop.summary import RunSummary, summarise_run


def evolve(
    family: str = "dynamics",
    *,
    run: str | None = None,
    rounds: int | None = None,
    device: str = "cpu",
    db: str | Path | None = None,
    server: str | None = None,
    executor: Executor | None = None,
    on_round: Callable[[Round], None] = lambda played: None,
    **settings: Any,
) -> RunSummary:
    """Co-evolve tasks and a learner, and record every round. The same call resumes a run that was stopped.

    The keywords are the options of `coevo evolve`, such as `teacher`, `learner`, `criterion`, `tasks` and
    `seed`, and the names that its `--set` takes. An `executor` runs the searches elsewhere, and `on_round`
    hears of each round once it is recorded.

    Raises:
        InvalidArgument: A setting is wrong, or the teacher, the space and the learner cannot work together.
        Conflict: The name `run` belongs to a run with other settings.

    Example:
        >>> summary = coevo.evolve(run="first", rounds=2, tasks=4, teacher="mutation")
        >>> summary.rounds, summary.hardest[0].task.family
        (2, 'dynamics')
    """
    chosen = RunSettings.of(family, **settings)
    evolution = Evolution(chosen, chosen.usual_rounds if rounds is None else rounds, device, executor)
    with open_client(db, server, device=device) as client:
        for played in evolution.open(client, run):
            on_round(played)
        return summarise_run(client, evolution.context.run)
