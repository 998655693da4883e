"""Copies each event's `camera`, `kind` and `key` into `matches`."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    for name in ("camera", "kind", "key"):
        op.add_column("matches", sa.Column(name, sa.Text()))
    op.execute(
        "UPDATE matches SET (camera, kind, key) = "
        "(SELECT camera, kind, key FROM events WHERE events.id = matches.event)"
    )
