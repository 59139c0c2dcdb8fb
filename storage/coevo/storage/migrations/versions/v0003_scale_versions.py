"""Versions of the scale, the leaderboard's own tables, the time until which a teacher is awaited, estimates
of TIC, and audits under the runs that they audit.

Every stored figure stays as it is, and has version 1 unless it is from terrain.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_UNSCALE_TERRAIN = """
UPDATE {table} SET scale_version = NULL WHERE task_id IN (SELECT id FROM tasks WHERE family != 'dynamics')
"""
# A champion counts once for each of the settings under which an assessment found it.
_COUNT_STORED = """
WITH champions AS (
    SELECT DISTINCT champion.value AS id, settings FROM assessments, json_each(evaluation_ids) AS champion
)
INSERT INTO entries (
    task_id, learner, scale_version, run, settings,
    attempts, score_sum, first_time, first_score, last_time, last_score
)
SELECT task_id, learner, ifnull(scale_version, 0), ifnull(run, ''), ifnull(settings, ''),
    1, score, create_time, score, create_time, score
FROM evaluations LEFT JOIN champions USING (id) WHERE score IS NOT NULL ORDER BY position
ON CONFLICT (task_id, learner, scale_version, run, settings) DO UPDATE SET
    attempts = attempts + 1,
    score_sum = score_sum + excluded.score_sum,
    last_time = excluded.last_time,
    last_score = excluded.last_score
"""
_NOTE_PAIR = """
CREATE TRIGGER after_{table} AFTER INSERT ON {table} BEGIN
    INSERT INTO learner_tasks (learner, task_id) VALUES (NEW.learner, NEW.task_id) ON CONFLICT DO NOTHING;
END
"""
_FIND_MAIN_RUNS = """
UPDATE assessments SET main_run = (
    SELECT ifnull(audited.name, own.name) FROM runs AS own LEFT JOIN runs AS audited
    ON own.kind = 'audit' AND json_type(own.settings, '$.audited') = 'text'
    AND audited.name = json_extract(own.settings, '$.audited')
    AND audited.kind != 'audit' AND audited.position < own.position
    WHERE own.name = assessments.run
)
"""


def upgrade() -> None:
    for table in ("evaluations", "assessments", "members"):
        op.add_column(table, _version("scale_version"))
        op.execute(_UNSCALE_TERRAIN.format(table=table))
        op.create_index(f"ix_{table}_scale_version", table, ["scale_version"])
    op.add_column("offers", _version("scale_version"))
    op.add_column("offers", sa.Column("awaited_until", sa.Text()))
    _version_baselines()
    _add_entries()
    _add_unfinished()
    _drop_totals()
    _add_estimates()
    _add_main_runs()


def _version(name: str, nullable: bool = True) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), nullable=nullable, server_default="1")


def _task_id() -> sa.Column[str]:
    return sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id"), nullable=False)


def _version_baselines() -> None:
    op.rename_table("baselines", "first_baselines")
    op.create_table(
        "baselines",
        _task_id(),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("search", "evaluation", "method")),
        _version("version", nullable=False),
        sa.PrimaryKeyConstraint("task_id", "version"),
    )
    op.execute("INSERT INTO baselines SELECT task_id, search, evaluation, method, 1 FROM first_baselines")
    op.drop_table("first_baselines")


def _add_entries() -> None:
    op.create_table(
        "entries",
        _task_id(),
        sa.Column("learner", sa.Text(), nullable=False),
        sa.Column("scale_version", sa.Integer(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("score_sum", sa.Float(), nullable=False),
        sa.Column("first_time", sa.Text(), nullable=False),
        sa.Column("first_score", sa.Float(), nullable=False),
        sa.Column("last_time", sa.Text(), nullable=False),
        sa.Column("last_score", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("task_id", "learner", "scale_version", "run", "settings"),
        sqlite_with_rowid=False,
    )
    op.execute(_COUNT_STORED)


def _add_unfinished() -> None:
    op.create_table(
        "unfinished",
        sa.Column("position", sa.Integer(), primary_key=True),
        _task_id(),
        sa.Column("learner", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), sa.ForeignKey("runs.name")),
        sa.Column("round", sa.Integer()),
        sa.Column("scale_version", sa.Integer()),
        sa.Column("score", sa.Float()),
        sa.Column("create_time", sa.Text(), nullable=False),
    )
    op.create_index("ix_unfinished_task_id", "unfinished", ["task_id"])


def _drop_totals() -> None:
    tables = ("evaluations", "assessments")
    for table in tables:
        op.execute(f"DROP TRIGGER after_{table}")
    with op.batch_alter_table("learner_tasks", recreate="always") as pairs:
        for column in ("attempts", "score_sum", "first_score", "last_score"):
            pairs.drop_column(column)
    for table in tables:
        op.execute(_NOTE_PAIR.format(table=table))


def _add_estimates() -> None:
    op.add_column("members", sa.Column("estimated_tic", sa.Float()))
    op.create_index("ix_members_estimated_tic", "members", ["estimated_tic"])
    op.create_index("ix_members_run_estimated_tic", "members", ["run", "estimated_tic"])


def _add_main_runs() -> None:
    op.add_column("assessments", sa.Column("main_run", sa.Text()))
    op.execute(_FIND_MAIN_RUNS)
    op.create_index("ix_assessments_main_run", "assessments", ["main_run"])
    for column in ("create_time", "tic", "gain", "final_score"):
        op.drop_index(f"ix_assessments_run_{column}")
        op.create_index(f"ix_assessments_main_run_{column}", "assessments", ["main_run", column])
