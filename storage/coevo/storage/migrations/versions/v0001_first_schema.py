"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "policies",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("layers", sa.Text(), nullable=False),
        sa.Column("weights", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "runs",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("rounds", sa.Integer(), nullable=False),
        sa.Column("create_time", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("name"),
    )
    op.create_index("ix_runs_kind", "runs", ["kind"])
    op.create_table(
        "tasks",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("family", sa.Text(), nullable=False),
        sa.Column("treatment", sa.Text()),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("create_time", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("id"),
    )
    op.create_index("ix_tasks_family", "tasks", ["family"])
    op.create_index("ix_tasks_treatment", "tasks", ["treatment"])
    op.create_table(
        "assessments",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("family", sa.Text(), nullable=False),
        sa.Column("treatment", sa.Text()),
        sa.Column("learner", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("seeds", sa.Text(), nullable=False),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("episodes", sa.Integer()),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("run", sa.Text()),
        sa.Column("group", sa.Text()),
        sa.Column("metrics", sa.Text(), nullable=False),
        sa.Column("tic", sa.Float()),
        sa.Column("gain", sa.Float()),
        sa.Column("final_score", sa.Float()),
        sa.Column("trivial", sa.Boolean(), nullable=False),
        sa.Column("confirmed", sa.Boolean()),
        sa.Column("evaluation_ids", sa.Text(), nullable=False),
        sa.Column("create_time", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.name"]),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("id"),
    )
    op.create_index("ix_assessments_group", "assessments", ["group"])
    op.create_index("ix_assessments_learner", "assessments", ["learner"])
    op.create_index("ix_assessments_run", "assessments", ["run"])
    op.create_index("ix_assessments_task_id", "assessments", ["task_id"])
    op.create_index("ix_assessments_family", "assessments", ["family"])
    op.create_index("ix_assessments_treatment", "assessments", ["treatment"])
    op.create_table(
        "baselines",
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("search", sa.Text(), nullable=False),
        sa.Column("evaluation", sa.Text(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("task_id"),
    )
    op.create_table(
        "checkpoints",
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.name"]),
        sa.PrimaryKeyConstraint("run"),
    )
    op.create_table(
        "evaluations",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("family", sa.Text(), nullable=False),
        sa.Column("treatment", sa.Text()),
        sa.Column("policy_id", sa.Text()),
        sa.Column("learner", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("run", sa.Text()),
        sa.Column("round", sa.Integer()),
        sa.Column("mean_return", sa.Float(), nullable=False),
        sa.Column("score", sa.Float()),
        sa.Column("returns", sa.LargeBinary(), nullable=False),
        sa.Column("progress", sa.LargeBinary()),
        sa.Column("causes", sa.LargeBinary()),
        sa.Column("create_time", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["policy_id"], ["policies.id"]),
        sa.ForeignKeyConstraint(["run"], ["runs.name"]),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("id"),
    )
    op.create_index("ix_evaluations_learner", "evaluations", ["learner"])
    op.create_index("ix_evaluations_run", "evaluations", ["run"])
    op.create_index("ix_evaluations_run_round", "evaluations", ["run", "round"])
    op.create_index("ix_evaluations_task_id", "evaluations", ["task_id"])
    op.create_index("ix_evaluations_family", "evaluations", ["family"])
    op.create_index("ix_evaluations_treatment", "evaluations", ["treatment"])
    op.create_table(
        "rewards",
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("rate", sa.Text(), nullable=False),
        sa.Column("bumps", sa.LargeBinary()),
        sa.Column("table", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("task_id"),
    )
    op.create_table(
        "rounds",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("statistics", sa.Text(), nullable=False),
        sa.Column("create_time", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.name"]),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("run", "number"),
    )
    op.create_index("ix_rounds_run", "rounds", ["run"])
    op.create_table(
        "run_tasks",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("parents", sa.Text()),
        sa.ForeignKeyConstraint(["run"], ["runs.name"]),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("run", "task_id"),
    )
    op.create_index("ix_run_tasks_run", "run_tasks", ["run"])
    op.create_index("ix_run_tasks_task_id", "run_tasks", ["task_id"])
    op.create_table(
        "curves",
        sa.Column("assessment_id", sa.Text(), nullable=False),
        sa.Column("curves", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["assessment_id"], ["assessments.id"]),
        sa.PrimaryKeyConstraint("assessment_id"),
    )
    op.create_table(
        "members",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("parent_keys", sa.Text(), nullable=False),
        sa.Column("parent_ids", sa.Text(), nullable=False),
        sa.Column("species", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("fitness", sa.Float(), nullable=False),
        sa.Column("difficulty", sa.Float()),
        sa.Column("score", sa.Float()),
        sa.Column("evaluation_id", sa.Text()),
        sa.Column("create_time", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["evaluation_id"], ["evaluations.id"]),
        sa.ForeignKeyConstraint(["run"], ["runs.name"]),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_index("ix_members_run", "members", ["run"])
    op.create_index("ix_members_run_key", "members", ["run", "key"])
    op.create_index("ix_members_run_round", "members", ["run", "round"])
    op.create_index("ix_members_task_id", "members", ["task_id"])
    op.create_table(
        "actions",
        sa.Column("evaluation_id", sa.Text(), nullable=False),
        sa.Column("actions", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["evaluation_id"], ["evaluations.id"]),
        sa.PrimaryKeyConstraint("evaluation_id"),
    )
    op.create_table(
        "episode_logs",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("learner", sa.Text(), nullable=False),
        sa.Column("run", sa.Text()),
        sa.Column("mean_return", sa.Float(), nullable=False),
        sa.Column("seeds", sa.LargeBinary(), nullable=False),
        sa.Column("lengths", sa.LargeBinary(), nullable=False),
        sa.Column("returns", sa.LargeBinary(), nullable=False),
        sa.Column("progress", sa.LargeBinary()),
        sa.Column("causes", sa.LargeBinary()),
        sa.Column("create_time", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.name"]),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_index("ix_episode_logs_learner", "episode_logs", ["learner"])
    op.create_index("ix_episode_logs_run", "episode_logs", ["run"])
    op.create_index("ix_episode_logs_task_id", "episode_logs", ["task_id"])
    op.create_table(
        "offers",
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("task_ids", sa.Text(), nullable=False),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("last", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.name"]),
        sa.PrimaryKeyConstraint("run"),
    )
    op.create_table(
        "assignments",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("learner", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("create_time", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.name"]),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_index("ix_assignments_run_learner", "assignments", ["run", "learner"])
    op.create_index("ix_assignments_run_round", "assignments", ["run", "round"])
