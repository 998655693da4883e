"""The service's components and their lifecycle. Routes reach them through the request."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from plate_locator import Locator, __version__

from ..demo.player import play_demo
from ..domain import erasure_log
from ..domain.site import Site
from ..logs import log
from ..metrics import Metrics
from ..periodic_tasks import run_periodically
from ..pipeline.push_ingest import PushIngest
from ..pipeline.stored_trackers import StoredTrackers
from ..settings import Settings
from ..streams.manager import StreamManager
from ..workers.pool import Pool
from .authorization import Authorizer
from .body_reader import BodyReader
from .profile_directory import ProfileDirectory
from .unregistered_cameras import UnregisteredCameraCache

_ERASURE_POLL_INTERVAL_SECONDS = 1.0


class Service:
    """Raises OptionError if the settings' networks cannot be loaded."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.options = settings.build_locator_options()
        self.tuning = Locator(models=settings.models).models.detector
        self.metrics = Metrics(settings.max_cameras)
        self.authorizer = Authorizer(settings)
        self.body_reader = BodyReader(settings)
        self.pool = Pool(settings, self.metrics)
        self.profiles = ProfileDirectory(settings.profiles, self.metrics)
        self.site = Site(settings, self.metrics)
        self.trackers = StoredTrackers(self.site, self.profiles.get_profile)
        self.push_ingest = PushIngest(self.site, self.trackers, self.pool)
        self.streams = StreamManager(self.site, self.profiles.get_profile, settings, self.metrics)
        self.unregistered_cameras = UnregisteredCameraCache()

    @asynccontextmanager
    async def run_in_background(self) -> AsyncIterator[None]:
        log(logging.INFO, "starting", version=__version__, workers=self.settings.workers)
        self.profiles.reload()
        await self.pool.start()
        gc.freeze()  # or each full collection blocks every request while it scans all objects
        tasks = [
            asyncio.create_task(self.pool.replace_lost_workers()),
            asyncio.create_task(self.profiles.poll_for_changes()),
            asyncio.create_task(play_demo(self.site, self.push_ingest)),
        ]
        try:
            with (
                self.site.run_in_background(),
                self.trackers.run_in_background(),
                self.streams.run_in_background(),
                run_periodically(
                    self._drop_erased_frames,
                    _ERASURE_POLL_INTERVAL_SECONDS,
                    "dropping erased frames",
                ),
            ):
                yield
        finally:  # uvicorn has let the accepted requests finish by now
            for task in tasks:
                task.cancel()
            self.pool.stop()

    def _drop_erased_frames(self) -> None:
        """Another replica may have erased a plate that an unregistered camera's frame shows."""
        with self.site.database.read_transaction() as db:
            self.unregistered_cameras.drop_frames_before(erasure_log.get_latest_erasure_time(db))


def get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
