"""Tokens, the owners of runs, previous checkpoints, reported episodes, and the leaderboard's intervals."""

import io
from collections import Counter
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "tokens",
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), unique=True),
        sa.Column("create_time", sa.Text(), nullable=False),
    )
    _add("runs", sa.Text(), "owner")
    _add("runs", sa.Text(), "note", default="")
    _add("runs", sa.Text(), "steered_by", default="[]")
    _add("runs", sa.Text(), "key")
    op.execute('UPDATE runs SET "key" = name')
    op.create_index("ix_runs_key", "runs", ["key"], unique=True)
    _add("checkpoints", sa.LargeBinary(), "previous")
    _add("assignments", sa.Text(), "worker", default="")
    _add("evaluations", sa.Float(), "standard_error")
    _add("evaluations", sa.Integer(), "training_steps", "starts_seed")
    _add("unfinished", sa.Float(), "standard_error")
    _add("entries", sa.Float(), "error_sum", "first_error", "last_error")
    _add("entries", sa.Integer(), "steps", default="0")
    _add("episode_logs", sa.Integer(), "report")
    reported = sa.text("report IS NOT NULL")
    op.create_index("ix_episode_logs_report", "episode_logs", ["stream", "report"], sqlite_where=reported)
    _count_streamed_steps()


def _add(table: str, kind: Any, *names: str, default: str | None = None) -> None:
    for name in names:
        op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=default))


def _count_streamed_steps() -> None:
    op.create_table(
        "streamed_steps",
        sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id"), primary_key=True),
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("learner", "run")),
        sa.Column("steps", sa.Integer(), nullable=False),
        sqlite_with_rowid=False,
    )
    connection, steps = op.get_bind(), Counter[tuple[str, ...]]()
    logs = connection.exec_driver_sql("SELECT task_id, learner, ifnull(run, ''), lengths FROM episode_logs")
    for *key, lengths in logs:
        steps[tuple(key)] += int(np.load(io.BytesIO(lengths)).sum())
    if rows := [(*key, count) for key, count in steps.items()]:
        connection.exec_driver_sql("INSERT INTO streamed_steps VALUES (?, ?, ?, ?)", rows)
