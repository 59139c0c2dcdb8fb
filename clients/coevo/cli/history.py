"""`coevo history`: each list runs from the oldest record to the newest."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Annotated, TypeVar

from typer import Option

from coevo.cli.connection import open_client, resolve_task_id
from coevo.cli.options import Db, Json, Server
from coevo.cli.output import print_json, print_table, short_id, task_columns, task_json
from coevo.core.arrays import Doubles
from coevo.records.content import field_values

RunFilter = Annotated[str | None, Option("--run", metavar="NAME", help="Only this run.")]
TaskFilter = Annotated[
    str | None,
    Option(
        "--task",
        metavar="TASK",
        callback=lambda argument: argument and resolve_task_id(argument),
        help="Only this task.",
    ),
]
LearnerFilter = Annotated[str | None, Option("--learner", metavar="NAME", help="Only this learner.")]
TreatmentFilter = Annotated[str | None, Option("--treatment", help="Only tasks with this reward treatment.")]
FamilyFilter = Annotated[str | None, Option("--family", help="Only dynamics, bike or walker tasks.")]
RoundFilter = Annotated[int | None, Option("--round", help="Only this round of the run.")]
Limit = Annotated[int | None, Option("--limit", min=1, max=10**9, help="Stop after this many rows.")]

Listed = TypeVar("Listed")


def runs(
    run: RunFilter = None, limit: Limit = None, db: Db = None, server: Server = None, as_json: Json = False
) -> None:
    """List runs."""
    with open_client(db, server, create=False) as client:
        _print(
            islice(client.list_runs() if run is None else [client.get_run(run)], limit),
            as_json,
            lambda each: {
                "name": each.name,
                "kind": each.kind,
                "rounds": each.rounds,
                "started": each.create_time,
            },
        )


def tasks(
    run: RunFilter = None,
    treatment: TreatmentFilter = None,
    family: FamilyFilter = None,
    limit: Limit = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List stored tasks, each once, with the tasks that it was bred from."""
    with open_client(db, server, create=False) as client:
        _print(
            islice(client.list_tasks(run, treatment=treatment, family=family), limit),
            as_json,
            lambda each: {
                "id": short_id(each.id),
                "parents": list(map(short_id, each.parents)),
                **task_columns(each.task),
            },
            lambda each: task_json(each.task) | {"parents": each.parents, "create_time": each.create_time},
        )


def scores(
    run: RunFilter = None,
    round: RoundFilter = None,
    task: TaskFilter = None,
    learner: LearnerFilter = None,
    treatment: TreatmentFilter = None,
    family: FamilyFilter = None,
    limit: Limit = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List evaluations: complete episodes from held-out starts."""
    with open_client(db, server, create=False) as client:
        evaluations = client.list_evaluations(
            run, round=round, task=task, learner=learner, treatment=treatment, family=family
        )
        _print(
            islice(evaluations, limit),
            as_json,
            lambda each: {
                "task": short_id(each.task_id),
                "family": each.family,
                "run": each.run,
                "round": each.round,
                "learner": each.learner,
                "return": each.mean_return,
                "score": each.score,
                "progress": _mean(each.progress),
                "device": each.device,
            },
        )


def episodes(
    run: RunFilter = None,
    task: TaskFilter = None,
    learner: LearnerFilter = None,
    limit: Limit = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List the returns of remote learners' training episodes, a row for each task and commit."""
    with open_client(db, server, create=False) as client:
        _print(
            islice(client.list_episode_logs(run, task=task, learner=learner), limit),
            as_json,
            lambda each: {
                "time": each.create_time,
                "task": short_id(each.task_id),
                "run": each.run,
                "learner": each.learner,
                "episodes": len(each.returns),
                "steps": int(each.lengths.sum()),
                "mean return": each.mean_return,
                "progress": _mean(each.progress),
            },
        )


def tic(
    run: RunFilter = None,
    task: TaskFilter = None,
    learner: LearnerFilter = None,
    treatment: TreatmentFilter = None,
    family: FamilyFilter = None,
    group: Annotated[str | None, Option(help="Only this group, such as evolved or sampled.")] = None,
    curves: Annotated[bool, Option("--curves", help="Print JSON, with the learning curves.")] = False,
    limit: Limit = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List assessments of time in convergence."""
    with open_client(db, server, create=False) as client:
        assessments = client.list_assessments(
            run, task=task, learner=learner, treatment=treatment, family=family, group=group, curves=curves
        )
        _print(
            islice(assessments, limit),
            as_json or curves,
            lambda each: {
                "task": short_id(each.task_id),
                "family": each.family,
                "reward": each.treatment,
                "run": each.run,
                "group": each.group,
                "learner": each.learner,
                "runs": len(each.seeds),
                "TIC": each.tic,
                "gain": each.gain,
                "final score": each.final_score,
                "trivial": each.trivial,
                "curves": {True: "confirmed", False: "unconfirmed", None: "reported"}[each.confirmed],
            },
            lambda each: field_values(each) | {"reported": each.reported},
        )


def lineage(
    run: RunFilter = None,
    round: RoundFilter = None,
    task: TaskFilter = None,
    limit: Limit = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List each round's genomes, with their parents and the teacher's reported figures."""
    with open_client(db, server, create=False) as client:
        _print(
            islice(client.list_members(run, round=round, task=task), limit),
            as_json,
            lambda each: {
                "run": each.run,
                "round": each.round,
                "key": each.key,
                "task": short_id(each.task_id),
                "parent keys": each.parent_keys,
                "parent tasks": list(map(short_id, each.parent_ids)),
                "species": each.species,
                "status": each.status,
                "fitness": each.fitness,
                "difficulty": each.difficulty,
                "score": each.score,
            },
        )


def _mean(values: Doubles | None) -> float | None:
    return None if values is None else float(values.mean())


def _print(
    records: Iterable[Listed],
    as_json: bool,
    columns: Callable[[Listed], Mapping[str, object]],
    fields: Callable[[Listed], Mapping[str, object]] = field_values,
) -> None:
    if as_json:
        print_json(list(map(fields, records)))
    else:
        print_table(map(columns, records))
