"""`coevo history`: each command names its filters and its table, and `lists` adds the rest."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from coevo.api.connection import task_id_of
from coevo.cli.listing import Row, lists
from coevo.cli.options import TaskArgument
from coevo.cli.output import short_id, task_columns, task_json
from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument
from coevo.parameters.task import format_values
from coevo.records.changes import Change
from coevo.records.content import field_values
from coevo.records.results import (
    SORTS,
    Assessment,
    Descent,
    EpisodeLog,
    Evaluation,
    Member,
    Round,
    Run,
    Standing,
    TaskRecord,
)
from coevo.records.trials import TrialResult
from coevo.studies.suites.files import V1, read_entries

if TYPE_CHECKING:
    from coevo.client import Client, Records

_NOTE_LENGTH = 60

RunFilter = Annotated[str | None, Option("--run", metavar="NAME", help="Only this run.")]
TaskFilter = Annotated[
    str | None,
    Option(
        "--task",
        metavar="TASK",
        callback=lambda argument: argument and task_id_of(argument),
        help="Only this task.",
    ),
]
LearnerFilter = Annotated[str | None, Option("--learner", metavar="NAME", help="Only this learner.")]
TreatmentFilter = Annotated[str | None, Option("--treatment", help="Only tasks with this reward treatment.")]
FamilyFilter = Annotated[
    str | None, Option("--family", help="Only dynamics, bike, walker or parameters tasks.")
]
RoundFilter = Annotated[int | None, Option("--round", help="Only this round of the run.")]
ScaleFilter = Annotated[int | None, Option("--scale-version", help="Only this version of the scale.")]


def _run_row(each: Run) -> Row:
    return {
        "name": each.name,
        "kind": each.kind,
        "rounds": each.rounds,
        "started": each.create_time,
        "owner": each.owner,
        "note": each.note[:_NOTE_LENGTH],
    }


@lists(_run_row, sorts=Run)
def runs(
    client: Client,
    run: RunFilter = None,
    kind: Annotated[str | None, Option(help="Only runs of this kind, such as evolve or study.")] = None,
    **selection: Any,
) -> Records[Run]:
    """List runs."""
    from coevo.client import Records

    if run is None:
        return client.list_runs(kind=kind, **selection)
    name, selection["limit"] = client.get_run(run).name, None
    return Records(Run, (each for each in client.list_runs(kind=kind, **selection) if each.name == name))


def _round_row(each: Round) -> Row:
    return {"time": each.create_time, "run": each.run, "round": each.number, "steps": each.steps}


@lists(_round_row, sorts=Round)
def rounds(client: Client, run: RunFilter = None, **selection: Any) -> Records[Round]:
    """List rounds, with a column for each reported statistic."""
    return client.list_rounds(run, **selection)


def _task_row(each: TaskRecord) -> Row:
    columns = task_columns(each.task)
    summary = columns.pop("summary")
    return {
        "id": short_id(each.id),
        "parents": list(map(short_id, each.parents)),
        **columns,
        "difficulty": each.difficulty,
        "estimated TIC": each.estimated_tic,
        "TIC": each.tic,
        "gain": each.gain,
        "scale": sorted({each.difficulty_scale_version or 0, each.gain_scale_version or 0} - {0}),
        "summary": summary,
    }


def _task_fields(each: TaskRecord) -> Row:
    own = ("parents", *SORTS[TaskRecord], "difficulty_scale_version", "gain_scale_version", "create_time")
    return task_json(each.task) | {name: getattr(each, name) for name in own}


@lists(_task_row, sorts=TaskRecord, fields=_task_fields)
def tasks(
    client: Client,
    run: RunFilter = None,
    learner: LearnerFilter = None,
    treatment: TreatmentFilter = None,
    family: FamilyFilter = None,
    **selection: Any,
) -> Records[TaskRecord]:
    """List stored tasks, each once, with their parents and latest difficulty, estimated TIC, TIC and gain."""
    return client.list_tasks(run, learner=learner, treatment=treatment, family=family, **selection)


def _score_row(each: Evaluation) -> Row:
    return {
        "id": short_id(each.id),
        "task": short_id(each.task_id),
        "policy": each.policy_id and short_id(each.policy_id),
        "family": each.family,
        "run": each.run,
        "round": each.round,
        "learner": each.learner,
        "return": each.mean_return,
        "score": each.score,
        "progress": _mean(each.progress),
        "device": each.device,
        "scale": each.scale_version,
    }


@lists(_score_row, sorts=Evaluation)
def scores(
    client: Client,
    run: RunFilter = None,
    round: RoundFilter = None,
    task: TaskFilter = None,
    learner: LearnerFilter = None,
    treatment: TreatmentFilter = None,
    family: FamilyFilter = None,
    scale_version: ScaleFilter = None,
    **selection: Any,
) -> Records[Evaluation]:
    """List evaluations: complete episodes from held-out starts."""
    selection["scale_version"] = scale_version
    return client.list_evaluations(
        run, round=round, task=task, learner=learner, treatment=treatment, family=family, **selection
    )


def _episode_row(each: EpisodeLog) -> Row:
    return {
        "time": each.create_time,
        "task": short_id(each.task_id),
        "run": each.run,
        "learner": each.learner,
        "episodes": len(each.returns),
        "steps": int(each.lengths.sum()),
        "mean return": each.mean_return,
        "progress": _mean(each.progress),
        "reported": each.reported,
    }


@lists(_episode_row, sorts=EpisodeLog)
def episodes(
    client: Client,
    run: RunFilter = None,
    task: TaskFilter = None,
    learner: LearnerFilter = None,
    **selection: Any,
) -> Records[EpisodeLog]:
    """List the returns of remote learners' training episodes, a row for each task and commit."""
    return client.list_episode_logs(run, task=task, learner=learner, **selection)


