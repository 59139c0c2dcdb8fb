"""The offers and the results of curricula for users' own environments."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "point_offers",
        _run(),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("points", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_position", "round"),
    )
    op.create_table(
        "trial_counts",
        _run(),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("round", "asked")),
        sa.PrimaryKeyConstraint("run_position", "round"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "trials",
        _run(),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("number", "id")),
        sa.Column("episode_return", sa.Float()),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("run_position", "number"),
        sa.UniqueConstraint("run_position", "id"),
        sqlite_with_rowid=False,
    )


def _run() -> sa.Column[int]:
    return sa.Column("run_position", sa.Integer(), sa.ForeignKey("runs.position"), nullable=False)
