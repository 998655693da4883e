"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "cameras",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("state", sa.JSON(none_as_null=True)),
        sa.Column("due", sa.Double()),
        sa.Column("frame_time", sa.Double()),
        sa.Column("error", sa.Text()),
        sa.Column("error_time", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("cameras_by_due", "cameras", ["due"])
    op.create_table(
        "last_frames",
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["camera"], ["cameras.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("camera"),
    )
    op.create_table(
        "held_pictures",
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["camera"], ["cameras.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("camera", "digest"),
    )
    op.create_table(
        "leases",
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text()),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("frame_time", sa.Double()),
        sa.ForeignKeyConstraint(["camera"], ["cameras.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("camera"),
    )
    op.create_table(
        "deliveries",
        sa.Column("number", _ID, nullable=False),
        sa.Column("receiver", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("vehicle", sa.Text()),
        sa.Column("plate_keys", sa.Text(), nullable=False),
        sa.Column("event", sa.JSON(), nullable=False),
        sa.Column("crop", sa.LargeBinary()),
        sa.Column("scene", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("number"),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_by_age", "deliveries", ["receiver", "time", "size"])
    op.create_index("deliveries_in_order", "deliveries", ["receiver", "camera", "number"])
    op.create_table(
        "endings",
        sa.Column("ending", _KEY, nullable=False),
        sa.Column("key", _KEY, nullable=False),
        sa.PrimaryKeyConstraint("ending", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "events",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("vehicle", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", _KEY),
        sa.Column("key_as_read", _KEY),
        sa.Column("crop", sa.Text()),
        sa.Column("scene", sa.Text()),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("events_by_camera", "events", ["camera", "id", "kind", "key"])
    op.create_index("events_by_crop", "events", ["crop"])
    op.create_index("events_by_key", "events", ["key", "id"])
    op.create_index("events_by_key_as_read", "events", ["key_as_read"])
    op.create_index("events_by_scene", "events", ["scene"])
    op.create_index("events_by_vehicle", "events", ["vehicle"])
    op.create_table(
        "lists",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("forgiving", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "pictures",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "queues",
        sa.Column("receiver", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.Column("holder", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("receiver", "camera"),
    )
    op.create_index("queues_by_due", "queues", ["receiver", "due"])
    op.create_table(
        "totals",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("events", sa.BigInteger(), nullable=False),
        sa.Column("picture_bytes", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "visits",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("key", _KEY, nullable=False),
        sa.Column("entry_camera", sa.Text()),
        sa.Column("entry_vehicle", sa.Text()),
        sa.Column("exited", sa.BigInteger()),
        sa.Column("exit_camera", sa.Text()),
        sa.Column("exit_vehicle", sa.Text()),
        sa.Column("exit_text", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("visits_by_entry", "visits", ["entry_vehicle"])
    op.create_index("visits_by_exit", "visits", ["exit_vehicle"])
    op.create_index("visits_by_key", "visits", ["key", "id"])
    op.create_index("visits_by_status", "visits", ["status", "id", "key"])
    op.create_table(
        "entries",
        sa.Column("list", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("key", _KEY, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("valid_from", sa.Text()),
        sa.Column("valid_until", sa.Text()),
        sa.ForeignKeyConstraint(["list"], ["lists.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("list", "position"),
    )
    op.create_index("entries_by_key", "entries", ["key"])
    op.create_table(
        "matches",
        sa.Column("list", sa.Text(), nullable=False),
        sa.Column("event", sa.BigInteger(), nullable=False),
        sa.Column("listed_key", _KEY, nullable=False),
        sa.ForeignKeyConstraint(["event"], ["events.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("list", "event"),
        sqlite_with_rowid=False,
    )
    op.create_index("matches_by_event", "matches", ["event"])
    op.create_index("matches_by_listed_key", "matches", ["listed_key"])
    op.execute("INSERT INTO totals (id, events, picture_bytes) VALUES (1, 0, 0)")
