"""`watch`: a JSON line when a vehicle appears, when its text is confirmed, and when it leaves."""

import json
import logging
import secrets
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prometheus_client import start_http_server

from plate_locator import Locator, OptionError, Options, encode
from plate_locator.imaging.arrays import Pixels
from plate_locator.tracking import LOST_TIMEOUT_SECONDS, Event, Session

from ...logs import configure_logging, format_current_time, log
from ...metrics import Metrics
from ...pipeline.drift_monitor import create_drift_monitor
from ...pipeline.event_generator import generate_events
from ...pipeline.plate_detector import PlateDetector
from ...settings import Settings, load_settings
from ...sources.frames import STREAM_FPS, Frame, IdleTick
from ...sources.live_reader import read_live_frames
from ...sources.video_file import Loss, log_loss, read_video_frames
from ..console import discard_stdout, say
from ..file_checks import OutputError, write_atomically

if TYPE_CHECKING:
    from ...delivery.buffered_outbox import BufferedOutbox

_MAX_URL_LENGTH = 8192


def run(args: Namespace) -> int:
    """Watches until the video ends or a signal comes. Returns 1 if part of a video was lost."""
    source = _read_source_from_stdin() if args.source == "-" else args.source
    settings = load_settings()
    configure_logging(settings.log_level)
    locator, metrics = _create_locator(args, settings), Metrics(max_cameras=1)
    try:
        if args.crops:
            args.crops.mkdir(parents=True, exist_ok=True)
        if args.metrics_port:
            start_http_server(args.metrics_port, "127.0.0.1", metrics.registry)
    except (OSError, OverflowError) as error:
        raise OptionError(f"cannot use --crops or --metrics-port: {error}") from None
    drift_monitor = (
        create_drift_monitor(locator.profile, args.camera, metrics) if locator.profile else None
    )
    session = Session(args.patience or LOST_TIMEOUT_SECONDS, profile=locator.profile)
    plate_detector = PlateDetector(locator, drift_monitor, metrics.record_result)

    stop_event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop_event.set())
    run_id = secrets.token_hex(4)  # keeps vehicles, and their crops, apart across restarts
    losses: list[Loss] = []
    frames = _read_frames(source, args, stop_event, metrics, losses.append)
    events = generate_events(frames, session, plate_detector)
    with _open_outbox(settings, metrics, args.camera, stop_event) as outbox:
        shown = events if locator.options.read else _strip_texts(events)
        _publish_reports(
            ((_build_report(event, run_id, args), event.best.crop) for event in shown), outbox
        )
    for loss in losses:
        log_loss(loss)
    return 1 if losses else 0


def _open_outbox(
    settings: Settings, metrics: Metrics, camera: str, stop_event: threading.Event
) -> AbstractContextManager[BufferedOutbox | None]:
    """Without a sink, nothing is stored, and the database's libraries are not imported."""
    if not (settings.webhook_url or settings.mqtt_url):
        return nullcontext()
    from ...delivery.buffered_outbox import open_buffered_outbox

    return open_buffered_outbox(settings, metrics, camera, stop_event)


def _read_source_from_stdin() -> str:
    """A URL given there keeps its password out of the arguments, which every user can see."""
    return sys.stdin.buffer.readline(_MAX_URL_LENGTH).decode("utf-8-sig", "replace").strip()


def _strip_texts(events: Iterator[Event]) -> Iterator[Event]:
    return (replace(e, text=None, text_score=None) for e in events if e.kind != "read")


def _publish_reports(
    reports: Iterator[tuple[dict[str, Any], Pixels | None]], outbox: BufferedOutbox | None
) -> None:
    """If standard output fails, sinks still get every event, and the error is raised last."""
    failure = None
    for report, crop in reports:
        if outbox:
            outbox.enqueue(report, None if crop is None else encode(crop))
        try:
            say(json.dumps(report))
        except (BrokenPipeError, OutputError) as error:
            if not outbox:
                raise
            log(logging.WARNING, "cannot write to standard output: events go to receivers alone")
            discard_stdout()
            failure = error
    if failure:
        raise failure


def _create_locator(args: Namespace, settings: Settings) -> Locator:
    """From the settings, which flags override."""
    flags = {name: getattr(args, name) for name in Options.model_fields}
    options = settings.build_locator_options().apply_changes(**flags)
    return Locator(
        profile=args.profile or _find_profile(settings.profiles, args.camera),
        models=args.models or settings.models,
        **options.given,
    )


def _find_profile(directory: Path | None, camera: str) -> Path | None:
    """The camera's file in the profiles directory, named as the service expects."""
    if directory is None:
        return None
    try:
        files = [path for path in directory.iterdir() if path.suffix.lower() == ".json"]
    except OSError as error:
        raise OptionError(f"cannot read the profiles directory: {error.strerror}") from None
    profile_path = next((path for path in files if path.stem == camera), None)
    log(logging.INFO, "using its profile" if profile_path else "it has no profile", camera=camera)
    return profile_path


def _read_frames(
    source: str,
    args: Namespace,
    stop_event: threading.Event,
    metrics: Metrics,
    on_loss: Callable[[Loss], None],
) -> Iterator[Frame | IdleTick]:
    frames: Iterator[Frame | IdleTick]
    if "://" in source:
        frames = read_live_frames(
            source, args.fps, stop_event, lambda _: metrics.outages.inc(), args.trust_certificate
        )
    elif args.trust_certificate:
        raise OptionError("--trust-certificate is for a camera, and not for a file")
    else:
        frames = read_video_frames(Path(source), args.fps or STREAM_FPS, on_loss)
    for frame in frames:
        if stop_event.is_set():
            return
        if isinstance(frame, Frame):
            metrics.record_frame(args.camera)
        yield frame


def _build_report(event: Event, run_id: str, args: Namespace) -> dict[str, Any]:
    vehicle = f"{run_id}-{event.vehicle}"
    report = {"id": f"{vehicle}-{event.kind}", **event.to_dict()}
    report |= {"vehicle": vehicle, "camera": args.camera, "time": format_current_time()}
    if args.crops and event.best.crop is not None:
        path = args.crops / f"{vehicle}-{event.kind}.png"
        try:
            write_atomically(path, encode(event.best.crop, ".png"), overwrite=False)
            report["crop"] = str(path)
        except OutputError as error:  # the event is still reported
            log(logging.ERROR, "crop not saved", reason=str(error))
    return report
