"""`Locator`: an image in, its plates out.

A call plans what to search, has its preset's method find candidates, and selects the plates among
them. The method's steps are in `detection/`, a file each, and `detection/method.py` runs them:

1. octaves, 2. DoG bands, 3. heatmap, 4. fitness, 5. crowding k-means, 6. PSO, 7. the verifier.

If asked, `reading/` then reads each plate.
"""

import os
from collections.abc import Sequence
from typing import Unpack

from .detection.planning import build_plan
from .detection.presets import PRESETS, Method
from .detection.selection import select_plates
from .detection.trace import Stopwatch, Trace
from .imaging.arrays import Pixels
from .imaging.decoding import ImageSource, to_picture
from .models.model_set import Models
from .options import CallKeywords, Keywords, Options, PresetName
from .profile import Profile
from .reading.formats import Formats, get_formats
from .reading.plate_reading import correct_orientations, read_crop, read_plates
from .redaction.detector import RedactionDetector
from .redaction.images import redact_pixels
from .redaction.mask_settings import REDACTION_MARGIN, MaskSettings, Polygons, Style
from .results import Plate, Reading, Result

ProfileSource = Profile | str | os.PathLike[str]
"""A camera's profile, or the path of its file."""
_CROP_OPTIONS: CallKeywords = {"preset": "fast", "min_score": 0.2}
"""The plate is large and is known to be there."""


