"""The tables. A change here needs a migration, and a test compares the two.

An event's id is its timestamp in microseconds (see `timestamps.py`), so one index serves ordering,
pagination and time ranges. A `key` is a normalized plate text (see `plate_keys.py`).
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

# In SQLite only an INTEGER primary key is an alias of the rowid, which has 64 bits.
_ID = BigInteger().with_variant(Integer(), "sqlite")
# A range query is a prefix search only if texts are collated by code point.
_KEY = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()

# One row, which `lock_site_tables` locks.
totals = Table(
    "totals",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("events", BigInteger, nullable=False),
    Column("picture_bytes", BigInteger, nullable=False),
    Column("unwiped_erasures", Integer, nullable=False, server_default="0"),  # see vacuum.py
)

cameras = Table(
    "cameras",
    metadata,
    Column("id", Text, primary_key=True),
    Column("settings", JSON, nullable=False),
    Column("state", JSON(none_as_null=True)),
    Column("due", Double),  # the tracker's next deadline, if no frame arrives
    Column("frame_time", Double),
    Column("error", Text),
    Column("error_time", Double),
    Index("cameras_by_due", "due"),
)


def _build_camera_column() -> Column[str]:
    return Column("camera", Text, ForeignKey("cameras.id", ondelete="CASCADE"), primary_key=True)


# Each camera's preview. Lock the camera's row before changing this table or `held_pictures`.
last_frames = Table(
    "last_frames",
    metadata,
    _build_camera_column(),
    Column("time", Double, nullable=False),
    Column("jpeg", LargeBinary, nullable=False),
)

# The best crop and scene of each vehicle in view, which its later events will need.
held_pictures = Table(
    "held_pictures",
    metadata,
    _build_camera_column(),
    Column("digest", Text, primary_key=True),
    Column("time", Double, nullable=False),
    Column("jpeg", LargeBinary, nullable=False),
)

# A row for each camera with a URL: the replica that pulls it, and the time of its last frame.
leases = Table(
    "leases",
    metadata,
    _build_camera_column(),
    Column("holder", Text),
    Column("until", Double, nullable=False),
    Column("frame_time", Double),
)

events = Table(
    "events",
    metadata,
    Column("id", _ID, primary_key=True, autoincrement=False),
    Column("camera", Text, nullable=False),
    Column("vehicle", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("key", _KEY),
    Column("key_as_read", _KEY),  # set once an operator has corrected the text
    Column("crop", Text),
    Column("scene", Text),
    Column("fields", JSON, nullable=False),
    Index("events_by_camera", "camera", "id", "kind", "key"),
    Index("events_by_vehicle", "vehicle"),
    Index("events_by_key", "key", "id"),
    Index("events_by_key_as_read", "key_as_read"),
    Index("events_by_crop", "crop"),
    Index("events_by_scene", "scene"),
)

# Content-addressed, so that the events of one frame share one copy of its scene.
pictures = Table(
    "pictures",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("jpeg", LargeBinary, nullable=False),
)

# The suffix index. A key contains a string if one of its suffixes starts with that string.
endings = Table(
    "endings",
    metadata,
    Column("ending", _KEY, primary_key=True),
    Column("key", _KEY, primary_key=True),
    sqlite_with_rowid=False,
)

matches = Table(
    "matches",
    metadata,
    Column("list", Text, primary_key=True),
    Column("event", BigInteger, ForeignKey("events.id", ondelete="CASCADE"), primary_key=True),
    Column("listed_key", _KEY, nullable=False),
    # Copied from the event, so that a search within a list filters without reading `events`.
    Column("camera", Text),
    Column("kind", Text),
    Column("key", Text),
    Index("matches_by_event", "event"),
    Index("matches_by_listed_key", "listed_key"),
    sqlite_with_rowid=False,
)

# A visit's id is that of its first event. Its events may be deleted before it is.
visits = Table(
    "visits",
    metadata,
    Column("id", _ID, primary_key=True, autoincrement=False),
    Column("status", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("key", _KEY, nullable=False),
    Column("entry_camera", Text),
    Column("entry_vehicle", Text),
    Column("exited", BigInteger),
    Column("exit_camera", Text),
    Column("exit_vehicle", Text),
    Column("exit_text", Text),
    Column("ended", BigInteger),  # when it stopped counting as inside, seen to leave or not
    Index("visits_by_end", "ended"),
    Index("visits_by_status", "status", "id", "key"),
    Index("visits_by_key", "key", "id"),
    Index("visits_by_entry", "entry_vehicle"),
    Index("visits_by_exit", "exit_vehicle"),
)

lists = Table(
    "lists",
    metadata,
    Column("name", Text, primary_key=True),
    Column("forgiving", Boolean, nullable=False),
)

entries = Table(
    "entries",
    metadata,
    Column("list", Text, ForeignKey("lists.name", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("key", _KEY, nullable=False),
    Column("text", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("valid_from", Text),
    Column("valid_until", Text),
    Index("entries_by_key", "key"),
)

# The latest erasure of each plate (see `domain/erasure_log.py`).
erasures = Table(
    "erasures",
    metadata,
    Column("fingerprint", Integer, primary_key=True, autoincrement=False),
    Column("time", Double, nullable=False),
    Index("erasures_by_time", "time"),
)

# One row while the demo runs: how many steps it has taken, and when the next is due.
demo = Table(
    "demo",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("step", Integer, nullable=False),
    Column("due", Double, nullable=False),
)

# The outbox. A delivery holds all that it will send, so it outlives its event.
deliveries = Table(
    "deliveries",
    metadata,
    Column("number", _ID, primary_key=True),
    Column("receiver", Text, nullable=False),
    Column("camera", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("size", Integer, nullable=False),
    Column("vehicle", Text),
    Column("plate_keys", Text, nullable=False),  # each with a space on both sides
    Column("event", JSON, nullable=False),
    Column("crop", LargeBinary),
    Column("scene", LargeBinary),
    Column("is_superseded", Boolean, nullable=False, server_default=false()),  # see `Message`
    Index("deliveries_in_order", "receiver", "camera", "number"),
    Index("deliveries_by_age", "receiver", "time", "size"),
    sqlite_autoincrement=True,  # a dispatcher may still hold a deleted row's number
)

# A row for each sink and camera with deliveries. `due` ends a lease or a backoff delay.
queues = Table(
    "queues",
    metadata,
    Column("receiver", Text, primary_key=True),
    Column("camera", Text, primary_key=True),
    Column("due", Double, nullable=False),
    Column("holder", Text),
    Column("failures", Integer, nullable=False),
    Index("queues_by_due", "receiver", "due"),
)
