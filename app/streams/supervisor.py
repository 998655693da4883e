"""Supervises one pulled camera: one thread restarts its subprocess, another stores its reports.

They are separate because the subprocess would drop frames if its reports waited for the database.
"""

import logging
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from plate_locator.subprocesses import run_subprocess

from ..db.errors import NotFoundError, StorageError
from ..domain import camera_status
from ..domain.camera_state import get_tracker_json
from ..domain.checkpoints import Checkpoint
from ..domain.site import Site
from ..logs import log
from ..metrics import Metrics
from ..net.backoff import generate_backoff_delays
from ..periodic_tasks import log_exceptions
from ..settings import Settings
from ..sources.frames import KEYFRAME_TIMEOUT_SECONDS
from .journal import Journal, Origin
from .journal_replay import StateConflictError, replay_journal
from .orphaned_journals import OrphanedJournals
from .stream_process import Heartbeat, Outage, Report, StreamConfig, run_stream

_MAX_BACKOFF_SECONDS = 30.0
# The maximum backoff delay, plus the timeouts of one connection attempt.
_CONNECT_TIMEOUT_SECONDS = 60.0 + KEYFRAME_TIMEOUT_SECONDS
_RETRY_INTERVAL_SECONDS = 1.0
_MAX_BUFFER_SECONDS = 0.25  # a checkpoint not stored by then goes to the journal's file
_JOURNAL_SIZE_DIVISOR = 10  # a journal's file may have a tenth of MAX_STORED_BYTES


class StreamSupervisor:
    """The constructor starts both threads.

    Attributes:
        frame_time: Of the latest frame.
    """

    def __init__(
        self,
        config: StreamConfig,
        site: Site,
        orphaned_journals: OrphanedJournals,
        settings: Settings,
        metrics: Metrics,
    ) -> None:
        self.config, self._site, self._orphaned_journals = config, site, orphaned_journals
        self._settings, self._metrics = settings, metrics
        self.frame_time: float | None = None
        self._process: BaseProcess | None = None
        self._deadline, self._is_hung = 0.0, False
        self._journal: Journal | None = None
        self._conflicting_journal: Journal | None = None
        self._tracker_json: str | None = None
        self._preview: tuple[float, bytes] | None = None
        self._outage: tuple[float, str] | None = None
        self._stop_event, self._wake_event = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run_restart_loop, daemon=True)
        self._thread.start()
        threading.Thread(target=self._run_storage_loop, daemon=True).start()

    def kill_if_hung(self) -> None:
        """Call it from another thread: the supervisor's may be blocked on a partial report."""
        if (process := self._process) and time.monotonic() > self._deadline:
            self._is_hung = True
            process.kill()

    def stop(self) -> None:
        self._stop_event.set()
        if process := self._process:
            process.kill()

    def join(self) -> None:
        self._thread.join(5)

    def _run_restart_loop(self) -> None:
        delays = generate_backoff_delays(_MAX_BACKOFF_SECONDS)
        while not self._stop_event.is_set():
            start_time = time.monotonic()
            with (
                log_exceptions("pulling a camera", camera=self.config.camera),
                suppress(NotFoundError),
            ):
                if not (journal := self._journal or self._create_journal()).is_full:
                    self._run_subprocess(journal)
            if self._journal is self._conflicting_journal:
                self._orphan_journal()
            if time.monotonic() - start_time > _MAX_BACKOFF_SECONDS:
                delays = generate_backoff_delays(_MAX_BACKOFF_SECONDS)
            self._stop_event.wait(next(delays))
        self._orphan_journal()

    def _orphan_journal(self) -> None:
        journal, self._journal = self._journal, None
        if journal:
            self._orphaned_journals.adopt_journal(journal)

    def _create_journal(self) -> Journal:
        """Replay the camera's orphaned journals, then start one from the stored tracker state."""
        camera = self.config.camera
        max_bytes = self._settings.max_stored_bytes // _JOURNAL_SIZE_DIVISOR
        with suppress(StorageError):  # the camera must be pulled even with a full disk
            self._orphaned_journals.replay_all(camera)
        with self._site.lock_camera(camera) as transaction:
            self._tracker_json = get_tracker_json(transaction.state)
            origin = Origin.from_state(transaction.state)
        self._journal = Journal.create(self._orphaned_journals.directory, camera, origin, max_bytes)
        return self._journal

    def _run_subprocess(self, journal: Journal) -> None:
        """Run one subprocess, from the journal's last checkpoint, until it exits."""
        with run_subprocess(run_stream, self.config, self._tracker_json) as (process, channel):
            self._extend_deadline(_CONNECT_TIMEOUT_SECONDS)
            self._process, self._is_hung = process, False
            try:
                if not self._receive_reports(channel, journal):
                    return
                process.join(1)
            finally:
                self._process = None
        if process.exitcode and not self._stop_event.is_set():
            cause = "its decoder hung" if self._is_hung else "its decoder crashed"
            log(logging.ERROR, cause, camera=self.config.camera, exit_code=process.exitcode)
            self._handle_report(Outage(cause), journal)

    def _receive_reports(self, channel: Connection, journal: Journal) -> bool:
        """Returns True if the subprocess has exited, and False if it must be killed."""
        while journal is not self._conflicting_journal and not journal.is_full:
            try:
                if channel.poll(_MAX_BUFFER_SECONDS):
                    self._handle_report(channel.recv(), journal)
                elif self._stop_event.is_set():
                    break
            except EOFError, OSError:
                return True
            journal.flush_to_file(_MAX_BUFFER_SECONDS)
        return False

    def _handle_report(self, report: Report, journal: Journal) -> None:
        """Every checkpoint is queued for storage, but only the latest preview and outage."""
        camera = self.config.camera
        self._extend_deadline(0 if isinstance(report, Heartbeat) else _CONNECT_TIMEOUT_SECONDS)
        if isinstance(report, Checkpoint):
            journal.add(report)
            self._tracker_json = report.saved
        elif isinstance(report, Outage):
            self._metrics.outages.inc()
            self._outage = self._site.get_timestamp(), report.cause
        else:
            self.frame_time = report.timestamp
            self._metrics.record_frame(camera)
            for result in report.results:
                self._metrics.record_result(result)
            if self.config.profile:
                self._metrics.profile_bypassed.labels(camera).set(report.is_profile_bypassed)
            if report.preview_jpeg:
                self._preview = report.timestamp, report.preview_jpeg
        self._wake_event.set()

    def _run_storage_loop(self) -> None:
        while not self._stop_event.is_set():
            self._wake_event.clear()
            wait_event = self._stop_event  # after a failure, a report does not end the wait
            with log_exceptions("storing a stream", camera=self.config.camera):
                self._store_reports()
                wait_event = self._wake_event
            wait_event.wait(_RETRY_INTERVAL_SECONDS)

    def _store_reports(self) -> None:
        camera = self.config.camera
        if (journal := self._journal) and journal is not self._conflicting_journal:
            try:
                replay_journal(self._site, journal)
            except StateConflictError, NotFoundError:
                log(logging.INFO, "restarting from the stored tracker state", camera=camera)
                self._conflicting_journal = journal
        preview, outage, self._preview, self._outage = self._preview, self._outage, None, None
        if preview or outage:
            with self._site.database.write_transaction(durable=False) as db:
                if preview:
                    camera_status.record_frame(db, camera, *preview)
                if outage:
                    camera_status.record_error(db, camera, *outage)

    def _extend_deadline(self, extra_seconds: float) -> None:
        self._deadline = time.monotonic() + self._settings.job_seconds + extra_seconds
