"""Indexes for sorted lists, and the tables behind lineage and leaderboards. No stored row changes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Each of these columns is indexed alone and within a run.
_ORDERS = {
    "rounds": ["create_time"],
    "episode_logs": ["create_time"],
    "evaluations": ["create_time", "score"],
    "assessments": ["create_time", "tic", "gain", "final_score"],
    "members": ["create_time", "difficulty", "fitness"],
}

# `{row}` is NEW in a trigger, and the table itself when the stored rows are counted.
_COUNT_EVALUATION = """
INSERT INTO learner_tasks (learner, task_id, attempts, score_sum, first_score, last_score)
SELECT {row}.learner, {row}.task_id, {row}.score IS NOT NULL, ifnull({row}.score, 0), {row}.score, {row}.score
{source}
ON CONFLICT (learner, task_id) DO UPDATE SET
    attempts = attempts + excluded.attempts,
    score_sum = score_sum + excluded.score_sum,
    first_score = ifnull(first_score, excluded.first_score),
    last_score = ifnull(excluded.last_score, last_score)
"""
_NOTE_PAIR = "INSERT INTO learner_tasks (learner, task_id, attempts, score_sum) {rows} ON CONFLICT DO NOTHING"
_STORED_PAIRS = """
SELECT learner, task_id, 0, 0 FROM (
    SELECT learner, task_id, create_time FROM evaluations
    UNION ALL SELECT learner, task_id, create_time FROM assessments
) GROUP BY learner, task_id ORDER BY min(create_time)
"""
_NOTE_PARENTS = """
INSERT INTO descents (run, round, key, task_id, parent_key, parent_id, create_time)
SELECT {row}.run, {row}.round, {row}.key, {row}.task_id, parent.value,
    json_extract({row}.parent_ids, parent.fullkey), {row}.create_time
FROM {source} json_each({row}.parent_keys) AS parent WHERE true ORDER BY {row}.position, parent.key
ON CONFLICT DO NOTHING
"""


def upgrade() -> None:
    for table, columns in _ORDERS.items():
        for column in columns:
            _index(table, column)
            _index(table, "run", column)
    _index("tasks", "create_time")
    _index("runs", "create_time")
    _index("evaluations", "learner", "score")
    _index("evaluations", "task_id", "score")
    _add_learner_tasks()
    _add_descents()


def _add_learner_tasks() -> None:
    op.create_table(
        "learner_tasks",
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("learner", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id"), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("score_sum", sa.Float(), nullable=False),
        sa.Column("first_score", sa.Float()),
        sa.Column("last_score", sa.Float()),
        sa.UniqueConstraint("task_id", "learner"),
    )
    _index("learner_tasks", "learner")
    op.execute(_NOTE_PAIR.format(rows=_STORED_PAIRS))
    op.execute(_COUNT_EVALUATION.format(row="evaluations", source="FROM evaluations ORDER BY position"))
    _after_insert("evaluations", _COUNT_EVALUATION.format(row="NEW", source=""))
    _after_insert("assessments", _NOTE_PAIR.format(rows="VALUES (NEW.learner, NEW.task_id, 0, 0)"))


def _add_descents() -> None:
    op.create_table(
        "descents",
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("run", sa.Text(), sa.ForeignKey("runs.name"), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id"), nullable=False),
        sa.Column("parent_key", sa.Integer(), nullable=False),
        sa.Column("parent_id", sa.Text(), sa.ForeignKey("tasks.id"), nullable=False),
        sa.Column("create_time", sa.Text(), nullable=False),
        sa.UniqueConstraint("run", "key", "parent_key"),
    )
    _index("descents", "task_id")
    _index("descents", "parent_id")
    _index("descents", "run", "parent_key")
    op.execute(_NOTE_PARENTS.format(row="members", source="members,"))
    _after_insert("members", _NOTE_PARENTS.format(row="NEW", source=""))


def _index(table: str, *columns: str) -> None:
    op.create_index("_".join(["ix", table, *columns]), table, list(columns))


def _after_insert(table: str, statement: str) -> None:
    op.execute(f"CREATE TRIGGER after_{table} AFTER INSERT ON {table} BEGIN {statement}; END")
