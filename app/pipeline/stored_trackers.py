"""Updates the trackers that are stored in cameras' rows, on any replica."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress

from sqlalchemy import select

from plate_locator import Picture
from plate_locator.parallel import count_usable_cores

from ..db.errors import NotFoundError
from ..db.schema import cameras, leases
from ..domain import camera_status
from ..domain.camera_state import NO_JOURNAL_POSITION
from ..domain.cameras import ProfileLookup
from ..domain.checkpoints import Checkpoint
from ..domain.site import CameraTransaction, Site
from ..periodic_tasks import run_periodically
from .checkpoint_storage import load_session, set_deadline, store_checkpoint
from .detected_frames import ImagesNotEncodedError, PushedFrame
from .frame_processor import FrameProcessor

_EXPIRY_INTERVAL_SECONDS = 0.25
_REPLAY_GRACE_SECONDS = 15.0  # for streams to replay their journals after a database outage
_ENCODING_SLOTS = threading.Semaphore(count_usable_cores())  # bounds the memory of decoded frames


class StoredTrackers:
    """Thread-safe. Methods block, and may raise `StorageError`."""

    def __init__(self, site: Site, get_profile: ProfileLookup) -> None:
        self._site, self._get_profile = site, get_profile
        self._reachable_since: float | None = None

    def run_in_background(self) -> AbstractContextManager[None]:
        """Call `expire_tracks` periodically until the block ends."""
        return run_periodically(self.expire_tracks, _EXPIRY_INTERVAL_SECONDS, "expiring tracks")

    def track_push(self, camera_id: str, frames: Sequence[PushedFrame], timestamp: float) -> None:
        """Track one push's frames, and store the outcome in one transaction.

        Only the tracker knows whether it keeps a frame's images, and encoding them must not hold
        the database's write lock. So a transaction that lacks them ends before it has written
        anything, and is repeated once they are encoded. Only a small JPEG that a worker has
        decoded already can lack them.

        Raises:
            NotFoundError: The camera is not registered.
        """
        while True:
            try:
                return self._try_track_push(camera_id, frames, timestamp)
            except ImagesNotEncodedError as error:
                with _ENCODING_SLOTS:
                    error.frame.encode_images(Picture(error.frame.preview_jpeg).bgr())

    def expire_tracks(self) -> None:
        """End the tracks that are past their deadlines.

        Every replica calls this. The camera's row lock lets only the first find a track to end.
        """
        if not self._site.database.exists:
            return
        now = self._site.get_timestamp()
        reachable_since, self._reachable_since = self._reachable_since, None
        query = select(cameras.c.id).where(cameras.c.due <= now)
        if reachable_since is None or abs(now - reachable_since) < _REPLAY_GRACE_SECONDS:
            query = query.where(cameras.c.id.not_in(select(leases.c.camera)))
        with self._site.database.read_transaction() as db:
            camera_ids = db.scalars(query).all()
        for camera_id in camera_ids:
            with suppress(NotFoundError), self._site.lock_camera(camera_id) as transaction:
                if transaction.deadline is not None and transaction.deadline <= now:
                    processor = self._load_processor(transaction)
                    for checkpoint in _advance_to(processor, now):
                        store_checkpoint(self._site, transaction, checkpoint)
                    set_deadline(transaction, processor.session.due)
        self._reachable_since = reachable_since or now

    def finish_tracks(self, camera_id: str) -> None:
        """Give every vehicle in view its `left`. Raises `NotFoundError`."""
        with self._site.lock_camera(camera_id) as transaction:
            processor = self._load_processor(transaction)
            processor.finish_tracks()
            store_checkpoint(
                self._site, transaction, processor.take_checkpoint(self._site.get_timestamp())
            )

    def _try_track_push(
        self, camera_id: str, frames: Sequence[PushedFrame], timestamp: float
    ) -> None:
        site = self._site
        with site.lock_camera(camera_id) as transaction:
            site.database.check_disk_space()
            processor = self._load_processor(transaction)
            expiry_checkpoints, frame_checkpoints = list(_advance_to(processor, timestamp)), []
            for frame in frames:
                processor.track_frame(frame, timestamp)
                frame_checkpoints.append(processor.take_checkpoint(timestamp))

            camera_status.record_frame(transaction.db, camera_id, timestamp, frames[0].preview_jpeg)
            for checkpoint in expiry_checkpoints:
                store_checkpoint(site, transaction, checkpoint)
            for checkpoint in frame_checkpoints:
                store_checkpoint(site, transaction, checkpoint, NO_JOURNAL_POSITION)
            # The next frame may wait for a worker as long as this one did. That delay must not
            # count towards the lost-track timeout.
            delay_seconds = max(0, site.get_timestamp() - timestamp)
            transaction.deadline = transaction.deadline and transaction.deadline + delay_seconds

    def _load_processor(self, transaction: CameraTransaction) -> FrameProcessor[PushedFrame]:
        camera = transaction.camera
        return FrameProcessor(load_session(camera, self._get_profile(camera), transaction.state))


def _advance_to(processor: FrameProcessor[PushedFrame], now: float) -> Iterator[Checkpoint]:
    """A checkpoint at each deadline up to `now`, so that a `left` after a restart is late."""
    while (deadline := processor.session.due) is not None and deadline <= now:
        processor.advance_time(deadline)
        yield processor.take_checkpoint(deadline)