class Locator:
    """Finds and reads licence plates.

    Threads may share one, and the same image gives the same result.

    Args:
        preset: `balanced` (the default), `fast`, `thorough` or `paper`.
        profile: Where a fixed camera sees plates, so that less of the frame is searched.
        models: A directory that holds networks of your own training.
        **options: Defaults for every call; see `locate`.

    Raises:
        OptionError: An option is unknown or impossible, or the networks cannot be loaded.
        ProfileError: The profile cannot be read.
    """

    def __init__(
        self,
        preset: PresetName | None = None,
        *,
        profile: ProfileSource | None = None,
        models: Models | str | os.PathLike[str] | None = None,
        **options: Unpack[Keywords],
    ) -> None:
        self.options = Options().apply_changes(preset=preset, **options)
        self.profile = None if profile is None else _to_profile(profile)
        self.models = models if isinstance(models, Models) else Models.load(models)

    def locate(
        self,
        image: ImageSource,
        *,
        profile: ProfileSource | None = None,
        **options: Unpack[CallKeywords],
    ) -> Result:
        """The plates in an image.

        Args:
            image: A path, a file's bytes, a PIL image, or a grey or BGR array.
            profile: A camera's profile for this call, in place of the locator's own.
            **options: For this call only. A plate's size is the square root of its box's area.

                - `preset`: how small a plate to look for, at what cost in time.
                - `min_score`: drop plates that score less. Default: `threshold()`.
                - `min_size`, `max_size`: the sizes to report, in pixels.
                - `include`, `exclude`: polygons that a plate's centre must, or must not, lie in.
                - `rotation`: 90, 180 or 270, if the scene is rotated that far clockwise.
                - `read`: give each plate its `text`, `text_score` and `alternatives`.
                - `regions`, `patterns`: the formats to expect; see `read`.
                - `seed`: of the swarm.
                - `plate_count`, `plate_size`, `combine`: for preset `paper`.

        Returns:
            The image's size and its plates, best first, in pixels of the upright image.

        Raises:
            ImageError: The image is missing, damaged, too large or not an image.
            OptionError: An option is unknown or impossible.
            ProfileError: The profile cannot be read, or is for a frame of another shape.
        """
        return self._run_pipeline(image, self.options.apply_changes(**options), profile, None)

    def read(
        self,
        crop: ImageSource,
        *,
        regions: Sequence[str] | None = None,
        patterns: Sequence[str] | None = None,
    ) -> Reading:
        """The text of an image that is one plate, cut tightly or loosely.

        Args:
            crop: A path, a file's bytes, a PIL image, or a grey or BGR array.
            regions: Codes such as `de` or `us-ca`. Their formats settle what the image leaves
                in doubt, such as O or 0. A text that clearly breaks them is read as it is.
            patterns: Formats of your own, such as `@@-###` for two letters and three digits.

        Returns:
            The reading. Its `text` is None if the plate is illegible, cut off, in a script that
            is not read, or not a plate.

        Raises:
            ImageError: The image is missing, damaged, too large or not an image.
            OptionError: A region is unknown, or a pattern is malformed.
        """
        picture, options = (
            to_picture(crop),
            self.options.apply_changes(regions=regions, patterns=patterns),
        )

        def locate_in_crop() -> tuple[Plate, ...]:
            return Locator(models=self.models).locate(picture, **_CROP_OPTIONS).plates

        return read_crop(self.models.recognizer, picture, locate_in_crop, _get_formats(options))

    def explain(
        self,
        image: ImageSource,
        *,
        profile: ProfileSource | None = None,
        **options: Unpack[CallKeywords],
    ) -> Trace:
        """Like `locate`, with the same arguments and errors, but keeps every step's workings.

        Returns:
            The trace, whose `result` is what `locate` gives.
        """
        trace = Trace()
        trace.result = self._run_pipeline(
            image, self.options.apply_changes(**options), profile, trace
        )
        return trace

    def redact(
        self,
        image: ImageSource,
        margin: float = REDACTION_MARGIN,
        *,
        style: Style = "grey",
        add: Polygons = (),
        protect: Polygons = (),
        profile: ProfileSource | None = None,
        **options: Unpack[CallKeywords],
    ) -> tuple[Pixels, Result]:
        """Covers an image's plates, after a wider search than any preset's, and checks the result.

        `margin`, `style`, `add` and `protect` are those of `Redactor`, which takes whole files and
        video. The other arguments, and the errors, are `locate`'s.

        Returns:
            The upright image in BGR, and the plates that were covered.
        """
        mask_settings = MaskSettings.from_arguments(
            margin=margin, style=style, add=add, protect=protect
        )
        profile = self.profile if profile is None else _to_profile(profile)
        detector = RedactionDetector(self.models, self.options.apply_changes(**options), profile)
        return redact_pixels(to_picture(image), detector, mask_settings)

    def threshold(self) -> float:
        """The least score that `locate` reports, when it is given nothing but an image."""
        return self._get_threshold(_apply_profile_options(self.options, self.profile), self.profile)

    def _get_method(self, options: Options) -> Method:
        return PRESETS[options.preset]

    def _get_threshold(self, options: Options, profile: Profile | None) -> float:
        if options.min_score is not None:
            return options.min_score
        in_lanes = bool(profile and profile.lanes)
        return self._get_method(options).get_default_threshold(self.models.detector, in_lanes)

    def _run_pipeline(
        self,
        image: ImageSource,
        options: Options,
        profile: ProfileSource | None,
        trace: Trace | None,
    ) -> Result:
        stopwatch = Stopwatch()
        picture = to_picture(image)
        profile = self.profile if profile is None else _to_profile(profile)
        options = _apply_profile_options(options, profile)
        plan = build_plan(options, profile, picture.size_wh, self._get_threshold(options, profile))
        detections = self._get_method(options).detect_plates(
            picture, plan, self.models, stopwatch, trace
        )
        selected = select_plates(detections, plan, picture.size_wh)
        plates = tuple(selected.values())
        stopwatch.record_lap("verifier")
        if trace:
            trace.kept = list(selected)
        ambiguous = [plate for row, plate in selected.items() if row in detections.ambiguous_rows]
        turns = plan.quarter_turns
        if options.read:
            recognizer, formats = self.models.recognizer, _get_formats(options)
            plates = read_plates(recognizer, picture, plates, formats, ambiguous, turns)
            stopwatch.record_lap("reader")
        elif ambiguous and self._get_method(options).any_angle:
            recognizer, formats = self.models.recognizer, _get_formats(options)
            plates = correct_orientations(recognizer, picture, plates, formats, ambiguous, turns)
            stopwatch.record_lap("verifier")
        return Result(*picture.size_wh, plates, stopwatch.steps_ms)


def _apply_profile_options(options: Options, profile: Profile | None) -> Options:
    """With the profile's preset and threshold, where the caller gave none."""
    chosen = profile.options if profile else {}
    return options.apply_changes(
        **{name: chosen[name] for name in chosen.keys() - options.given.keys()}
    )


def _get_formats(options: Options) -> Formats:
    return get_formats(options.regions, options.patterns)


def _to_profile(source: ProfileSource) -> Profile:
    return source if isinstance(source, Profile) else Profile.load(source)
