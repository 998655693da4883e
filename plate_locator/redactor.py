"""`Redactor`: image and video files in, and the same files out with their plates hidden."""

import os
from pathlib import Path

from .errors import ImageError, OptionError
from .imaging.decoding import ImageSource, to_picture
from .imaging.page_writing import WRITABLE
from .imaging.pages import PageLimits
from .locator import Locator
from .parallel import count_usable_cores
from .redaction.detector import RedactionDetector
from .redaction.images import RedactedFile, get_output_format, redact_file
from .redaction.mask_settings import REDACTION_MARGIN, MaskSettings, Polygons, Style
from .redaction.video.pipeline import Progress, RedactedVideo, redact_video


class Redactor:
    """Hides the plates in files that will be published. Threads may share one.

    Args:
        locator: Gives the networks, a profile, and options. With none set, the search is wider
            than any preset's. A profile only ever adds to it.
        margin: How far a cover reaches beyond its plate, as a fraction of the plate's sides.
        style: `grey`, or `blur`, which looks like one and is made from the surroundings alone.
        add: Polygons to cover as well, in pixels of the upright image.
        protect: Polygons in which no plate is covered.
        keep_location: Keep the position and the time, which are otherwise left out.

    Raises:
        OptionError: An argument is impossible.
    """

    def __init__(
        self,
        locator: Locator | None = None,
        *,
        margin: float = REDACTION_MARGIN,
        style: Style = "grey",
        add: Polygons = (),
        protect: Polygons = (),
        keep_location: bool = False,
    ) -> None:
        locator = locator or Locator()
        self._search = RedactionDetector(locator.models, locator.options, locator.profile)
        self._covering = MaskSettings.from_arguments(
            margin=margin, style=style, add=add, protect=protect
        )
        self._keep_location = keep_location

    def file(
        self, image: ImageSource, format: str | None = None, *, limits: PageLimits | None = None
    ) -> RedactedFile:
        """An image file with every page or frame redacted.

        Args:
            image: A path, or a file's bytes.
            format: To write, such as `png`. Default: the file's own, and JPEG for HEIC.
            limits: On files of several pages. Default: 2,000 pages, and 210 megapixels in all.

        Raises:
            ImageError: It is missing, damaged or too large, or `format` cannot hold its pages.
            OptionError: The format is unknown, or a polygon lies outside the image.
            ProfileError: The profile is for a frame of another shape.
        """
        picture = to_picture(image)
        if not picture.data:
            raise ImageError("expected a path or a file's bytes: `Locator.redact` takes pixels")
        name = (format or get_output_format(picture)).upper().replace("JPG", "JPEG")
        if name not in WRITABLE:
            raise OptionError(f"format must be one of {', '.join(WRITABLE).lower()}")
        return redact_file(
            picture, name, self._search, self._covering, self._keep_location, limits or PageLimits()
        )

    def video(
        self,
        source: str | os.PathLike[str],
        target: str | os.PathLike[str],
        *,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> RedactedVideo:
        """Writes a video with its plates covered, and its sound, timing and rotation kept.

        Args:
            source: A video file.
            target: Its suffix names the format. It appears, or is replaced, only when whole.
            jobs: How many frames are searched at once. Default: one for each core.
            progress: Called after each frame with the count so far, and the total or None.

        Raises:
            MissingExtraError: The extra `video` is not installed.
            VideoError: The video is missing or damaged, or cannot be written whole.
            OptionError: `jobs` is under 1, or a polygon lies outside the frame.
            ProfileError: The profile is for a frame of another shape.
        """
        if jobs is not None and jobs < 1:
            raise OptionError(f"jobs must be 1 or more, not {jobs}")
        arguments = self._search, self._covering, self._keep_location
        return redact_video(
            Path(source), Path(target), *arguments, jobs or count_usable_cores(), progress
        )
