"""Runs a frame processor over a source's frames, for `watch`, which stores no tracker state."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from plate_locator import PlateLocatorError
from plate_locator.imaging.arrays import Pixels
from plate_locator.imaging.plate_crops import rectify_plate
from plate_locator.tracking import Event, Session

from ..sources.frames import Frame, IdleTick
from .detected_frames import DecodedFrame
from .frame_processor import FrameProcessor
from .motion import MotionDetector
from .plate_detector import PlateDetector


def generate_events(
    frames: Iterable[Frame | IdleTick], session: Session, plate_detector: PlateDetector
) -> Iterator[Event]:
    """Events with their crops. When `frames` end or fail, every vehicle in view gets its `left`.

    Raises:
        PlateLocatorError: What `frames` or the locator raised, after the last event.
    """
    processor = FrameProcessor[DecodedFrame](session, plate_detector, MotionDetector())
    crops: dict[int, Pixels] = {}

    def take_events() -> Iterator[Event]:
        output = processor.take_output()
        for number, (frame, plate) in output.kept.items():
            crops[number] = rectify_plate(frame.pixels, plate)
        for event in output.events:
            yield replace(event, best=replace(event.best, crop=crops.get(event.best.number)))
        for number in output.released:
            crops.pop(number, None)

    failure = None
    try:
        for frame in frames:
            if isinstance(frame, IdleTick):
                processor.advance_time(frame.seconds)
            else:
                processor.process_frame(frame.pixels, frame.seconds)
            yield from take_events()
    except PlateLocatorError as error:
        failure = error
    processor.finish_tracks()
    yield from take_events()
    if failure:
        raise failure
