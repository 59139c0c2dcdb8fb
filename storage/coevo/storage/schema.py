"""The tables. Columns are named after the fields of records, and `position` gives the order of history.

An index ends in the row's position implicitly, so a filter on its columns reads a page in order.
Triggers, which the migrations create, fill `learner_tasks` and `descents`.
"""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from coevo.storage.columns import Array, Json, Time

# The newest file in migrations/versions.
REVISION = "0005"
APPLICATION_ID = int.from_bytes(b"CoEv")

metadata = MetaData()


def _required(name: str, *details: Any, **options: Any) -> Column[Any]:
    return Column(name, *details, nullable=False, **options)


def _history(name: str, *parts: Any) -> Table:
    position = Column("position", Integer, primary_key=True)
    return Table(name, metadata, position, *parts, _required("create_time", Time))


def _task_id(**options: Any) -> Column[Any]:
    return _required("task_id", Text, ForeignKey("tasks.id"), **options)


def _scale_version(name: str = "scale_version", **options: Any) -> Column[Any]:
    """NULL on terrain. The default is the version of the rows that are older than the column."""
    return Column(name, Integer, server_default="1", **options)


def _run(nullable: bool = False) -> Column[Any]:
    return Column("run", Text, ForeignKey("runs.name"), nullable=nullable, index=True)


tasks = _history(
    "tasks",
    _required("id", Text, unique=True),
    _required("name", Text),
    _required("family", Text, index=True),
    Column("treatment", Text, index=True),
    _required("definition", Text),
)

rewards = Table(
    "rewards",
    metadata,
    _task_id(primary_key=True),
    _required("rate", Json),
    Column("bumps", Array),
    Column("table", Array),
)

baselines = Table(
    "baselines",
    metadata,
    _task_id(primary_key=True),
    _required("search", Json),
    _required("evaluation", Json),
    _required("method", Text),
    _scale_version("version", primary_key=True),
)

policies = Table(
    "policies",
    metadata,
    _required("id", Text, primary_key=True),
    _required("layers", Json),
    _required("weights", Array),
)

runs = _history(
    "runs",
    _required("name", Text, unique=True),
    _required("kind", Text, index=True),
    _required("settings", Json),
    _required("rounds", Integer),
    Column("owner", Text),
    _required("note", Text, server_default=""),
    _required("steered_by", Json, server_default="[]"),
    # What stands for the run in the hashes of its records. A rename keeps it, so no two runs share one.
    Column("key", Text, unique=True, index=True),
)

# A revoked token has no hash.
tokens = _history(
    "tokens", _required("name", Text, unique=True), _required("role", Text), Column("hash", Text, unique=True)
)

checkpoints = Table(
    "checkpoints",
    metadata,
    _required("run", Text, ForeignKey("runs.name"), primary_key=True),
    _required("data", LargeBinary),
    Column("previous", LargeBinary),
)

rounds = _history(
    "rounds",
    _run(),
    _required("number", Integer),
    _required("digest", Text),
    _required("steps", Integer),
    _required("statistics", Json),
    UniqueConstraint("run", "number"),
)

evaluations = _history(
    "evaluations",
    _required("id", Text, unique=True),
    _task_id(index=True),
    _required("family", Text, index=True),
    Column("treatment", Text, index=True),
    Column("policy_id", Text, ForeignKey("policies.id")),
    _required("learner", Text, index=True),
    _required("device", Text),
    _run(nullable=True),
    Column("round", Integer),
    _required("mean_return", Float),
    Column("score", Float),
    _required("returns", Array),
    Column("progress", Array),
    Column("causes", Array),
    _scale_version(index=True),
    Column("standard_error", Float),
    Column("training_steps", Integer),
    Column("starts_seed", Integer),
    Index("ix_evaluations_run_round", "run", "round"),
    Index("ix_evaluations_learner_score", "learner", "score"),
    Index("ix_evaluations_task_id_score", "task_id", "score"),
)

# What replays an evaluation that has no policy.
actions = Table(
    "actions",
    metadata,
    _required("evaluation_id", Text, ForeignKey("evaluations.id"), primary_key=True),
    _required("actions", Array),
)

episode_logs = _history(
    "episode_logs",
    _required("stream", Text),
    _task_id(index=True),
    _required("learner", Text, index=True),
    _run(nullable=True),
    _required("mean_return", Float),
    _required("seeds", Array),
    _required("lengths", Array),
    _required("returns", Array),
    Column("progress", Array),
    Column("causes", Array),
    Column("report", Integer),
    Index("ix_episode_logs_report", "stream", "report", sqlite_where=text("report IS NOT NULL")),
)

# Only a run's latest offer is kept.
offers = Table(
    "offers",
    metadata,
    _required("run", Text, ForeignKey("runs.name"), primary_key=True),
    _required("round", Integer),
    _required("task_ids", Json),
    _required("steps", Integer),
    _required("last", Boolean),
    _scale_version(),
    Column("awaited_until", Time),
)

assignments = _history(
    "assignments",
    _required("run", Text, ForeignKey("runs.name")),
    _required("round", Integer),
    _required("learner", Text),
    _task_id(),
    _required("steps", Integer),
    _required("worker", Text, server_default=""),
    Index("ix_assignments_run_round", "run", "round"),
    Index("ix_assignments_run_learner", "run", "learner"),
)

