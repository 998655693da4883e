"""Adds the table `erasures`, and `deliveries.is_superseded`."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("fingerprint", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("fingerprint"),
    )
    op.create_index("erasures_by_time", "erasures", ["time"])
    op.add_column(
        "deliveries",
        sa.Column("is_superseded", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
