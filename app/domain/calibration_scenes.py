"""Samples a camera's stored scenes for calibration."""

from sqlalchemy import Connection, select

from ..db.schema import events, pictures

MAX_SCENES = 300
_MAX_EVENTS = 15_000  # some days of a busy gate


def sample_stored_scenes(db: Connection, camera: str, since_us: int) -> list[bytes]:
    """JPEGs, oldest first, spread evenly over the camera's latest events."""
    conditions = events.c.camera == camera, events.c.id >= since_us
    query = (
        select(events.c.scene).where(*conditions).order_by(events.c.id.desc()).limit(_MAX_EVENTS)
    )
    digests = [each for each in dict.fromkeys(db.scalars(query)) if each][::-1]
    count = min(len(digests), MAX_SCENES)
    sampled_digests = [digests[n * len(digests) // count] for n in range(count)]
    rows = db.execute(select(pictures).where(pictures.c.digest.in_(sampled_digests)))
    jpegs = {row.digest: bytes(row.jpeg) for row in rows}
    # Retention may have deleted one.
    return [jpegs[each] for each in sampled_digests if each in jpegs]