assessments = _history(
    "assessments",
    _required("id", Text, unique=True),
    _task_id(index=True),
    _required("family", Text, index=True),
    Column("treatment", Text, index=True),
    _required("learner", Text, index=True),
    _required("settings", Json),
    _required("seeds", Json),
    _required("steps", Integer),
    Column("episodes", Integer),
    _required("device", Text),
    _run(nullable=True),
    Column("group", Text, index=True),
    _required("metrics", Json),
    Column("tic", Float),
    Column("gain", Float),
    Column("final_score", Float),
    _required("trivial", Boolean),
    Column("confirmed", Boolean),
    _required("evaluation_ids", Json),
    _scale_version(index=True),
    # The run that `run` audits, or else `run`. One index thus holds a run's assessments and its audits'.
    Column("main_run", Text, index=True),
)

curves = Table(
    "curves",
    metadata,
    _required("assessment_id", Text, ForeignKey("assessments.id"), primary_key=True),
    _required("curves", Array),
)

members = _history(
    "members",
    _run(),
    _required("round", Integer),
    _required("key", Integer),
    _task_id(index=True),
    _required("parent_keys", Json),
    _required("parent_ids", Json),
    _required("species", Integer),
    _required("status", Text),
    _required("fitness", Float),
    Column("difficulty", Float),
    Column("score", Float),
    Column("evaluation_id", Text, ForeignKey("evaluations.id")),
    _scale_version(index=True),
    Column("estimated_tic", Float),
    Index("ix_members_run_round", "run", "round"),
    Index("ix_members_run_key", "run", "key"),
)

# Each task once per run. `parents` is NULL until the task is a member of a round.
run_tasks = Table(
    "run_tasks",
    metadata,
    Column("position", Integer, primary_key=True),
    _run(),
    _task_id(index=True),
    Column("parents", Json),
    UniqueConstraint("run", "task_id"),
)

# Each task once per learner that has an evaluation or an assessment on it.
learner_tasks = Table(
    "learner_tasks",
    metadata,
    Column("position", Integer, primary_key=True),
    _required("learner", Text, index=True),
    _task_id(),
    UniqueConstraint("task_id", "learner"),
)

# The totals of a learner's scores on a task. Its key holds 0 or empty text in place of NULL.
entries = Table(
    "entries",
    metadata,
    _task_id(primary_key=True),
    _required("learner", Text, primary_key=True),
    _required("scale_version", Integer, primary_key=True),
    _required("run", Text, primary_key=True),
    _required("settings", Text, primary_key=True),
    _required("attempts", Integer),
    _required("score_sum", Float),
    _required("first_time", Time),
    _required("first_score", Float),
    _required("last_time", Time),
    _required("last_score", Float),
    # Standard errors. NULL where an evaluation has none.
    *(Column(name, Float) for name in ("error_sum", "first_error", "last_error")),
    _required("steps", Integer, server_default="0"),
    sqlite_with_rowid=False,
)

# The steps of a learner's logged episodes on a task, which outlast the logs. `run` may be empty.
streamed_steps = Table(
    "streamed_steps",
    metadata,
    _task_id(primary_key=True),
    _required("learner", Text, primary_key=True),
    _required("run", Text, primary_key=True),
    _required("steps", Integer),
    sqlite_with_rowid=False,
)

# Streamed evaluations that are open, or that their learner did not finish. The server scores the latter.
unfinished = _history(
    "unfinished",
    _task_id(index=True),
    _required("learner", Text),
    Column("run", Text, ForeignKey("runs.name")),
    Column("round", Integer),
    Column("scale_version", Integer),
    Column("score", Float),
    Column("standard_error", Float),
)

# Each genome once per parent, from the round in which it first was a member.
descents = _history(
    "descents",
    _required("run", Text, ForeignKey("runs.name")),
    _required("round", Integer),
    _required("key", Integer),
    _task_id(index=True),
    _required("parent_key", Integer),
    _required("parent_id", Text, ForeignKey("tasks.id"), index=True),
    UniqueConstraint("run", "key", "parent_key"),
    Index("ix_descents_run_parent_key", "run", "parent_key"),
)


def _of_curriculum(name: str, counter: str, *parts: Any, **options: Any) -> Table:
    """A table of many small rows, which name their run by its position to save room."""
    run = _required("run_position", Integer, ForeignKey("runs.position"), primary_key=True)
    return Table(name, metadata, run, _required(counter, Integer, primary_key=True), *parts, **options)


# Each round's points as float32, and how many trials it has given out. Round 0 has the held-out ones.
point_offers = _of_curriculum("point_offers", "round", _required("points", LargeBinary))
trial_counts = _of_curriculum("trial_counts", "round", _required("asked", Integer), sqlite_with_rowid=False)

# Results, numbered in the order in which they were told. A rejected trial has no return.
trials = _of_curriculum(
    "trials",
    "number",
    _required("id", Integer),
    Column("episode_return", Float),
    _required("steps", Integer),
    UniqueConstraint("run_position", "id"),
    sqlite_with_rowid=False,
)


def _sortable(table: Table, *figures: str, run: str = "run") -> None:
    """Index the time and the figures, alone and within a run."""
    for name in ("create_time", *figures):
        Index(f"ix_{table.name}_{name}", table.c[name])
        if run in table.c:
            Index(f"ix_{table.name}_{run}_{name}", table.c[run], table.c[name])


_sortable(tasks)
_sortable(runs)
_sortable(rounds)
_sortable(episode_logs)
_sortable(evaluations, "score")
_sortable(assessments, "tic", "gain", "final_score", run="main_run")
_sortable(members, "difficulty", "estimated_tic", "fitness")

# The tables that refer to a run by its name.
NAMING_RUNS = [name for name, table in metadata.tables.items() if "run" in table.c]
