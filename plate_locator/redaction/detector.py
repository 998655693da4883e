"""The search for redaction: every preset, more angles, and a threshold that depends on size.

A missed plate costs far more than a needless mask, and a small mask costs little. So a small
candidate is masked at a low score, and only a large one must reach `locate`'s threshold.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from ..detection.planning import build_plan
from ..detection.trace import Stopwatch
from ..detection.verifier import Detections
from ..imaging.arrays import Floats, Mask
from ..imaging.boxes import (
    are_contained,
    clip_boxes,
    compute_areas,
    compute_bounds,
    suppress_overlaps,
    to_corners,
)
from ..imaging.decoding import Picture
from ..imaging.pyramid import Pyramid
from ..models.model_set import Models
from ..options import GENERAL_PRESETS, Options, PresetName
from ..profile import Profile
from ..reading.formats import get_formats
from ..reading.plate_reading import read_plates
from ..results import Result
from .candidates import (
    compute_consensus_scores,
    is_flat,
    is_legible,
    merge_candidates,
    score_without_frame,
)
from .passes import Passes


@dataclass(frozen=True)
class Threshold:
    """The score that a candidate needs, in units of the threshold that `locate` uses."""

    minimum: float
    at_one_percent: float
    """The threshold for a box of 1% of the image. It is proportional to the box's size."""
    maximum: float
    max_area_fraction: float = 1
    """A box of a greater fraction of the image never reaches it."""

    def compute_min_scores(self, fractions: Floats) -> Floats:
        by_size = np.clip(
            self.at_one_percent * np.sqrt(100 * fractions), self.minimum, self.maximum
        )
        return np.where(fractions > self.max_area_fraction, np.inf, by_size)


# Video gives many frames in which to detect a plate, and as many for false positives.
_VIDEO_THRESHOLD = Threshold(0.45, 0.9, 0.9)
_TRANSFORMED_THRESHOLD = Threshold(0.35, 0.95, 1.05, max_area_fraction=0.08)
_OCR_FACTOR = 0.025  # in the same units
_LIKELY_FACTOR = 0.7
_CONFIDENT_FACTOR = 0.9
_REPORTED_FACTOR = 0.98  # `locate`'s threshold, less its rounding
_MIN_PLATE_ASPECT = 1.9  # width over height; a 16:9 image is not
_FULL_IMAGE_FRACTION = 0.4  # fraction of it
_MASKED_FRACTION = 0.95


class Effort(Enum):
    """The presets to run, and the threshold for their candidates."""

    PHOTO = GENERAL_PRESETS, Threshold(0.15, 0.6, _REPORTED_FACTOR)
    """Also runs the transformed passes, and OCR on candidates below the threshold."""
    CHECK = GENERAL_PRESETS, Threshold(_REPORTED_FACTOR, _REPORTED_FACTOR, _REPORTED_FACTOR)
    HARD = ("thorough",), _VIDEO_THRESHOLD
    QUICK = ("balanced",), _VIDEO_THRESHOLD

    def __init__(self, presets: tuple[PresetName, ...], threshold: Threshold) -> None:
        self.presets, self.threshold = presets, threshold


