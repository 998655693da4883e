"""The workers' jobs for a camera's pushed frames."""

from plate_locator import Locator, Picture, Result

from ..workers.jobs import JobInput, locate_in_frame
from .detected_frames import PushedFrame, measure_sharpness
from .jpeg_encoding import encode_scene_jpeg

# The limits of a pushed JPEG that serves as the preview without being encoded again.
_MAX_PREVIEW_BYTES, _MAX_PREVIEW_PIXELS = 1_000_000, 13_000_000


def detect_pushed_frame(locator: Locator, job_input: JobInput) -> tuple[Result, PushedFrame]:
    """For a registered camera, whose tracker needs more than the result."""
    result, _ = locate_in_frame(locator, job_input)
    return result, create_pushed_frame(job_input.image, result)


def create_pushed_frame(image: Picture, result: Result) -> PushedFrame:
    """A small JPEG is not decoded in colour, since the tracker keeps the images of few frames.

    Any other image is decoded for its preview, so its crops and scene are encoded at once.
    """
    frame = PushedFrame(result, measure_sharpness(image, result), image.data)
    is_small = len(image.data) <= _MAX_PREVIEW_BYTES and image.pixel_count <= _MAX_PREVIEW_PIXELS
    if image.format != "JPEG" or not is_small:
        frame.encode_images(image.bgr())
        frame.preview_jpeg = frame.scene_jpeg
    return frame


def encode_preview(_: Locator, job_input: JobInput) -> tuple[Result, bytes]:
    """The image as a scene JPEG, with an empty result."""
    pixels = job_input.image.bgr()
    return Result(pixels.shape[1], pixels.shape[0], (), {}), encode_scene_jpeg(pixels)