def _trial_row(each: TrialResult) -> Row:
    return {
        "id": each.id,
        "round": "held out" if each.held_out else each.round,
        "reported return": "not built" if each.episode_return is None else each.episode_return,
        "steps": each.steps,
        "parameters": format_values(each.parameters),
    }


@lists(_trial_row, numbered=True)
def trials(
    client: Client,
    run: Annotated[str, Option("--run", metavar="NAME", help="The curriculum.")],
    **selection: Any,
) -> Records[TrialResult]:
    """List the results that learners reported to a curriculum, in the order in which they came."""
    return client.list_trials(run, **selection)


def _tic_row(each: Assessment) -> Row:
    return {
        "time": each.create_time,
        "task": short_id(each.task_id),
        "family": each.family,
        "reward": each.treatment,
        "run": each.run,
        "group": each.group,
        "learner": each.learner,
        "runs": len(each.seeds),
        "steps": each.steps,
        "TIC": each.tic,
        "gain": each.gain,
        "final score": each.final_score,
        "trivial": each.trivial,
        "curves": {True: "confirmed", False: "unconfirmed", None: "reported"}[each.confirmed],
        "scale": each.scale_version,
    }


@lists(_tic_row, sorts=Assessment, fields=lambda each: field_values(each) | {"reported": each.reported})
def tic(
    client: Client,
    run: Annotated[str | None, Option(metavar="NAME", help="Only this run and its audits.")] = None,
    task: TaskFilter = None,
    learner: LearnerFilter = None,
    treatment: TreatmentFilter = None,
    family: FamilyFilter = None,
    group: Annotated[
        str | None, Option(help="Only this group: a run's summary, or an audit's evolved or sampled tasks.")
    ] = None,
    confirmed: Annotated[
        bool | None, Option("--confirmed/--unconfirmed", help="Only curves that did, or did not, check out.")
    ] = None,
    curves: Annotated[bool, Option("--curves", help="Print JSON, with the learning curves.")] = False,
    scale_version: ScaleFilter = None,
    **selection: Any,
) -> Records[Assessment]:
    """List assessments of time in convergence. With --task, that is the task's history of TIC."""
    filters: dict[str, Any] = {"task": task, "learner": learner, "treatment": treatment, "family": family}
    return client.list_assessments(
        run,
        group=group,
        confirmed=confirmed,
        curves=curves,
        scale_version=scale_version,
        **filters,
        **selection,
    )


def _member_row(each: Member) -> Row:
    return {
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
        "estimated TIC": each.estimated_tic,
        "score": each.score,
        "scale": each.scale_version,
    }


@lists(_member_row, sorts=Member)
def lineage(
    client: Client,
    run: RunFilter = None,
    round: RoundFilter = None,
    task: TaskFilter = None,
    scale_version: ScaleFilter = None,
    **selection: Any,
) -> Records[Member]:
    """List each round's genomes, with their parents and the teacher's reported figures."""
    return client.list_members(run, round=round, task=task, scale_version=scale_version, **selection)


def _descent_rows(each: Descent) -> list[Row]:
    step = {"run": each.run, "round": each.round, "key": each.key}
    pair = {"parent": short_id(each.parent_id), "child": short_id(each.task_id)}
    return [step | pair | field_values(change) for change in each.changes or [Change(part="(a copy)")]]


@lists(_descent_rows, empty="No recorded genome of this task has a parent.")
def ancestors(
    client: Client, task: TaskArgument, run: RunFilter = None, **selection: Any
) -> Records[Descent]:
    """List the steps that lead to a task, newest first, with what each changed."""
    return client.list_ancestors(task_id_of(task), run, **selection)


@lists(_descent_rows, empty="No recorded genome of this task has a child.")
def descendants(
    client: Client, task: TaskArgument, run: RunFilter = None, **selection: Any
) -> Records[Descent]:
    """List the steps that lead from a task, oldest first, with what each changed."""
    return client.list_descendants(task_id_of(task), run, **selection)


def _standing_row(each: Standing) -> Row:
    return {name.removesuffix("_version"): value for name, value in field_values(each).items()}


@lists(_standing_row, empty="No learner has a score on this suite. Name other tasks, --run or --suite.")
def leaderboard(
    client: Client,
    named: Annotated[
        list[str] | None,
        Argument(metavar="[TASK]...", help="The suite's tasks.", show_default="the shipped suite"),
    ] = None,
    run: Annotated[str | None, Option(metavar="NAME", help="Take this run's tasks as the suite.")] = None,
    suite: Annotated[Path | None, Option(metavar="FILE", help="A suite from coevo suite freeze.")] = None,
    attempt: Annotated[
        str, Option(metavar="mean|first|last", help="What counts of a learner's evaluations on one task.")
    ] = "mean",
    **selection: Any,
) -> Records[Standing]:
    """Rank learners by the server's evaluations on a common suite, with a board for each scale's version."""
    from coevo.client import Records

    if bool(named) + (run is not None) + (suite is not None) > 1:
        raise InvalidArgument("a leaderboard has one suite: give tasks, --run or --suite")
    ids = list(map(task_id_of, named or ())) if named or run is not None else _suite_ids(suite)
    return Records(Standing, islice(client.leaderboard(ids, run=run, attempt=attempt), selection["limit"]))


def _suite_ids(path: Path | None) -> list[str]:
    return read_entries(path or V1, lambda entry: str(entry["id"]))


def _mean(values: Doubles | None) -> float | None:
    return None if values is None else float(values.mean())
