"""A stream's subprocess: it decodes and processes frames, and reports what to store.

A decoder that hangs or crashes affects only this process.
"""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

from plate_locator import Locator, Options, PlateLocatorError, Profile, Result
from plate_locator.imaging.arrays import Pixels
from plate_locator.subprocesses import ignore_stop_signals
from plate_locator.tracking import Session

from ..domain.checkpoints import Checkpoint
from ..logs import configure_logging
from ..metrics import Metrics
from ..pipeline.detected_frames import DecodedFrame
from ..pipeline.drift_monitor import create_drift_monitor
from ..pipeline.frame_processor import FrameProcessor
from ..pipeline.motion import MotionFilter
from ..pipeline.plate_detector import PlateDetector
from ..sources.frames import Frame
from ..sources.live_reader import read_live_frames

_HEARTBEAT_INTERVAL_SECONDS = 1.0
_PREVIEW_INTERVAL_SECONDS = 2.0
_IMAGE_CHECKPOINT_INTERVAL_SECONDS = 2.0
_MAX_CHECKPOINT_INTERVAL_SECONDS = 30.0  # a track ends after two minutes without a frame


@dataclass(frozen=True)
class StreamConfig:
    """If any field changes, the stream's subprocess is replaced."""

    camera: str
    url: str = field(repr=False)
    options: Options
    profile: Profile | None
    models: Path | None
    log_level: str


@dataclass(frozen=True)
class Heartbeat:
    """Frames are arriving."""

    timestamp: float
    results: list[Result]
    """Since the last heartbeat, for the metrics."""
    is_profile_bypassed: bool
    preview_jpeg: bytes | None
    """The latest frame, if there has been motion since the last preview."""


@dataclass(frozen=True)
class Outage:
    cause: str


Report = Heartbeat | Outage | Checkpoint


class StreamReporter:
    """Feeds the frame processor, and decides when to send checkpoints and heartbeats."""

    def __init__(
        self, config: StreamConfig, tracker_json: str | None, send: Callable[[Report], None]
    ) -> None:
        self.motion_filter, self._send = MotionFilter(), send
        self._results: list[Result] = []
        profile = config.profile
        self._drift_monitor = (
            create_drift_monitor(profile, config.camera, Metrics(1)) if profile else None
        )
        locator = Locator(models=config.models, **config.options.given)
        self._processor = FrameProcessor[DecodedFrame](
            Session(profile=profile, saved=tracker_json),
            PlateDetector(locator, self._drift_monitor, self._results.append),
            self.motion_filter,
        )
        self._checkpoint_occupants = self._get_occupants()
        self._checkpoint_time = self._heartbeat_time = self._preview_time = -math.inf
        self._preview_motion_count = 0

    def process_frame(self, pixels: Pixels, timestamp: float) -> None:
        """`pixels` come from `motion_filter`."""
        frame = self._processor.process_frame(pixels, timestamp)
        if self._is_checkpoint_due(timestamp):
            self._send_checkpoint(timestamp)
        if abs(timestamp - self._heartbeat_time) >= _HEARTBEAT_INTERVAL_SECONDS:
            self._send_heartbeat(frame, timestamp)

    def process_idle_tick(self, timestamp: float) -> None:
        if self._processor.advance_time(timestamp):
            self._checkpoint_time = -math.inf  # there may be no later frame to trigger it
            if self._is_checkpoint_due(timestamp):
                self._send_checkpoint(timestamp)

    def _is_checkpoint_due(self, timestamp: float) -> bool:
        output, occupants = self._processor.output, self._get_occupants()
        elapsed_seconds = abs(timestamp - self._checkpoint_time)
        has_image_changes = bool(output.kept or output.released)
        has_tracks = self._processor.session.due is not None or any(occupants)
        return (
            bool(output.events)
            or occupants != self._checkpoint_occupants
            or (has_image_changes and elapsed_seconds >= _IMAGE_CHECKPOINT_INTERVAL_SECONDS)
            or (has_tracks and elapsed_seconds >= _MAX_CHECKPOINT_INTERVAL_SECONDS)
        )

    def _send_checkpoint(self, timestamp: float) -> None:
        self._send(self._processor.take_checkpoint(timestamp))
        self._checkpoint_occupants, self._checkpoint_time = self._get_occupants(), timestamp

    def _send_heartbeat(self, frame: DecodedFrame, timestamp: float) -> None:
        preview_jpeg, motion_count = None, self.motion_filter.motion_count
        is_preview_due = abs(timestamp - self._preview_time) >= _PREVIEW_INTERVAL_SECONDS
        if is_preview_due and motion_count != self._preview_motion_count:
            preview_jpeg = frame.get_scene_jpeg()
            self._preview_time, self._preview_motion_count = timestamp, motion_count
        is_bypassed = bool(self._drift_monitor and self._drift_monitor.bypassed)
        self._send(Heartbeat(timestamp, self._results.copy(), is_bypassed, preview_jpeg))
        self._results.clear()
        self._heartbeat_time = timestamp

    def _get_occupants(self) -> list[tuple[int, str | None] | None]:
        """The vehicle number and the text in each named zone."""
        occupants = self._processor.session.occupants().values()
        return [(each.vehicle, each.text) if each else None for each in occupants]


def run_stream(channel: Connection, config: StreamConfig, tracker_json: str | None) -> None:
    """The subprocess's entry point."""
    ignore_stop_signals()
    configure_logging(config.log_level, camera=config.camera)
    send_lock = threading.Lock()

    def send_report(report: Report) -> None:
        with send_lock, suppress(OSError):
            channel.send(report)

    try:
        reporter = StreamReporter(config, tracker_json, send_report)
        frames = read_live_frames(
            config.url,
            None,
            threading.Event(),
            lambda cause: send_report(Outage(cause)),
            frame_filter=reporter.motion_filter,
        )
        for frame in frames:
            if isinstance(frame, Frame):
                reporter.process_frame(frame.pixels, time.time())
            else:
                reporter.process_idle_tick(time.time())
    except PlateLocatorError as error:
        send_report(Outage(str(error)))
