"""The frame processor of pushes, streams and `watch`: motion, plate detection, then tracking.

Frames enter at one of two stages. Those of a stream or of `watch` go through `process_frame`. A
pushed frame always needs a result for its reply, and gets it in a worker, so it enters at
`track_frame`. Output accumulates until the caller takes it, so that a stream can encode and store
fewer frames than it tracks.
"""

from dataclasses import dataclass, field

from plate_locator import Picture, Plate
from plate_locator.imaging.arrays import Pixels
from plate_locator.tracking import Event, Session, Step

from ..domain.checkpoints import Checkpoint, serialize_events
from .detected_frames import DecodedFrame, DetectedFrame, measure_sharpness
from .motion import MotionDetector, MotionFilter
from .plate_detector import PlateDetector


@dataclass
class TrackerOutput[Frame]:
    """Several steps of a `Session`, merged. Handle the fields in this order."""

    kept: dict[int, tuple[Frame, Plate]] = field(default_factory=dict)
    """The observations whose images an event may need, by observation number."""
    events: list[Event] = field(default_factory=list)
    released: list[int] = field(default_factory=list)
    """The numbers of the observations that no later event will refer to."""


class FrameProcessor[Frame: DetectedFrame]:
    """Processes one camera's frames. It has no clock and does no I/O.

    Args:
        session: The tracker. Update it only through this object.
        plate_detector, motion_detector: Needed only by `process_frame`.

    Attributes:
        output: What has accumulated since `take_output` or `take_checkpoint` was last called.
    """

    def __init__(
        self,
        session: Session,
        plate_detector: PlateDetector | None = None,
        motion_detector: MotionDetector | None = None,
    ) -> None:
        self.session = session
        self.output = TrackerOutput[Frame]()
        self._plate_detector, self._motion_detector = plate_detector, motion_detector
        self._last_frame: DecodedFrame | None = None

    def process_frame(
        self: FrameProcessor[DecodedFrame], pixels: Pixels, timestamp: float
    ) -> DecodedFrame:
        """Run all three stages. A frame without motion is tracked with the previous result.

        A `MotionFilter` has run in the reader thread already, and repeats the previous array for
        a frame without motion.
        """
        motion, frame = self._motion_detector, self._last_frame
        assert motion and self._plate_detector
        is_filtered = isinstance(motion, MotionFilter)
        if not (is_filtered and frame and pixels is frame.pixels):
            image = Picture(pixels)
            if is_filtered or motion.select_frame(image, timestamp) or not frame:
                result = self._plate_detector.detect_plates(image, timestamp)
            else:
                result = frame.result
            frame = DecodedFrame(result, measure_sharpness(image, result), pixels)
        self._last_frame = frame
        self.track_frame(frame, timestamp)
        return frame

    def track_frame(self, frame: Frame, timestamp: float) -> None:
        step = self.session.update(frame.result, timestamp, frame.sharpness)
        self.output.kept |= {each.number: (frame, each.plate) for each in step.keep}
        self._add_step(step)

    def advance_time(self, timestamp: float) -> bool:
        """Call it while no frame arrives. Returns whether any track has ended."""
        self._add_step(step := self.session.advance(timestamp))
        return bool(step.release)

    def finish_tracks(self) -> None:
        """Give every vehicle in view its `left`."""
        self._add_step(self.session.finish())

    def take_output(self) -> TrackerOutput[Frame]:
        output, self.output = self.output, TrackerOutput()
        return output

    def take_checkpoint(self, timestamp: float) -> Checkpoint:
        """The output with its images as JPEGs, and the tracker's state."""
        output, session = self.take_output(), self.session
        jpegs = {
            number: (frame.get_crop_jpeg(plate), frame.get_scene_jpeg())
            for number, (frame, plate) in output.kept.items()
        }
        events = serialize_events(output.events)
        return Checkpoint(timestamp, session.to_json(), session.due, events, jpegs, output.released)

    def _add_step(self, step: Step) -> None:
        output = self.output
        output.events += step.events
        # An approaching car's best image changes with every frame. One that is replaced before
        # the output is taken is dropped here, and so is never encoded.
        referenced = {event.best.number for event in output.events}
        for number in step.release:
            if number in referenced or output.kept.pop(number, None) is None:
                output.released.append(number)
        if motion := self._motion_detector:
            motion.is_forced = self.session.undecided
            if isinstance(motion, MotionFilter):
                motion.samples_every_frame = self.session.wants_frames
