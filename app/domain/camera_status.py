"""Each camera's status: its latest frame, and its latest error."""

from typing import Literal, TypedDict

from sqlalchemy import Connection, func, select, update

from ..db.engines import build_upsert
from ..db.schema import cameras, events, last_frames, leases
from ..db.timestamps import format_timestamp
from .events import Event, serialize_event

Liveness = Literal["waiting", "live", "quiet", "failing"]
_LIVE_TIMEOUT_SECONDS = 15.0


class CameraStatus(TypedDict):
    """`waiting` for a first frame; `failing` if the error is newer than the last frame."""

    state: Liveness
    last_frame: str | None
    last_error: str | None
    last_error_time: str | None
    last_vehicle: Event | None


def get_camera_statuses(
    db: Connection, now: float, camera_id: str | None = None
) -> dict[str, CameraStatus]:
    """By camera id: of the camera `camera_id`, or of all."""
    columns = cameras.c["id", "error", "error_time", "frame_time"]
    last_id = select(func.max(events.c.id)).where(events.c.camera == cameras.c.id)
    query = select(last_id.scalar_subquery(), *columns, leases.c.frame_time)
    query = query.outerjoin_from(cameras, leases)
    rows = db.execute(query.where(cameras.c.id == camera_id) if camera_id else query).all()
    event_rows = db.execute(select(events).where(events.c.id.in_([row[0] for row in rows])))
    last_events, statuses = {row.camera: serialize_event(row) for row in event_rows}, {}
    for _, camera, error, error_time, *times in rows:
        frame_time = max(filter(None, times), default=None)
        statuses[camera] = CameraStatus(
            state=_compute_liveness(frame_time, error_time, now),
            last_frame=format_timestamp(frame_time),
            last_error=error,
            last_error_time=format_timestamp(error_time),
            last_vehicle=last_events.get(camera),
        )
    return statuses


def get_preview_timestamp(db: Connection, camera_id: str) -> float | None:
    """A stream's preview, and so this timestamp, changes only when there is motion."""
    return db.scalar(select(last_frames.c.time).where(last_frames.c.camera == camera_id))


def get_preview_jpeg(db: Connection, camera_id: str) -> bytes | None:
    jpeg = db.scalar(select(last_frames.c.jpeg).where(last_frames.c.camera == camera_id))
    return jpeg and bytes(jpeg)


def record_frame(db: Connection, camera_id: str, timestamp: float, jpeg: bytes | None) -> None:
    time_update = update(cameras).where(cameras.c.id == camera_id).values(frame_time=timestamp)
    if db.execute(time_update).rowcount and jpeg:
        statement = build_upsert(db, last_frames).values(
            camera=camera_id, time=timestamp, jpeg=jpeg
        )
        changes = {"time": statement.excluded.time, "jpeg": statement.excluded.jpeg}
        db.execute(statement.on_conflict_do_update(index_elements=["camera"], set_=changes))


def record_error(db: Connection, camera_id: str, timestamp: float, cause: str) -> None:
    is_camera = cameras.c.id == camera_id
    db.execute(update(cameras).where(is_camera).values(error=cause, error_time=timestamp))


def _compute_liveness(frame_time: float | None, error_time: float | None, now: float) -> Liveness:
    if error_time and error_time > (frame_time or 0):
        return "failing"
    if frame_time is None:
        return "waiting"
    return "live" if now - frame_time < _LIVE_TIMEOUT_SECONDS else "quiet"
