"""Adds `visits.ended`, the table `demo`, and the count of requested rewrites."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

# An expired visit is given the default longest stay, of seven days.
_ENDED = """
UPDATE visits SET ended = COALESCE(
    exited,
    CASE WHEN status = 'missed_exit' THEN (
        SELECT min(later.id) FROM visits later WHERE later.key = visits.key AND later.id > visits.id
    ) END,
    id + 604800000000
) WHERE status != 'inside'
"""


def upgrade() -> None:
    op.add_column("visits", sa.Column("ended", sa.BigInteger()))
    op.execute(_ENDED)
    op.create_index("visits_by_end", "visits", ["ended"])
    op.add_column(
        "totals", sa.Column("unwiped_erasures", sa.Integer(), nullable=False, server_default="0")
    )
    op.create_table(
        "demo",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
