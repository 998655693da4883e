"""Takes a registered camera's pushed frames through a worker, and into the database."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from fastapi.concurrency import run_in_threadpool

from plate_locator import Result

from ..db.errors import NotFoundError, StorageError
from ..domain.cameras import Camera
from ..domain.site import Site
from ..workers.jobs import JobInput
from ..workers.pool import Pool
from .detected_frames import PushedFrame
from .push_jobs import detect_pushed_frame
from .stored_trackers import StoredTrackers


@dataclass
class CameraPush:
    """One request of a registered camera."""

    camera: Camera
    timestamp: float
    frames: list[PushedFrame] = field(default_factory=list)

    def discard_last_plates(self) -> None:
        """Track the last frame as if it had no plates."""
        frame = self.frames[-1]
        frame.result, frame.sharpness = replace(frame.result, plates=()), ()


class PushIngest:
    """Methods may raise `StorageError`, and whatever `Pool.run` does."""

    def __init__(self, site: Site, trackers: StoredTrackers, pool: Pool) -> None:
        self._site, self._trackers, self._pool = site, trackers, pool

    async def begin_push(self, camera_id: str) -> CameraPush | None:
        """None if the camera is unregistered or, during a database outage, was so before it."""
        timestamp, cache = self._site.get_timestamp(), self._site.camera_cache
        if not self._site.database.exists:
            return None
        if failure := cache.failure:  # a query to an unreachable database may take seconds
            if not cache.is_loaded:  # the camera may be registered, and a 200 would lose its car
                raise StorageError(str(failure))
            if cache.is_unregistered(camera_id):
                return None
        try:
            camera = await run_in_threadpool(self._site.find_camera, camera_id)
        except StorageError:
            if cache.is_unregistered(camera_id):
                return None
            raise
        return CameraPush(camera, timestamp) if camera else None

    async def detect_plates(
        self, push: CameraPush, job_input: JobInput, is_admitted: bool = True
    ) -> Result:
        """Add a frame to `push`. This is the frame's only job."""
        result, frame = await self._pool.run(
            detect_pushed_frame, job_input, is_admitted=is_admitted
        )
        push.frames.append(frame)
        return result

    async def store_push(self, push: CameraPush) -> None:
        with suppress(NotFoundError):  # the camera was deleted meanwhile
            await run_in_threadpool(
                self._trackers.track_push, push.camera.id, push.frames, push.timestamp
            )
