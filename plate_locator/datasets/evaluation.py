"""Scores found boxes against labels.

A found box is right if, best score first, it overlaps a plate not yet matched by enough IoU.
Plates under 2% of the image's long side are ignored, like `iscrowd` regions: a box that matches no
plate and overlaps an ignored one by IoU above 0.1 counts neither way.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..imaging.arrays import Floats, Mask
from ..imaging.boxes import compute_iou, compute_sizes
from ..results import Result
from .labels import LabelledImage

AP_MIN_SCORE = 0.05
"""Locate with this `min_score`: average precision is taken from boxes that reach it."""
MIN_FRACTION = 0.02
_IGNORED_IOU = 0.1


@dataclass(frozen=True)
class DetectionMetrics:
    """Percentages are None where there is nothing to take them of."""

    photos: int
    plates: int
    ap50: float | None
    ap75: float | None
    recall: float | None
    precision: float | None
    alarms: int
    """Images with no labelled plate that got a box."""


def get_detected_boxes(result: Result) -> Floats:
    """(plates, 4) `xyxy`, best first."""
    return np.array([plate.box.xyxy for plate in result.plates], np.float32).reshape(-1, 4)


def select_scored_plates(
    image: LabelledImage, size_wh: tuple[int, int], min_size_fraction: float = MIN_FRACTION
) -> Mask:
    """Which of an image's plates are large enough to count."""
    return compute_sizes(image.boxes) >= min_size_fraction * max(size_wh)


def _select_scored(
    image: LabelledImage, result: Result, min_size_fraction: float = MIN_FRACTION
) -> Mask:
    return select_scored_plates(image, (result.width, result.height), min_size_fraction)


def match_plates(
    image: LabelledImage, result: Result, min_iou: float, min_size_fraction: float = MIN_FRACTION
) -> list[int | None]:
    """For each detection, the index of the labelled plate that it matches, or None."""
    overlaps = compute_iou(get_detected_boxes(result), image.boxes) * _select_scored(
        image, result, min_size_fraction
    )
    matches: list[int | None] = []
    for row in overlaps:
        matches.append(index := int(row.argmax()) if row.max(initial=0) >= min_iou else None)
        if index is not None:
            overlaps[:, index] = 0
    return matches


def classify_detections(
    image: LabelledImage, result: Result, min_iou: float, min_size_fraction: float = MIN_FRACTION
) -> list[tuple[float, bool]]:
    """The score of each found box that counts, and whether it is right."""
    ignored = np.vstack(
        [image.boxes[~_select_scored(image, result, min_size_fraction)], image.ignored]
    )
    on_ignored = compute_iou(get_detected_boxes(result), ignored) > _IGNORED_IOU
    matches = match_plates(image, result, min_iou, min_size_fraction)
    boxes = zip(result.plates, matches, on_ignored, strict=True)
    return [
        (plate.score, index is not None)
        for plate, index, ignored_overlaps in boxes
        if index is not None or not ignored_overlaps.any()
    ]


def compute_average_precision(outcomes: Sequence[tuple[float, bool]], plates: int) -> float | None:
    """The area under the interpolated precision-recall curve, in percent."""
    if not plates:
        return None
    right = np.array([hit for _, hit in sorted(outcomes, key=lambda each: -each[0])], bool)
    precision = right.cumsum() / np.arange(1, len(right) + 1)
    return float(100 * np.maximum.accumulate(precision[::-1])[::-1][right].sum() / plates)


def compute_metrics(
    runs: Sequence[tuple[LabelledImage, Result]], threshold: float
) -> DetectionMetrics:
    """Recall, precision and alarms count only the boxes that score `threshold` or more."""
    plates = sum(int(_select_scored(*run).sum()) for run in runs)
    loose, tight = (
        [each for run in runs for each in classify_detections(*run, min_iou)]
        for min_iou in (0.5, 0.75)
    )
    reported = [right for score, right in loose if score >= threshold]
    return DetectionMetrics(
        photos=len(runs),
        plates=plates,
        ap50=compute_average_precision([each for each in loose if each[0] >= AP_MIN_SCORE], plates),
        ap75=compute_average_precision([each for each in tight if each[0] >= AP_MIN_SCORE], plates),
        recall=100 * sum(reported) / plates if plates else None,
        precision=100 * sum(reported) / len(reported) if reported else None,
        alarms=sum(
            not len(image.boxes) and any(plate.score >= threshold for plate in result.plates)
            for image, result in runs
        ),
    )


def group_runs(
    runs: Sequence[tuple[LabelledImage, Result]],
) -> dict[str, list[tuple[LabelledImage, Result]]]:
    """In the order in which the groups first appear."""
    groups = defaultdict(list)
    for run in runs:
        groups[run[0].group].append(run)
    return groups
