"""Pushes the demo's frames through the same pipeline as a real camera's."""

import asyncio
from contextlib import suppress

from plate_locator import Options, Picture

from ..domain.site import Site
from ..periodic_tasks import log_exceptions
from ..pipeline.push_ingest import PushIngest
from ..workers.errors import PoolError
from ..workers.jobs import JobInput
from .lifecycle import claim_due_frames

_POLL_INTERVAL_SECONDS = 0.5


async def play_demo(site: Site, push_ingest: PushIngest) -> None:
    """Runs until it is cancelled. A frame is dropped if the workers' queue is full."""
    while True:
        await asyncio.sleep(_POLL_INTERVAL_SECONDS)
        with log_exceptions("playing the demo"), suppress(PoolError):
            for name, jpegs in (await asyncio.to_thread(claim_due_frames, site)).items():
                await _push_frames(push_ingest, name, jpegs)


async def _push_frames(push_ingest: PushIngest, name: str, jpegs: list[bytes]) -> None:
    if push := await push_ingest.begin_push(name):
        # The service's own regions and sizes are for its real cameras.
        options, profile = push.camera.build_options(Options()), push.camera.profile
        for jpeg in jpegs:
            await push_ingest.detect_plates(
                push, JobInput(Picture(jpeg), options, profile), is_admitted=False
            )
        await push_ingest.store_push(push)