class RedactionDetector:
    """Finds the plates to mask. A caller's `preset`, `min_score`, sizes and zones restrict it."""

    def __init__(self, models: Models, options: Options, profile: Profile | None) -> None:
        self._models, self._options, self._profile = models, options, profile
        self._preset = options.preset if "preset" in options.model_fields_set else None
        self._threshold = models.detector.min_score
        self.confident_score = _CONFIDENT_FACTOR * self._threshold

    def detect_plates(
        self, picture: Picture, effort: Effort, masked: Floats | None = None
    ) -> Result:
        """The plates to mask, apart from those that lie within the `xyxy` of `masked`."""
        stopwatch, size_wh = Stopwatch(), picture.size_wh
        plan = build_plan(self._options, None, size_wh, 0)
        if effort is Effort.CHECK and self._preset == "paper":  # it gives boxes on any image
            return Result(*size_wh, ())
        found = list(self._collect_candidates(picture, effort, stopwatch))
        corners, scores, accepted = map(np.concatenate, zip(*found, strict=True))
        boxes, pyramid = clip_boxes(compute_bounds(corners), size_wh), Pyramid(*picture.grey())

        def is_row_legible(row: int) -> bool:
            is_likely = scores[row] >= _LIKELY_FACTOR * self._threshold
            return is_legible(self._models.recognizer, pyramid, corners[row], is_likely)

        if masked is not None:
            accepted &= ~are_contained(boxes, masked, _MASKED_FRACTION)
        are_vast = compute_areas(boxes) > _FULL_IMAGE_FRACTION * np.prod(size_wh)
        for row in np.flatnonzero(accepted & are_vast).tolist():
            score = score_without_frame(self._models, pyramid, corners[row])
            accepted[row] = score >= self.confident_score or is_row_legible(row)
        if effort is Effort.PHOTO and self._options.min_score is None:
            unsure = (scores >= _OCR_FACTOR * self._threshold) & ~accepted
            rows = np.flatnonzero(unsure & ~are_contained(boxes, boxes[accepted], _MASKED_FRACTION))
            for row in rows[suppress_overlaps(boxes[rows], scores[rows], max_iou=0.7)].tolist():
                accepted[row] = is_row_legible(row)
        kept = [row for row in np.flatnonzero(accepted) if not is_flat(pyramid, corners[row])]
        plates = filter(plan.accepts_plate, merge_candidates(corners[kept], scores[kept], size_wh))
        stopwatch.record_lap("verifier")
        return Result(*size_wh, tuple(plates), stopwatch.steps_ms)

    def add_texts(self, picture: Picture, result: Result) -> Result:
        """The same result, with its plates read if the options ask for that."""
        if not self._options.read:
            return result
        formats = get_formats(self._options.regions, self._options.patterns)
        plates = read_plates(self._models.recognizer, picture, result.plates, formats)
        return replace(result, plates=plates)

    def _collect_candidates(
        self, picture: Picture, effort: Effort, stopwatch: Stopwatch
    ) -> Iterator[tuple[Floats, Floats, Mask]]:
        """From each pass: corners, scores, and which scores reach the threshold."""
        size_wh, given = picture.size_wh, self._options.min_score
        passes = list(self._run_passes(picture, effort, stopwatch))
        for found, threshold, unit in passes:
            fractions = compute_areas(clip_boxes(compute_bounds(found.corners), size_wh)) / np.prod(
                size_wh
            )
            min_scores = unit * threshold.compute_min_scores(fractions)
            if given is not None:
                min_scores = np.maximum(given, min_scores if effort is Effort.CHECK else 0.001)
            reaches = found.scores >= min_scores
            if effort is Effort.PHOTO and given is None:
                rows = np.flatnonzero(reaches & (found.scores < unit * threshold.maximum))
                doubtful = Detections(found.scores[rows], found.corners[rows])
                others = [other for other, _, _ in passes if other is not found]
                reaches[rows] = compute_consensus_scores(doubtful, others) >= min_scores[rows]
            yield found.corners, found.scores, reaches
        if effort is Effort.PHOTO and not self._preset:
            # An image that is itself one plate, which is left to the recognizer.
            whole = to_corners(np.array([[0, 0, *size_wh]], float))
            score = _LIKELY_FACTOR if size_wh[0] > _MIN_PLATE_ASPECT * size_wh[1] else _OCR_FACTOR
            yield whole, np.array([score * self._threshold]), np.array([False])

    def _run_passes(
        self, picture: Picture, effort: Effort, stopwatch: Stopwatch
    ) -> Iterator[tuple[Detections, Threshold, float]]:
        """Each pass's candidates, their `Threshold`, and the score that is its unit."""
        in_lanes, given = self._models.detector.lane_min_score, self._options.min_score
        min_factor = _OCR_FACTOR if effort is Effort.PHOTO else effort.threshold.minimum
        passes = Passes(picture, self._models, min(min_factor * in_lanes, given or 1), stopwatch)
        for name in [self._preset] if self._preset else effort.presets:
            if profile := self._profile:  # its lanes may hold smaller or fainter plates
                unit = in_lanes if profile.lanes else self._threshold
                yield passes.run_preset(name, self._options, profile), effort.threshold, unit
            yield passes.run_preset(name, self._options, None), effort.threshold, self._threshold
        if effort is Effort.PHOTO and not self._preset:
            for found in passes.run_transformed_passes():
                yield found, _TRANSFORMED_THRESHOLD, self._threshold
